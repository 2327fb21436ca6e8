#!/usr/bin/env bash
# Makes a base image from Debian's packages, for a machine that reaches no image registry:
# greenroom-base, which has both Python and Redis. DEBIAN_MIRROR names a mirror for debootstrap.
#
# It trusts this machine's certificates and uses its pip settings, so that pip works inside as it does
# outside. If those settings hold a password, so do the images built on it.
set -euo pipefail
if docker image inspect greenroom-base >/dev/null 2>&1; then
    exit 0
fi
sudo=$([ "$(id -u)" = 0 ] || echo "sudo -E")
if ! $sudo sh -c 'command -v debootstrap' >/dev/null; then
    command -v apt-get >/dev/null || { echo "Offline images need debootstrap. Install it first." >&2; exit 1; }
    $sudo apt-get update -qq
    $sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq debootstrap
fi

# Not under /tmp, which may forbid the device files that debootstrap makes.
root=$($sudo mktemp -d /var/tmp/greenroom-base-XXXXXX)
trap '$sudo rm -rf --one-file-system "$root"' EXIT
echo "Making the base image with debootstrap. That takes a minute or two."
# As in Debian's own images, dpkg does not wait for the disk after each file.
$sudo mkdir -p "$root/etc/dpkg/dpkg.cfg.d"
echo force-unsafe-io | $sudo tee "$root/etc/dpkg/dpkg.cfg.d/no-sync" >/dev/null
$sudo debootstrap --variant=minbase --include=python3-venv,ca-certificates,redis-server \
    bookworm "$root" ${DEBIAN_MIRROR:+"$DEBIAN_MIRROR"} >/dev/null
$sudo chmod 755 "$root"
$sudo sh -c 'cd "$1" && rm -rf var/cache/apt/* var/lib/apt/lists/* usr/share/info usr/share/locale usr/share/man' - "$root"
$sudo find "$root/usr" -name __pycache__ -prune -exec rm -r {} +  # Python's own images have none either.

certificates=/etc/ssl/certs/ca-certificates.crt
trusted=${SSL_CERT_FILE:-$certificates}
[ ! -f "$trusted" ] || $sudo cp "$trusted" "$root$certificates"
changes=(--change "ENV LANG=C.UTF-8 SSL_CERT_FILE=$certificates PIP_CERT=$certificates")
changes+=(--change "ENV PATH=/usr/local/bin:/usr/local/sbin:/usr/sbin:/usr/bin:/sbin:/bin")
index=${PIP_INDEX_URL:-$(python3 -m pip config get global.index-url 2>/dev/null || true)}
[ -z "$index" ] || changes+=(--change "ENV PIP_INDEX_URL=$index")
$sudo tar -C "$root" -c . | docker import "${changes[@]}" - greenroom-base
