# Starts Redis with the cluster's password, which whoever starts first makes up. It stores nothing.
set -eu
file=/secrets/redis-password
if [ ! -e "$file" ]; then
    draft=$(mktemp /secrets/.draft-XXXXXX)
    od -An -N16 -tx1 /dev/urandom | tr -d ' \n' >"$draft"
    chmod 644 "$draft"
    ln "$draft" "$file" 2>/dev/null || true
    rm "$draft"
fi
# On a command line, the password would show in the host's process list.
exec redis-server - <<CONFIG
requirepass "$(cat "$file")"
dir /tmp
save ""
loglevel warning
CONFIG
