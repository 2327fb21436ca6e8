"""A real API server and its controllers. There is no node, so pods are admitted and never run."""

import json
import subprocess

import pytest

from compose import TOOLS
from support import ROOT, certificate, free_port, wait_until

MANIFESTS = ROOT / "deploy" / "kubernetes"


@pytest.fixture
def kubectl(shell):
    tls, config = certificate(shell.cwd / "tls"), shell.cwd / "kubeconfig"
    store, peers, port = f"http://127.0.0.1:{free_port()}", f"http://127.0.0.1:{free_port()}", free_port()
    (shell.cwd / "tokens.csv").write_text("secret,admin,admin,system:masters\n")
    place = {
        "server": f"https://127.0.0.1:{port}",
        "certificate-authority": f"{tls}/tls.crt",
        "tls-server-name": "greenroom",
    }
    config.write_text(
        json.dumps(
            {
                "clusters": [{"name": "test", "cluster": place}],
                "users": [{"name": "test", "user": {"token": "secret"}}],
                "contexts": [
                    {"name": "test", "context": {"cluster": "test", "user": "test", "namespace": "greenroom"}}
                ],
                "current-context": "test",
            }
        )
    )
    shell.program(
        TOOLS / "etcd",
        *(f"--{name}={store}" for name in ("listen-client-urls", "advertise-client-urls")),
        *(f"--{name}={peers}" for name in ("listen-peer-urls", "initial-advertise-peer-urls")),
        f"--initial-cluster=default={peers}",
        "--unsafe-no-fsync",
    )
    server = shell.program(
        TOOLS / "kube-apiserver",
        *("--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none"),
        *(f"--secure-port={port}", f"--etcd-servers={store}", "--token-auth-file=tokens.csv"),
        *(f"--tls-cert-file={tls}/tls.crt", f"--tls-private-key-file={tls}/tls.key"),
        *(f"--service-account-{name}-file={tls}/tls.key" for name in ("key", "signing-key")),
        "--service-account-issuer=https://127.0.0.1",
    )

    def run(*arguments, check=True):
        command = [TOOLS / "kubectl", f"--kubeconfig={config}", f"--cache-dir={shell.cwd}/cache", *arguments]
        done = subprocess.run(command, capture_output=True, text=True, timeout=60)
        assert not check or (done.returncode, done.stderr) == (0, ""), done.stderr
        return done.stdout

    wait_until(lambda: run("get", "--raw", "/readyz", check=False) == "ok", lambda: server.output, pause=0.5)
    controllers = "deployment,replicaset,job,serviceaccount"
    shell.program(
        TOOLS / "kube-controller-manager",
        *(
            f"--kubeconfig={config}",
            f"--controllers={controllers}",
            "--leader-elect=false",
            "--secure-port=0",
        ),
    )
    return run


def test_the_manifests_are_accepted_and_kubectl_scale_adds_actors(kubectl):
    def pods(component):
        found = kubectl("get", "pods", "-l", f"app.kubernetes.io/component={component}", "-o", "json")
        return [pod["spec"] for pod in json.loads(found)["items"]]

    kubectl("apply", "-k", MANIFESTS / "gpu", "--validate=strict")
    kubectl("patch", "secret", "greenroom", "-p", '{"stringData": {"token": "a", "redis-password": "b"}}')
    for component in ("redis", "learner", "actor", "evaluator", "simulator"):
        (pod,) = wait_until(lambda component=component: pods(component), component, pause=0.5)
        assert pod["containers"][0]["livenessProbe"]
        assert pod["containers"][0]["resources"]["requests"]
    assert pods("learner")[0]["containers"][0]["resources"]["requests"]["nvidia.com/gpu"] == "1"

    kubectl("scale", "deployment", "actor", "--replicas=6")
    wait_until(lambda: len(pods("actor")) == 6, "six actors", pause=0.5)
    kubectl("delete", "job", "learner")
    kubectl("apply", "-k", MANIFESTS / "base", "--validate=strict")
    assert kubectl("get", "deployment", "actor", "-o", "jsonpath={.spec.replicas}") == "6"
    assert kubectl("get", "secret", "greenroom", "-o", "jsonpath={.data.token}") == "YQ=="
