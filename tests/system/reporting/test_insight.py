"""What a run says of itself: its verdict, warnings, metrics, `status --watch` and best video."""

import signal
import socket
import urllib.request
from pathlib import Path

import av
from prometheus_client.parser import text_string_to_metric_families

from greenroom_core.base import prometheus
from greenroom_core.base.address import Address
from support.processes import ENDLESS, NO_EVAL, QUICK, ROOT, read_json, sets, wait_until, zoo

SLEEPER = f"{ROOT}/benchmarks/envs.py:Waiting"


def scrape(command):
    return scrape_url(command.wait_for(r"Metrics are at (\S+)\n")[1])


def scrape_url(url):
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as reply:
        families = text_string_to_metric_families(reply.read().decode())
    samples = (sample for family in families for sample in family.samples)
    return {
        (each.name.removeprefix("greenroom_"), *sorted(each.labels.values())): each.value for each in samples
    }


class Watch:
    """Scrapes one process again and again, and checks that no counter falls or goes missing."""

    def __init__(self, command):
        self._command, self.counters = command, {}

    def __call__(self):
        now = scrape(self._command)
        assert not {key: value for key, value in self.counters.items() if now[key] < value}
        self.counters = {key: value for key, value in now.items() if key[0].endswith("_total")}
        return now

    def until(self, condition):
        return wait_until(lambda: condition(now := self()) and now)


def test_counters_start_at_zero_on_a_resume_and_outlast_their_workers(shell):
    options = ("--metrics", ":0", *ENDLESS, *QUICK, *NO_EVAL)
    first = shell.learner(*zoo("Faulty", fault="nan", at=25, once=shell.cwd / "once"), *options)
    actor = shell.start("actor", "--learner", first.address)
    Watch(first).until(lambda now: now["updates_total",] >= 3 and now["steps_lost_total",])
    first.process.send_signal(signal.SIGTERM)
    first.finish(143)
    actor.kill()
    saved = {key: shell.results()[key] for key in ("env_steps", "updates", "steps_lost")}
    assert all(saved.values())

    watch = Watch(resumed := shell.learner("--resume", *options))
    now = watch()
    assert {key: now[f"run_{key}",] for key in saved} == saved
    assert [now[f"{key}_total",] for key in saved] == [0, 0, 0]
    assert now["time_seconds_total", "actor", "other"] == 0
    rising = [("time_seconds_total", "actor", "env"), ("updates_total",)]
    for _ in range(2):
        actor = shell.start("actor", "--learner", resumed.address)
        watch.until(lambda new, old=now: all(new.get(key, 0) > old.get(key, 0) for key in rising))
        actor.kill()
        now = watch.until(lambda now: now["workers", "actor"] == 0)
    assert {key: now[f"run_{key}",] - now[f"{key}_total",] for key in saved} == saved


def test_a_hosts_counters_start_at_zero_and_outlast_its_instances(shell):
    host = shell.host("CartPole-v1", "--metrics", ":0", *sets(simulator__restart_every=2))
    watch = Watch(host)
    assert [watch()["simulator_calls_total", call] for call in ("reset", "step", "render")] == [0, 0, 0]
    shell.start("train", host.handle, *ENDLESS, *QUICK, *NO_EVAL, "--out", "run")
    # Every instance is replaced after two episodes.
    watch.until(lambda _: host.output.count("is ready") >= 3)
    assert watch()["simulator_calls_total", "reset"] >= 4


def test_a_counter_that_dips_or_goes_missing_is_served_at_its_highest():
    readings = iter([[({"part": "a"}, 2.0)], [({"part": "a"}, 1.9)], [], [({"part": "a"}, 2.5)]])

    def read():
        samples = next(readings)
        return [prometheus.Metric("x_total", "", samples), prometheus.Metric("y", "", samples)]

    with prometheus.serving(Address("127.0.0.1", 0), read) as address:
        pages = [scrape_url(f"http://{address}/metrics") for _ in range(4)]
    assert [page["x_total", "a"] for page in pages] == [2, 2, 2, 2.5]
    assert [page.get(("y", "a")) for page in pages] == [2, 1.9, None, 2.5]


def test_a_run_on_one_simulator_says_so_everywhere(shell):
    host = shell.host(SLEEPER, "--env-arg", "median=0.03", "--metrics", "127.0.0.1:0")
    options = sets(ppo__batch_steps=32, ppo__epochs=1)
    run = shell.start("train", host.handle, *ENDLESS, *NO_EVAL, *options, "--out", "run", "--metrics", ":0")
    assert scrape(run)["workers", "evaluator"] == 0  # It answers before there is an update too.
    found = wait_until(lambda: ("bottleneck", "simulator") in (now := scrape(run)) and now, pause=0.2)
    assert found["env_steps_total",] >= 32 and 0 < found["learner_data_wait_ratio",] <= 1
    assert found["time_seconds_total", "actor", "simulator"] > 0
    hosted = wait_until(lambda: (now := scrape(host))["simulator_busy_ratio",] and now, pause=0.2)
    assert hosted["simulator_instances",] == 1 and hosted["simulator_calls_total", "step"] >= 32

    watcher = shell.start("status", "run", "--watch")
    watcher.wait_for(r"More actors will not help: the one simulator is \d+% busy")
    run.process.send_signal(signal.SIGTERM)
    assert "the one simulator" in run.finish(143).split("Interrupted")[1]
    assert "Running" in watcher.finish() and "Interrupted" in watcher.output
    results = shell.results()
    assert (
        results["verdict"]["bottleneck"] == read_json(results.timers.read_text())["bottleneck"] == "simulator"
    )
    assert [(each["name"], each["env_steps"] >= 32) for each in results["actors"]] == [("actor-0", True)]
    shell.run("report", "run")
    assert "the one simulator" in (results.path / "report.html").read_text()


def test_a_metrics_port_that_is_taken_is_refused_before_anything_starts(shell):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        run = shell.train("CartPole-v1", "--metrics", address, status=2)
    assert f"Cannot listen on {address}" in shell.output and not run.path.exists()


def test_zero_rewards_and_a_missing_picture_are_named_and_cost_no_score(shell):
    (shell.cwd / "dull.py").write_text(
        "import gymnasium as gym\n"
        "def make():\n    return gym.wrappers.TransformReward(gym.make('CartPole-v1'), lambda _: 0.0)\n"
        "from gymnasium.envs.classic_control import CartPoleEnv\nCartPoleEnv.render = lambda _: None\n"
    )
    run = shell.train("dull.py:make", "--steps", 2048, *QUICK, *sets(eval__video=True))
    assert [text[:33] for text in run["warnings"]] == ["Every reward so far has been zero"]
    assert shell.output.count("There will be no video") == 1
    assert run["eval_return"] == 0 and not run.video.exists()


def test_the_evaluator_keeps_a_video_and_every_role_is_timed(shell):
    run = shell.train("CartPole-v1", "--steps", 512, *QUICK, *sets(eval__video=True, max_episode_steps=20))
    with av.open(str(run.video)) as video:
        assert 5 < sum(1 for _ in video.decode(video=0)) <= 21
    timers = read_json(run.timers.read_text())
    parts = {role: set(tree["children"]) for role, tree in timers.items() if role != "bottleneck"}
    assert parts["actor"] >= {"env", "inference", "encode", "wait"} and parts["evaluator"] >= {
        "score",
        "video",
    }
    assert parts["background"] == {"intake", "publish", "checkpoint", "metrics"}
    assert set(timers["learner"]["children"]["update"]["children"]) >= {
        "assemble",
        "gae",
        "shuffle",
        "gradient",
    }


def test_a_plain_network_trains_without_torch(shell):
    command = shell.start("train", "CartPole-v1", *ENDLESS, *QUICK, "--device", "cpu", "--out", "run")
    shell.results().wait_for_updates(3)
    assert "libtorch" not in Path(f"/proc/{command.process.pid}/maps").read_text()
