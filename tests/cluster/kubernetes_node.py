"""A Kubernetes cluster of one node, which the folder `node` makes. It has no route to the outside."""

import contextlib
import os
import re
import subprocess
from pathlib import Path

import yaml

from compose import TOOLS
from support.processes import wait_until

FOLDER = Path(__file__).with_name("node")
_SUDO = ["sudo"] if os.getuid() else []


@contextlib.contextmanager
def started(shell):
    """The node ends when its standard input closes, so it is taken down even if this process is killed."""
    log = shell.cwd / "node.log"
    if _SUDO:
        subprocess.run(["sudo", "true"], check=True)  # Any question for a password comes now.
    with (
        log.open("wb") as output,
        subprocess.Popen(
            [*_SUDO, "bash", FOLDER / "run.sh"],
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            process_group=0,
        ) as process,
    ):

        def up():
            assert process.poll() is None, log.read_text()
            return re.search(r"process (\d+), in (\S+)\n.*has started", log.read_text(), re.DOTALL)

        yield Node(shell, *wait_until(up, log.read_text, pause=0.2).groups())


class Node:
    def __init__(self, shell, pid, folder):
        self._shell, self._enter = shell, [*_SUDO, "nsenter", "--target", pid]
        config = yaml.safe_load((FOLDER / "kubeconfig.yaml").read_text())
        config["clusters"][0]["cluster"]["certificate-authority"] = f"{folder}/lib/tls.crt"
        (shell.cwd / "kubeconfig").write_text(yaml.safe_dump(config))

    def load(self, names):
        """Docker's images, each under a new name."""
        ctr = [*self._enter, "--mount", "--net", "ctr", "--namespace", "k8s.io", "images"]
        with subprocess.Popen(["docker", "save", *names], stdout=subprocess.PIPE) as saving:
            subprocess.run([*ctr, "import", "-"], stdin=saving.stdout, check=True)
        for name, new in names.items():
            subprocess.run([*ctr, "tag", f"docker.io/library/{name}", new], check=True)

    def typed(self, commands, status=0):
        """As this user, in the node's network. Returns the output."""
        cwd = self._shell.cwd
        user = ["--net", f"--setuid={os.getuid()}", f"--setgid={os.getgid()}"]
        env = [
            f"PATH={TOOLS}:{os.environ['PATH']}",
            f"KUBECONFIG={cwd}/kubeconfig",
            f"KUBECACHEDIR={cwd}/cache",
        ]
        command = [*self._enter, *user, "env", *env, "bash", "-euo", "pipefail", "-c", commands]
        done = subprocess.run(
            command, cwd=cwd, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=180
        )
        assert status is None or done.returncode == status, done.stdout + done.stderr
        return done.stdout
