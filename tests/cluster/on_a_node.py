"""docs/guides/kubernetes.md, followed on a real node. `make test-kubernetes` runs this."""

import contextlib
import json
import re
import subprocess
import textwrap
from pathlib import Path

import pytest

import images
import kubernetes_node
from compose import host_of
from greenroom_core.runs.run_folder import runs_in
from kubernetes_guide import PAGE, documented, in_the_table, overlay
from support.processes import Results, wait_until

PAUSE = "greenroom-pause:latest"
ROLES = ("learner:cpu", "actor:light", "evaluator:light", "simulator:light", "redis:latest")
STEPS = 40_000
# It is slow until told otherwise, so that the run outlasts whatever is done to it.
MY_ENV = """
import os, time, gymnasium

class Slow(gymnasium.Wrapper):
    def step(self, action):
        time.sleep(0 if os.path.exists("/tmp/hurry") else 0.05)
        return self.env.step(action)

def make():
    return Slow(gymnasium.make("CartPole-v1"))
"""


@pytest.fixture(scope="session", autouse=True)
def offline_images(tmp_path_factory):
    project = tmp_path_factory.mktemp("project")
    (project / "my_env.py").write_text(MY_ENV)
    with images.built(project), images.borrowed([PAUSE]):
        pause = f'FROM {images.STAND_IN}\nENTRYPOINT ["sleep", "infinity"]\n'  # It holds a pod's namespaces.
        subprocess.run(["docker", "build", "--tag", PAUSE, "-"], input=pause, text=True, check=True)
        yield


def machine():
    """What a node would change, if it were let."""
    settings = ("vm/overcommit_memory", "kernel/panic", "kernel/panic_on_oops", "kernel/keys/root_maxkeys")
    return (
        [Path("/proc/sys", name).read_text() for name in settings],
        [Path(name).exists() for name in ("/var/lib/kubelet", "/var/log/pods", "/sys/class/net/pods")],
        [*Path("/sys/fs/cgroup").glob("**/greenroom-node-*"), *Path("/var/tmp").glob("greenroom-node-*")],
    )


@pytest.fixture
def node(shell):
    before = machine()
    with kubernetes_node.started(shell) as node:
        names = [f"greenroom-{role}" for role in ROLES]
        node.load({name: f"registry.example/{name}" for name in [*names, PAUSE]})
        yield node
        print(node.typed("kubectl -n greenroom get pods,events; kubectl -n greenroom logs job/learner", None))
    assert machine() == before


def wait_for_status(node, condition):
    seen = []

    def met():
        with contextlib.suppress(ValueError):
            seen[:] = [json.loads(node.typed(in_the_table("see its status") + " --json", None))]
            return condition(seen[0]) and seen[0]

    return wait_until(met, lambda: f"a status other than {seen}", pause=1)


def wait_for_actors(node, count, after=0):
    """Until so many pods send steps, and the learner has trained beyond that step."""

    def training(now):
        working = {host_of(actor) for actor in now["actors"] if actor["env_steps"]}
        return len(working) == count and now["env_steps"] > after

    return wait_for_status(node, training)


def test_the_guide(node, shell):
    """As one test, because it takes a minute to load the images into the node."""
    a_run_is_scaled_resumed_and_fetched(node, shell)
    the_demo_trains_on_the_shared_simulator_too(node, shell)
    bad_settings_fail_the_job_at_once(node, shell)


def start_another_run(node, shell, *literals):
    path = shell.cwd / "deploy" / "kubernetes" / "mine" / "kustomization.yaml"
    path.write_text(re.sub(r"literals: .*", f"literals: {json.dumps(literals)}", path.read_text()))
    node.typed(in_the_table("start another run, or change settings"))
    assert not node.typed("kubectl -n greenroom get pod -l app.kubernetes.io/component=learner -o name")
    node.typed("kubectl apply -k deploy/kubernetes/mine")


def the_demo_trains_on_the_shared_simulator_too(node, shell):
    start_another_run(node, shell, "GREENROOM_ARGS=--steps 1e9")
    wait_for_status(
        node,
        lambda now: (
            now["updates"]
            and {actor["source"] for actor in now["actors"] if actor["env_steps"]} == {"fast", "simulator"}
        ),
    )


def bad_settings_fail_the_job_at_once(node, shell):
    start_another_run(node, shell, "GREENROOM_ARGS=--set ppo.gama=0.9")
    node.typed("kubectl -n greenroom wait job/learner --for=condition=Failed --timeout=120s")
    assert node.typed("kubectl -n greenroom get job learner -o jsonpath={.status.failed}") == "1"
    assert "Did you mean ppo.gamma?" in node.typed(in_the_table("follow the run"))


def a_run_is_scaled_resumed_and_fetched(node, shell):
    small = re.search(r"`(components: .*small.*?)`", PAGE)[1]
    mine = textwrap.dedent(documented("Start a run", "yaml")) + small
    quick = f"--steps {STEPS} --envs-per-actor 8 --set ppo.batch_steps=512 --set eval.episodes=2"
    overlay(shell, mine.replace("--steps 2e7", quick))
    node.typed(documented("Start a run"))
    first = wait_for_actors(node, 1)
    assert first["actors"][0]["weights"] == "redis"

    node.typed(in_the_table("add actors").replace("=32", "=3"))
    before = wait_for_actors(node, 3)
    for owner in ("job/learner", "deployment/actor", "deployment/evaluator", "deployment/simulator"):
        probe = node.typed(f"kubectl -n greenroom get {owner} -o jsonpath='{{..livenessProbe..command[*]}}'")
        node.typed(f"kubectl -n greenroom exec {owner} -- {probe}")

    node.typed("kubectl -n greenroom delete pod -l app.kubernetes.io/component=learner")
    resumed = wait_for_status(node, lambda now: now["resumed_at"])
    assert resumed["resumed_at"] >= before["env_steps"]  # It was saved, though no checkpoint was due.
    after = wait_for_actors(node, 3, resumed["resumed_at"])
    assert {each["name"] for each in after["actors"]} == {each["name"] for each in before["actors"]}

    node.typed(documented("Use new images"))
    replaced = wait_for_actors(node, 3, after["env_steps"])
    assert replaced["resumed_at"] >= after["env_steps"]
    assert not {each["name"] for each in replaced["actors"]} & {each["name"] for each in after["actors"]}

    node.typed(
        "kubectl -n greenroom wait deployment --all --for=condition=Available --timeout=120s\n"
        "for pod in $(kubectl -n greenroom get pod -o name | grep -e actor -e evaluator)\n"
        "do kubectl -n greenroom exec $pod -- touch /tmp/hurry; done"
    )
    assert "Finished: " in node.typed(in_the_table("follow the run"))
    node.typed("kubectl -n greenroom wait job/learner --for=condition=Complete --timeout=60s")
    restarts = node.typed("kubectl -n greenroom get pods -o jsonpath='{..restartCount}'")
    assert set(restarts.split()) == {"0"}

    node.typed(documented("Fetch the results"))
    (run,) = (Results(each.path) for each in runs_in(shell.cwd / "runs"))
    assert (run["status"], run["steps_lost"]) == ("finished", 0)
    assert run["env_steps"] >= STEPS
    assert [line["update"] for line in run.updates()] == list(range(1, run["updates"] + 1))
    (shell.cwd / "my_env.py").write_text(MY_ENV.replace("0.05", "0"))
    assert shell.score("latest")["mean_return"] == run["best_eval_return"] > 100
