"""What a user does with docker-compose.yml."""

import os
import re
import shutil
import subprocess
import urllib.request
import zipfile
from pathlib import Path

import pytest
import yaml

import images
from compose import CURRENT, INSTALLED
from greenroom._commands.doctor.install.services import check_docker
from greenroom_core.runs.replay.reader import read_folder
from support.processes import ROOT, certificate, free_port, read_json, wait_until

UNTIL_THE_END = ("up", "--exit-code-from", "learner")


def test_the_demo_trains_on_loopback_with_its_secrets_hidden_and_a_second_up_starts_another(cluster, shell):
    del cluster.variables["GREENROOM_PROJECT"]
    cluster.set(args="--steps 40000")
    output = cluster.compose(*UNTIL_THE_END)
    first = cluster.results
    assert first["status"] == "finished"
    assert all(source["env_steps"] for source in first["sources"].values())
    assert "gets weights through Redis" in output
    assert f"greenroom eval {first.path}" in output
    assert shell.score("latest")["mean_return"] == first["best_eval_return"] > 100

    assert "Mean return" in cluster.compose(
        "run", "--rm", "-T", "learner", "eval", f"/runs/{first.path.name}"
    )

    cluster.compose("up", "-d")
    password = cluster.read("cat /secrets/redis-password")
    assert "NOAUTH" in cluster.read("redis-cli ping")
    bindings = [each for c in cluster.containers() for ports in c.ports.values() for each in ports or []]
    assert {binding["HostIp"] for binding in bindings} == {"127.0.0.1"}
    assert cluster.wait_for_end() == 0
    assert cluster.results.path != first.path
    page = cluster.page
    page.wait_for(rf"\|{cluster.results.path.name}\|Finished", "Training return, by steps")
    assert page.ask(page.wait_for_video()).status == 200
    assert page.ask(Host="example.com").status == 403
    written = [path.read_bytes() for path in cluster.runs.rglob("*") if path.is_file()]
    shown = (
        b"".join(written) + (output + cluster.logs() + str([c.attrs for c in cluster.containers()])).encode()
    )
    assert len(password) == len(cluster.token) == 32
    assert password.encode() not in shown
    assert cluster.token.encode() not in shown


def _wheel(folder):
    with zipfile.ZipFile(folder / "vendor_sdk-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("vendor_sdk.py", "PRESENT = True")
        wheel.writestr(
            "vendor_sdk-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: vendor-sdk\nVersion: 1\n"
        )
        wheel.writestr("vendor_sdk-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr("vendor_sdk-1.dist-info/RECORD", "")
    (folder / "requirements.txt").write_text("numpy\r\n./vendor_sdk-1-py3-none-any.whl\r\n")


def test_a_sac_run_of_a_private_project_with_requirements_is_resumed_and_owned_by_its_user(clusters, shell):
    cluster = clusters(CURRENT)
    _wheel(cluster.project)
    (cluster.project / "needy.py").write_text(
        "def make():\n    import vendor_sdk, slow\n    return slow.Slow()\n"
    )
    user = os.getuid() or 4321
    for path in (cluster.project, *cluster.project.iterdir()):
        path.chmod(0o700)
        os.chown(path, user, -1)
    port = free_port()
    cluster.set(target="needy.py:make", tensorboard=f"127.0.0.1:{port}")
    sac = "--algorithm sac --set sac.min_replay_ratio=0.02 --set sac.max_replay_ratio=0.5"
    cluster.set(args=f"--steps 20000 --envs-per-actor 4 {sac} --set 'model.hidden=[8, 8]'")
    cluster.compose("--profile", "tensorboard", "up", "-d")
    status = cluster.wait_for_status(lambda now: now["updates"] >= 2)
    cluster.page.wait_for(r"^\|Live\|", *(re.escape(actor["name"]) for actor in status["actors"]))
    assert cluster.logs().count("Installing the project's requirements.txt") == 1
    for service in ("learner", "actor", "evaluator", "simulator", "report", "redis"):
        users = {
            row[0]
            for row in cluster.one(service).top(ps_args="-o uid,pid,args")["Processes"]
            if "health" not in row[2]
        }
        assert users == {"1000" if service == "redis" else str(user)}, service
    wait_until(lambda: {c.health for c in cluster.containers()} == {"healthy"}, cluster.logs, pause=0.5)
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    wait_until(
        lambda: cluster.results.path.name in direct.open(f"http://127.0.0.1:{port}/data/runs").read().decode()
    )

    cluster.compose("stop")
    run = cluster.results
    assert (run["status"], run["steps_lost"]) == ("interrupted", 0)
    (cluster.project / "hurry").touch()
    assert (stored := read_folder(run.replay).steps) >= run["env_steps"]  # With those that were still queued.
    assert f"resumed at step {stored:,}" in cluster.compose(*UNTIL_THE_END)
    assert (run["status"], run["steps_lost"]) == ("finished", 0)
    assert read_folder(run.replay).steps >= run["env_steps"] >= 20000
    assert {path.stat().st_uid for path in (cluster.runs, *cluster.runs.rglob("*"))} == {user}
    # The host finds the project by itself.
    assert shell.score(run.path, "--env", "slow.py:Slow")["mean_return"] == 10


def test_requirements_are_installed_when_a_projects_image_is_built(cluster, shell):
    _wheel(cluster.project)
    shell.program(
        "docker",
        "build",
        "--network",
        "none",
        "-f",
        ROOT / "deploy/project.Dockerfile",
        "-t",
        cluster.name,
        cluster.project,
    ).finish()
    try:
        run = ("docker", "run", "--rm", "--network", "none", cluster.name)
        assert (
            "True"
            in shell.program(*run, "python", "-c", "import slow, vendor_sdk as v; print(v.PRESENT)").finish()
        )
        assert "Installing" not in shell.program(*run, "eval", "latest").finish(2)
    finally:
        cluster.engine.images.remove(cluster.name)


def test_a_simulator_on_the_host_is_diagnosed_and_then_trained_on_over_tls(clusters, shell):
    cluster = clusters(files=("docker-compose.yml", "deploy/compose.tls.yml"))
    port, tls = free_port(), certificate(shell.cwd / "tls")
    cluster.set(
        target=f"sim://host.docker.internal:{port}", args="--steps 1000", actors=1, tls=tls, sim_token="ours"
    )
    cluster.compose("up", "-d")
    cluster.wait_for_log("learner", "cannot be reached: nothing is listening there")

    def host(token):
        secrets = {"GREENROOM_SIM_TOKEN": token, "GREENROOM_TLS": str(tls)}
        return shell.host(
            f"{cluster.project}/slow.py:Slow",
            "--env-arg",
            "delay=0",
            listen=f"{cluster.gateway}:{port}",
            env=secrets,
        )

    stranger = host("theirs")
    cluster.wait_for_log("learner", "wrong token. Give both ends the same GREENROOM_SIM_TOKEN")
    stranger.kill()
    host("ours")
    assert cluster.wait_for_end() == 0
    assert cluster.results["env_steps"] >= 1000


def test_a_worker_machine_joins_and_its_stale_copy_of_the_env_is_named(clusters, shell):
    cluster, worker = clusters(), clusters(CURRENT, files=["deploy/compose.worker.yml"])
    port = free_port()
    copy = shutil.copytree(cluster.project, shell.cwd / "copy")
    (copy / "slow.py").write_text((copy / "slow.py").read_text().replace("float(action)", "1.0"))
    worker.set(learner=f"host.docker.internal:{port}", token="guess", actors=1, project=copy)
    cluster.set(target="slow.toml", actors=1, listen=f"{cluster.gateway}:{port}")
    cluster.set(report=f"{cluster.gateway}:")
    cluster.compose("up", "-d", "learner", "actor", "report")
    cluster.wait_for_log("learner", "joined with 4 envs")
    page = cluster.page  # Beyond loopback, it has a token of its own.
    assert page.ask().status == page.ask(Authorization=f"Bearer {cluster.token}").status == 401
    page.token = cluster.read("cat /secrets/report-token")
    page.wait_for("actor@")
    worker.compose("up", "-d")
    worker.wait_for_log("actor", "wrong token")
    worker.set(token=cluster.token)
    worker.compose("up", "-d")
    for each, service in ((worker, "actor"), (cluster, "learner")):
        each.wait_for_log(service, "they differ in slow")
    assert "has 2 actors" in worker.greenroom("scale", 2)
    actors = read_json(cluster.greenroom("status", "--json"))["actors"]
    assert [(a["weights"], a["source_differs"]) for a in actors] == [
        ("redis", False),
        ("grpc", True),
        ("grpc", True),
    ]


def test_a_module_of_the_users_needs_the_torch_image_and_a_table_is_cached_once(cluster):
    (cluster.project / "table.csv").write_text("a;b\n0,5;1\n")
    (cluster.project / "mine.py").write_text(
        "import greenroom, slow\n"
        "def make():\n    return slow.Slow(delay=0, size=greenroom.load_table('table.csv').values.size)\n"
        "def net(space):\n    import torch\n    return torch.nn.Linear(2, 4)\n"
    )
    cluster.set(
        target="mine.py:make", args="--steps 1 --set model.module=mine.py:net --set eval.episodes=1", actors=1
    )
    cluster.compose("up", "-d", "learner", "actor")
    cluster.wait_for_log("learner", "set GREENROOM_WORKER_IMAGE=cpu")
    cluster.set(worker_image="cpu")
    cluster.compose("up", "-d", "actor", "evaluator")
    assert cluster.wait_for_end() == 0
    assert cluster.read("ls /cache/*/greenroom/tables/*/*.table | wc -l", "actor") == "1"


def test_bad_settings_end_up_with_their_cause(cluster):
    cluster.set(target="slow.toml", args="--set ppo.gama=0.9", actors=0)
    assert "Did you mean ppo.gamma?" in cluster.compose(*UNTIL_THE_END, "learner", status=2)


def test_a_wrong_target_ends_up_as_a_mistake(cluster):
    cluster.set(target="slow.py:Slo", actors=1)
    assert "Did you mean Slow?" in cluster.compose(*UNTIL_THE_END, "learner", "actor", status=2)


@pytest.mark.parametrize("program", [INSTALLED, CURRENT], ids=["installed", "current"])
def test_the_overlays_merge(clusters, program):
    cluster = clusters(program, files=("docker-compose.yml", "deploy/compose.gpu.yml"))
    learner = yaml.safe_load(cluster.compose("config"))["services"]["learner"]
    assert learner["build"]["args"]["FLAVOUR"] == "cuda"
    assert learner["deploy"]["resources"]["reservations"]["devices"][0]["capabilities"] == ["gpu"]
    cluster.files = ["deploy/compose.worker.yml"]
    assert "GREENROOM_" in cluster.compose("config", status=1)
    cluster.set(learner="trainer:7000", token="secret", worker_image="cpu")
    actor = yaml.safe_load(cluster.compose("config"))["services"]["actor"]
    assert (actor["image"], actor["build"]["context"]) == ("greenroom-actor:cpu", str(ROOT))


@pytest.mark.parametrize("program", [INSTALLED, CURRENT], ids=["installed", "current"])
@pytest.mark.parametrize("overlay", ["gpu", "tls", "worker"])
def test_a_variable_that_is_not_set_is_never_passed_as_empty(clusters, shell, program, overlay):
    """An empty base cannot be built on, and an empty token or certificate for the simulator means none."""
    files = ["docker-compose.yml"] * (overlay != "worker") + [f"deploy/compose.{overlay}.yml"]
    cluster = clusters(["env", *(part for name in images.BASES for part in ("-u", name)), *program], files)
    cluster.set(learner="127.0.0.1:7000", token="secret", tls=certificate(shell.cwd / "tls"))

    def bases():
        services = yaml.safe_load(cluster.compose("--profile", "tensorboard", "config"))["services"]
        given = [each["build"]["args"] for each in services.values()]
        assert all(value for arguments in given for value in arguments.values())
        return [next(pair for pair in arguments.items() if pair[0] in images.BASES) for arguments in given]

    assert set(bases()) <= set(images.BASES.items())
    inside = cluster.compose("run", "--rm", "--no-deps", "-T", "--entrypoint", "env", "actor")
    assert "GREENROOM_TOKEN=secret" in inside
    assert "GREENROOM_SIM_" not in inside
    cluster.program = program
    cluster.variables |= dict.fromkeys(images.BASES, "mine:1")
    assert {base for _, base in bases()} == {"mine:1"}


@pytest.mark.parametrize("program", [INSTALLED, CURRENT], ids=["installed", "current"])
def test_the_gpu_overlay_fails_without_a_gpu_unless_it_is_told_otherwise(clusters, shell, program):
    """With the CPU's image and no device, as on a host whose driver does not work."""
    overlay = yaml.safe_load((ROOT / "deploy" / "compose.gpu.yml").read_text())
    for key in ("image", "build", "deploy"):
        del overlay["services"]["learner"][key]
    (shell.cwd / "gpu.yml").write_text(yaml.safe_dump(overlay))
    cluster = clusters(program, files=("docker-compose.yml", shell.cwd / "gpu.yml"))
    cluster.set(target="slow.toml")
    assert "Cannot train on cuda" in cluster.compose(*UNTIL_THE_END, "learner", status=2)
    cluster.compose("down")
    cluster.set(args="--device auto --steps 12345")
    cluster.compose("up", "-d", "learner")
    assert cluster.wait_for_status(lambda now: "budget" in now)["budget"] == 12345


def test_the_page_names_the_torch_that_the_gpu_image_installs():
    """When the pin moves, look up the driver and the oldest card again."""
    pinned = re.search(r"^torch==(.*)$", (ROOT / "constraints.txt").read_text(), re.MULTILINE)[1]
    assert f"The image has torch {pinned}," in (ROOT / "docs/guides/cluster.md").read_text()


def test_the_light_image_is_small_has_no_torch_and_is_not_root(cluster):
    assert cluster.engine.images.get("greenroom-actor:light").attrs["Size"] < 400e6
    script = "import importlib.util as u, os; print(u.find_spec('torch'), os.getuid())"
    assert (
        cluster.engine.containers.run("greenroom-actor:light", ["python", "-c", script], remove=True)
        == b"None 1000\n"
    )


@pytest.mark.parametrize(
    ("image", "module"),
    [("greenroom-actor:light", "greenroom_actor.roles.worker"), ("greenroom-learner:cpu", "torch")],
)
def test_a_container_compiles_nothing_at_its_start(image, module):
    command = ["docker", "run", "--rm", "--entrypoint", "python", image, "-v", "-c", f"import {module}"]
    said = subprocess.run(command, check=True, capture_output=True, text=True).stderr
    assert {Path(name).suffix for name in re.findall(r"# code object from '?([^'\n]+)", said)} == {".pyc"}


def test_the_doctor_names_the_engines_version():
    version = images.docker("version", "--format", "{{.Server.Version}}").strip()
    engine, compose = check_docker()
    assert (engine.level, engine.text, compose.level) == ("ok", f"Engine {version} answers.", "ok")
