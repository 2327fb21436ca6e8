"""A real API server and its controllers, with no node. A pod runs only if it is given to Docker."""

import contextlib
import json
import os
import re
import secrets
import subprocess

import docker
import pytest
import yaml

import external_metrics
from compose import TOOLS
from kubernetes_guide import MANIFESTS, PAGE, documented, overlay
from support.processes import ROOT, certificate, free_port, wait_until

COMPONENTS = ("redis", "learner", "actor", "evaluator", "simulator")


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
    controllers = "deployment,replicaset,job,serviceaccount,horizontalpodautoscaling"
    shell.program(
        TOOLS / "kube-controller-manager",
        *(
            f"--kubeconfig={config}",
            f"--controllers={controllers}",
            "--horizontal-pod-autoscaler-sync-period=500ms",
            "--leader-elect=false",
            "--secure-port=0",
        ),
    )
    return run


def pods_of(kubectl, component):
    found = kubectl("get", "pods", "-l", f"app.kubernetes.io/component={component}", "-o", "json")
    return json.loads(found)["items"]


def wait_for_pods(kubectl, component, count=1):
    return wait_until(lambda: len(now := pods_of(kubectl, component)) == count and now, component, pause=0.5)


def report(kubectl, pod, **status):
    """As a node would."""
    kubectl(
        "patch", "pod", pod["metadata"]["name"], "--subresource=status", "-p", json.dumps({"status": status})
    )


def typed(shell, commands):
    env = {"PATH": f"{TOOLS}{os.pathsep}{os.environ['PATH']}", "KUBECONFIG": str(shell.cwd / "kubeconfig")}
    env["KUBECACHEDIR"] = str(shell.cwd / "cache")
    return shell.program("bash", "-euo", "pipefail", "-c", commands, env=env)


@pytest.fixture
def node():
    """Runs a pod's container in Docker, with a volume for the claim `runs`."""
    with contextlib.closing(docker.from_env()) as engine, contextlib.ExitStack() as made:
        volume = engine.volumes.create(f"greenroomtest{secrets.token_hex(4)}")
        made.callback(volume.remove)

        def run(pod, **changes):
            (claim,) = pod["spec"]["volumes"]
            assert claim["persistentVolumeClaim"]["claimName"] == "runs"
            spec, user = pod["spec"]["containers"][0] | changes, pod["spec"]["securityContext"]
            (mount,) = spec["volumeMounts"]
            container = engine.containers.run(
                spec["image"].removeprefix("registry.example/"),
                spec.get("args"),
                entrypoint=spec.get("command"),
                environment={"GREENROOM_TOKEN": "secret"},
                user=f"{user['runAsUser']}:{user['runAsGroup']}",
                volumes=[f"{volume.name}:{mount['mountPath']}:{'ro' if mount.get('readOnly') else 'rw'}"],
                cap_drop=spec["securityContext"]["capabilities"]["drop"],
                network_mode="none",
                detach=True,
            )
            made.callback(container.remove, force=True)
            return container

        yield run


def test_the_manifests_are_accepted_and_kubectl_scale_adds_actors(kubectl):
    def pods(component):
        return [pod["spec"] for pod in pods_of(kubectl, component)]

    kubectl("apply", "-k", MANIFESTS / "gpu", "--validate=strict")
    kubectl("patch", "secret", "greenroom", "-p", '{"stringData": {"token": "a", "redis-password": "b"}}')
    for component in COMPONENTS:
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


def test_the_autoscaler_keeps_as_many_actors_as_the_gauge_says(kubectl, shell):
    def autoscaler(path):
        return kubectl("get", "hpa", "actor", "-o", f"jsonpath={{{path}}}")

    page = (ROOT / "docs" / "guides" / "scaling.md").read_text()
    mine = overlay(shell, re.search(r"```yaml\n(.*?) *```", page, re.DOTALL)[1])
    kubectl("apply", "-k", MANIFESTS / "autoscale", "--validate=strict")
    (learner,) = wait_for_pods(kubectl, "learner")
    port, (container,) = (
        learner["metadata"]["annotations"]["prometheus.io/port"],
        learner["spec"]["containers"],
    )
    assert container["args"][-2:] == ["--metrics", f"0.0.0.0:{port}"]

    (rule,) = yaml.safe_load((MANIFESTS / "autoscale" / "adapter-values.yaml").read_text())["rules"][
        "external"
    ]
    gauge = [4]
    with external_metrics.serving(shell.cwd / "tls", rule["seriesQuery"].partition("{")[0], gauge) as objects:
        (shell.cwd / "adapter.json").write_text(json.dumps(objects))
        kubectl("apply", "-f", shell.cwd / "adapter.json")
        wait_for_pods(kubectl, "actor", 4)
        gauge[:] = [3]
        wait_for_pods(kubectl, "actor", 3)

        gauge.clear()  # As while a learner restarts.
        wait_until(lambda: "FailedGetExternalMetric" in autoscaler(".status.conditions"), pause=0.2)
        assert len(pods_of(kubectl, "actor")) == 3

        gauge[:] = [1]
        kubectl("apply", "-k", mine, "--validate=strict")
        wait_for_pods(kubectl, "actor", int(autoscaler(".spec.minReplicas")))
        assert autoscaler(".spec.minReplicas") == "2"


def test_new_images_replace_every_pod_and_are_pulled(kubectl, shell):
    def running():
        counts = dict.fromkeys(COMPONENTS, 1) | {"actor": 3}
        return [
            pod for component, count in counts.items() for pod in wait_for_pods(kubectl, component, count)
        ]

    kubectl("apply", "-k", overlay(shell, documented("Start a run", "yaml")), "--validate=strict")
    kubectl("scale", "deployment", "actor", "--replicas=3")
    old = {pod["metadata"]["uid"] for pod in running()}
    claim = kubectl("get", "pvc", "runs", "-o", "jsonpath={.metadata.uid}")
    typed(shell, documented("Use new images")).finish()
    for pod in running():
        assert pod["metadata"]["uid"] not in old
        assert pod["spec"]["containers"][0]["image"].startswith("registry.example/")
        assert pod["spec"]["containers"][0]["imagePullPolicy"] == "Always"
    assert kubectl("get", "pvc", "runs", "-o", "jsonpath={.metadata.uid}") == claim


def test_images_that_were_loaded_into_the_nodes_are_not_pulled(shell):
    folder = overlay(shell, "resources: [../gpu]\n" + re.search(r"`(components: .*?)`", PAGE)[1])
    manifests = shell.program(TOOLS / "kubectl", "kustomize", folder).finish()
    assert (
        re.findall(r"imagePullPolicy: (\w+)", manifests)
        == ["IfNotPresent"] * manifests.count(" image: ")
        != []
    )


def test_results_are_fetched_after_the_job_has_finished(kubectl, node, shell):
    kubectl("apply", "-k", overlay(shell, documented("Start a run", "yaml")))
    (pod,) = wait_for_pods(kubectl, "learner")
    learner = node(pod, args=["train", "CartPole-v1", "--steps", "4000", "--out", "/runs", "--resume-or-new"])
    assert learner.wait(timeout=240)["StatusCode"] == 0, learner.logs().decode()
    report(kubectl, pod, phase="Succeeded")
    kubectl("wait", "job/learner", "--for=condition=Complete", "--timeout=50s")
    assert not pods_of(kubectl, "results")

    before, _, after = documented("Fetch the results").partition(
        "kubectl -n greenroom exec deployment/results --"
    )
    waiting = typed(shell, before)
    (pod,) = wait_for_pods(kubectl, "results")
    assert pod["spec"]["containers"][0]["image"].startswith("registry.example/")
    container = node(pod)
    report(kubectl, pod, phase="Running", conditions=[{"type": "Ready", "status": "True"}])
    waiting.finish()
    typed(shell, f"docker exec {container.id} {after}").finish()  # `kubectl exec` needs a node.

    (path,) = (shell.cwd / "runs").iterdir()
    assert shell.score("latest")["mean_return"] == shell.results(path)["best_eval_return"] > 0
    wait_until(lambda: not pods_of(kubectl, "results"), "the volume's release", pause=0.5)
    container.stop(timeout=60)
    assert container.wait()["StatusCode"] == 0  # It was not killed.


def test_the_gpu_job_fails_at_once_without_a_gpu(kubectl, node):
    kubectl("apply", "-k", MANIFESTS / "gpu")
    (pod,) = wait_for_pods(kubectl, "learner")
    (spec,) = pod["spec"]["containers"]
    assert {"name": "LD_LIBRARY_PATH", "value": "/usr/local/nvidia/lib64"} in spec["env"]
    args = [each.replace("$(GREENROOM_TARGET)", "CartPole-v1") for each in spec["args"]]
    learner = node(pod, image="greenroom-learner:cpu", args=args)
    ended = {"terminated": {"exitCode": learner.wait(timeout=240)["StatusCode"]}}
    assert "Cannot train on cuda" in learner.logs().decode()
    report(kubectl, pod, phase="Failed", containerStatuses=[{"name": "learner", "state": ended}])
    kubectl("wait", "job/learner", "--for=condition=Failed", "--timeout=50s")
