# A whole one-node cluster, inside run.sh's namespaces: start.sh FOLDER
# It ends when its standard input closes, or when any part of it ends.
set -euo pipefail
here=$(dirname "$0")

# It writes only to FOLDER, and sees neither Docker's sockets nor Docker's files.
mkdir "$1"/{lib,log}
mount -t tmpfs tmpfs /run
mkdir /run/{node,tools}
mount --bind -o ro "$here" /run/node
mount --bind -o ro "$here/../../../.tools" /run/tools
mount --bind "$1/lib" /var/lib
mount --bind "$1/log" /var/log
mount -o remount,bind,ro /
cd /var/lib
export PATH=/run/tools/bin:/run/tools/node/bin:$PATH:/usr/sbin:/sbin KUBECONFIG=/run/node/kubeconfig.yaml
export HOME=/run TMPDIR=/run
unset XDG_RUNTIME_DIR {http,https,all}_proxy {HTTP,HTTPS,ALL}_PROXY
hostname node

# The kubelet insists on these settings, which belong to the whole machine. So it sees files that have them
# already, and nothing here can change any setting but those of its own network.
mount --bind /proc/sys /proc/sys
mount --bind /proc/sys/net /proc/sys/net
mount -o remount,bind,ro /proc/sys
mount -o remount,bind,ro /sys
for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
    kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
    file=$(mktemp)
    echo "${setting#*=}" >"$file"
    mount --bind "$file" "/proc/sys/${setting%=*}"
done

# Mounted again, each hierarchy shows only the node's own cgroup.
while read -r target type options; do
    umount "$target"
    mount -t "$type" -o "$options" cgroup "$target"
done <<<"$(findmnt --raw --noheadings --types cgroup,cgroup2 --output TARGET,FSTYPE,FS-OPTIONS)"
mount --make-rshared /  # Among the node's own namespaces: unshare has cut the link to the machine's.

# Pods are in 10.1.0.0/24, and services in 10.2.0.0/24. There is no other route.
ip link set lo up
ip link add pods type bridge
ip address add 10.1.0.1/24 dev pods
ip link set pods up
ip route add 10.2.0.0/24 dev pods

mkdir -p runs/lost+found  # The volume: root's own, like a new disk.
chmod 700 runs/lost+found
openssl req -x509 -newkey rsa:2048 -nodes -keyout tls.key -out tls.crt \
    -subj /CN=node -addext subjectAltName=IP:127.0.0.1 2>/dev/null
echo secret,admin,admin,system:masters >tokens.csv

trap exit TERM  # The kernel then kills all else in the pid namespace.
{ cat >/dev/null; kill $$; } <&0 &
part() { { "$@" >"/var/log/$1.log" 2>&1 || true; echo "$1 has ended:"; tail -n 20 "/var/log/$1.log"; kill $$; } & }
part containerd --config /run/node/containerd.toml
part etcd --unsafe-no-fsync
part kube-apiserver --etcd-servers=http://127.0.0.1:2379 --bind-address=127.0.0.1 --advertise-address=10.1.0.1 \
    --service-cluster-ip-range=10.2.0.0/24 --kubelet-preferred-address-types=InternalIP \
    --token-auth-file=tokens.csv --tls-cert-file=tls.crt --tls-private-key-file=tls.key \
    --service-account-key-file=tls.key --service-account-signing-key-file=tls.key \
    --service-account-issuer=https://127.0.0.1
until kubectl get --raw /readyz >/dev/null 2>&1; do sleep 0.5; done
part kube-controller-manager --kubeconfig="$KUBECONFIG" --leader-elect=false --secure-port=0
part kube-scheduler --kubeconfig="$KUBECONFIG" --leader-elect=false --secure-port=0
part kubelet --kubeconfig="$KUBECONFIG" --config=/run/node/kubelet.yaml --node-ip=10.1.0.1
part kube-proxy --kubeconfig="$KUBECONFIG" --masquerade-all --conntrack-max-per-core=0 --oom-score-adj=0
part coredns -conf /run/node/Corefile
kubectl apply -f /run/node/volume.yaml

echo "The node has started."
wait
