# Runs start.sh in namespaces and cgroups of its own, and then removes all that it made. It needs root.
set -euo pipefail
here=$(dirname "$(realpath "$0")")
folder=$(mktemp -d /var/tmp/greenroom-node-XXXXXX)
chmod 755 "$folder"
if [ -e /sys/fs/cgroup/cgroup.controllers ]; then
    parents=(/sys/fs/cgroup)  # In version 2, a cgroup that has processes cannot give controllers to its children.
else
    mapfile -t parents < <(grep -rlxs --include=cgroup.procs $$ /sys/fs/cgroup | xargs dirname)
fi
cgroups=("${parents[@]/%//${folder##*/}}")

clean_up() {
    trap '' HUP INT TERM PIPE
    set +e
    [ -z "${node:-}" ] || { kill -KILL "$node"; wait "$node"; } 2>/dev/null  # Its pid namespace dies with it.
    for cgroup in "${cgroups[@]}"; do
        for _ in {1..300}; do
            [ -e "$cgroup" ] && ! find "$cgroup" -depth -type d -delete 2>/dev/null || break
            sleep 0.1
        done
    done
    rm -rf --one-file-system "$folder"
}
trap clean_up EXIT

mkdir "${cgroups[@]}"
(
    for cgroup in "${cgroups[@]}"; do
        [ ! -e "$cgroup/cpuset.mem_exclusive" ] || cp "$cgroup"/../cpuset.{cpus,mems} "$cgroup"  # They start empty.
        echo "$BASHPID" >"$cgroup/cgroup.procs"
    done
    echo "The node is process $BASHPID, in $folder"
    exec unshare --cgroup --ipc --mount --net --uts --pid --mount-proc --kill-child bash "$here/start.sh" "$folder"
) <&0 &
node=$!
wait "$node"
node=
