"""Namespaces for peers that must not reach a network: Ray, for one, probes cloud metadata addresses."""

import os
import subprocess

# The private /dev/shm goes with the namespace, and with it what a killed peer has left there.
_INSIDE = 'PATH="$PATH:/usr/sbin:/sbin" ip link set lo up && mount -t tmpfs tmpfs /dev/shm && exec "$@"'


def isolated(command: list[str]) -> list[str]:
    """With loopback only, and in a PID namespace, so that no process can outlive the first."""
    user = ["--map-root-user"] if os.geteuid() else []
    namespaces = ["--net", "--pid", "--fork", "--kill-child", "--mount-proc"]
    return ["unshare", *user, *namespaces, "sh", "-c", _INSIDE, "sh", *command]


def obstacle() -> str | None:
    """Why nothing can be isolated here, if so."""
    try:
        done = subprocess.run(isolated(["true"]), capture_output=True, text=True)
    except OSError as error:
        return str(error)
    return (done.stderr.strip() or f"unshare gave status {done.returncode}") if done.returncode else None
