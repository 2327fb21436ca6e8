"""Training on slow simulators, alone and beside fast envs."""

import signal
import time
import tomllib

import numpy as np
import psutil
import pytest

from support.processes import (
    ENDLESS,
    NO_EVAL,
    QUICK,
    ZOO,
    alive,
    module_of,
    read_lines,
    sets,
    wait_until,
    zoo,
)

ROUTE_B = sets(eval__reset_options__route="B")


def test_one_instance_serves_three_actors_and_the_evaluator(shell, log):
    arguments = (*zoo("Plant", log=log), "--shared", "--actors", "3", "--steps", "1500", *QUICK, *ROUTE_B)
    train = shell.start("train", *arguments, "--out", "run")
    shell.results().wait_for_updates()
    processes = train.descendants()
    assert "first score is due about 21 episodes after the first update" in train.finish()
    run = shell.results()
    assert not any(alive(each.pid) for each in processes)
    assert [line["torch"] for line in read_lines(log, event="built")] == [False]
    assert len(read_lines(log, event="closed")) == 1
    assert {(line["reward_per_step"], line["train_return"]) for line in run.updates()} == {(1, 10)}
    assert {(line["eval_return"], line["episodes"]) for line in run.evals()} == {(10_000, 3)}
    assert len(run.evals()) >= 2
    assert run.evals()[-1]["env_steps"] == run["env_steps"]
    assert run["steps_lost"] == 0
    assert 0 <= len(read_lines(log, event="step", route="A")) - run["env_steps"] <= 3
    # Evaluation's seeds are the same every time, and training must not go on from them.
    draws = [line["draw"] for line in read_lines(log, event="reset", route="A")]
    assert len(set(draws)) == len(draws)
    assert shell.score("run")["mean_return"] == 10_000


def test_the_holders_death_costs_one_episode_and_nobody_starves(shell, log):
    handle = shell.host(*zoo("Plant", log=log, length=40)).handle
    learner = shell.learner(handle, *QUICK, *ENDLESS, *ROUTE_B, *sets(eval__share=0.3, eval__episodes=1))
    shell.start("evaluator", "--learner", learner.address)
    run = shell.results()
    actors = [shell.start("actor", "--learner", learner.address) for _ in range(2)]
    for actor in actors:
        actor.wait_for("Joined")
    wait_until(run.evals)

    # Freezing the simulator in the middle of a training episode makes sure that one of the two holds it.
    plant = psutil.Process(read_lines(log, event="built")[0]["pid"])
    while True:
        plant.suspend()
        last = read_lines(log)[-1]
        if last["route"] == "A" and last.get("t", 40) < 30:
            break
        plant.resume()
        wait_until(lambda: read_lines(log)[-1] != last)  # noqa: B023
    for worker in (each for actor in actors for each in actor.descendants() if "worker" in module_of(each)):
        worker.kill()
    wait_until(lambda: all(actor.output.count("Joined") == 2 for actor in actors))
    plant.resume()

    scores = len(run.evals())
    run.wait_for_updates(2)
    wait_until(lambda: len(run.evals()) > scores)
    assert len(read_lines(log, event="step", episode=last["episode"])) <= last["t"] + 1
    assert {(line["reward_per_step"], line["train_return"]) for line in run.updates()} == {(1, 40)}
    assert {line["eval_return"] for line in run.evals()} == {40_000}
    assert len(read_lines(log, event="built")) == 1


def test_an_evaluator_whose_learner_dies_gives_the_simulator_back(shell, log):
    host = shell.host(*zoo("Plant", log=log, length=-1), *sets(simulator__lease_seconds=0.2))
    learner = shell.learner(host.handle, *ENDLESS, *ROUTE_B, *sets(ppo__batch_steps=32))
    for role in ("actor", "evaluator"):
        shell.start(role, "--learner", learner.address)
    wait_until(lambda: read_lines(log, event="step", route="B") and shell.results().saved_steps())
    learner.kill()
    trained = len(read_lines(log, event="step", route="A"))
    shell.learner("--resume", listen=learner.address)
    wait_until(lambda: len(read_lines(log, event="step", route="A")) > trained + 32)
    assert len(read_lines(log, event="built")) == 1


def test_a_shared_simulators_crash_is_survived(shell):
    env = zoo("Faulty", fault="segfault", at=105, once=shell.cwd / "happened")
    run = shell.train(*env, "--shared", *QUICK, "--steps", "600")
    assert "SIGSEGV" in shell.output
    assert {line["train_return"] for line in run.updates()} == {run["eval_return"]} == {10}


def test_a_shared_simulator_that_cannot_be_built_ends_the_run(shell):
    run = shell.train(*zoo("Faulty", fault="constructor"), "--shared", status=1)
    assert "the licence server is down" in run["error"]


def test_slow_is_not_dead_and_waiting_for_a_lease_is_not_a_timeout(shell, log):
    env = zoo("Plant", log=log, delay=1.0, length=3, build_seconds=3)
    settings = sets(ppo__batch_steps=3, timeouts__step=2.5, timeouts__reset=2, eval__episodes=1)
    run = shell.train(*env, "--shared", "--actors", "2", "--steps", "6", *settings)
    assert (run["status"], run["steps_lost"], run["eval_return"]) == ("finished", 0, 3)
    assert "failed" not in shell.output


def test_fast_envs_do_not_wait_for_one_slow_reset(shell):
    run = shell.train(
        *zoo("Straggler"), *QUICK, *NO_EVAL, "--steps", "5000", "--actors", "1", "--envs-per-actor", "4"
    )
    assert (run["status"], run["train_return"]) == ("finished", 3)


def test_the_defaults_suit_a_slow_env_and_progress_shows_before_the_first_update(shell):
    run = shell.train(*zoo("Counter", delay=0.03), "--actors", "1", "--envs-per-actor", "1", "--steps", "128")
    config = tomllib.loads(run.config.read_text())
    assert (config["ppo"]["early_batch_steps"], config["ppo"]["epochs"]) == (64, 20)
    assert config["eval"]["episodes"] == 3
    assert (run["updates"], run.evals()[-1]["episodes"]) == (2, 3)
    assert shell.output.index("collected") < shell.output.index("The env is slow")
    assert run["verdict"]["bottleneck"] == run.read_timers()["bottleneck"] == "env"


def test_an_env_that_never_ends_is_shared_by_a_lease_limit(shell, log):
    settings = sets(simulator__lease_seconds=0.3, eval__max_steps=20, eval__episodes=1)
    train = shell.start(
        "train",
        *zoo("Plant", log=log, length=-1),
        "--shared",
        "--actors",
        "2",
        *QUICK,
        *ENDLESS,
        *settings,
        "--out",
        "run",
    )
    run = shell.results()
    wait_until(lambda: len(run.evals()) > 1)
    train.wait_for("reward/step 1  running length")
    assert {line["train_return"] for line in run.updates()} == {None}
    assert {(line["eval_return"], line["capped"]) for line in run.evals()} == {(20, 1)}


def test_a_run_whose_host_stays_away_fails_and_is_saved(shell):
    host = shell.host(*zoo("Counter"))
    host.wait_for("is ready")
    train = shell.start(
        "train", host.handle, *QUICK, *NO_EVAL, *ENDLESS, *sets(timeouts__start=1), "--out", "run"
    )
    shell.results().wait_for_updates()
    host.process.terminate()
    assert "Cannot reach" in train.finish(1)
    assert shell.results().newest().checkpoint.counters.updates == shell.results()["updates"]


def test_one_actor_uses_every_instance(shell, log):
    host = shell.host(*zoo("Witness", log=log), "--instances", "3")
    wait_until(lambda: host.output.count("is ready") == 3)
    shell.train(host.handle, *QUICK, *NO_EVAL, "--steps", "500", "--actors", "1")
    assert {line["index"] for line in read_lines(log, event="seeded")} == {0, 1, 2}


def test_a_factory_may_wrap_a_handle(shell, log):
    env = zoo("wrapped_handle", handle=shell.host(*zoo("Plant", log=log)).handle)
    run = shell.train(
        *env, *QUICK, "--steps", "500", "--actors", "1", "--envs-per-actor", "3", *sets(eval__episodes=2)
    )
    assert (run["train_return"], run["eval_return"]) == (20, 20)


def write_sources(shell, handle, extra=""):
    (shell.cwd / "job.toml").write_text(
        f"""
        eval.env = "{ZOO}:Counter"
        [[sources]]
        name = "model"
        env = "{ZOO}:Counter"
        env_args = {{ length = 4 }}
        [[sources]]
        name = "rig"
        env = "{handle}"
        {extra}
        """
    )


def test_sources_feed_one_policy_and_min_share_holds_the_fast_one_back(shell):
    write_sources(shell, shell.host(*zoo("Slow", delay=0.005)).handle, "min_share = 0.25")
    run = shell.train("job.toml", *QUICK, "--steps", "1280")
    shell.train("--resume", "--steps", "1536")
    shares = [line["sources"]["rig"]["share"] for line in run.updates()]
    assert len(shares) == 6
    assert min(shares) >= 0.25
    assert [line["reward_per_step"] for line in run.updates()] == pytest.approx(
        [1 + 999 * share for share in shares]
    )
    assert {name: source["train_return"] for name, source in run["sources"].items()} == {
        "model": 4,
        "rig": 10_000,
    }
    assert sum(source["env_steps"] for source in run["sources"].values()) == run["env_steps"]


def test_actors_choose_a_source_or_are_given_the_one_that_lacks_them(shell):
    write_sources(shell, shell.host(*zoo("Slow", delay=0.005)).handle)
    learner = shell.learner("job.toml", *QUICK, *ENDLESS)
    assert "It has: model, rig" in shell.run(
        "actor", "--learner", learner.address, "--source", "rug", status=2
    )
    shell.start("actor", "--learner", learner.address, "--source", "model").wait_for("Joined")
    shell.start("actor", "--learner", learner.address)
    run = shell.results()
    wait_until(lambda: any(line["sources"]["rig"]["train_return"] for line in run.updates()[-1:]))


def test_fine_tuning_starts_from_the_policy_and_from_nothing_else(shell):
    first = shell.train(
        *zoo("Echo"), "--steps", "3000", *sets(ppo__batch_steps=512, model__hidden=[16]), out="first"
    )
    assert "does not fit" in shell.run("train", "CartPole-v1", "--init-from", "first", status=2)
    assert "cannot change" in shell.run(
        "train", "x:y", "--init-from", "first", *sets(model__hidden=[8]), status=2
    )
    tuned = shell.train(
        *zoo("Echo"),
        "--shared",
        "--init-from",
        "first",
        *QUICK,
        "--steps",
        "1",
        *sets(ppo__learning_rate=1e-9),
    )
    before, after = first.load().checkpoint, tuned.newest().checkpoint
    np.testing.assert_allclose(after.tensors["policy.1.weight"], before.tensors["policy.1.weight"], atol=1e-6)
    assert (tuned["updates"], after.tensors["adam.steps"], tuned["eval_return"]) == (1, 2, 1)


def test_in_real_time_an_episodes_first_step_is_trained_on_too(shell):
    handle = shell.host(*zoo("SlowReset", length=2, delay=0.01)).handle
    run = shell.train(handle, *NO_EVAL, "--steps", "64", *sets(realtime=True, ppo__batch_steps=32))
    assert run.newest().checkpoint.tensors["observation.mean"] == pytest.approx(0.5, abs=0.15)  # Of 0 and 1.


@pytest.mark.parametrize("absence", ["suspended", "killed"])
def test_in_real_time_acting_goes_on_without_the_learner(shell, log, absence):
    handle = shell.host(*zoo("Plant", log=log, delay=0.05, length=10_000)).handle
    learner = shell.learner(handle, *ENDLESS, *sets(realtime=True, ppo__batch_steps=16))
    actor, run = shell.start("actor", "--learner", learner.address), shell.results()
    run.wait_for_updates(2)
    wait_until(run.saved_steps)

    def steps():
        return len(read_lines(log, event="step"))

    learner.process.send_signal(signal.SIGSTOP if absence == "suspended" else signal.SIGKILL)
    enough = steps() + 100  # Five seconds, and far more than any credit.
    wait_until(lambda: steps() > enough, "the actor to go on acting")
    if absence == "suspended":
        learner.process.send_signal(signal.SIGCONT)
    else:
        shell.learner("--resume", listen=learner.address)
    wait_until(lambda: run.updates()[-1]["sources"]["default"]["surplus_steps"] > 50)

    worker = next(each for each in actor.descendants() if "worker" in module_of(each))
    missed, scores = run.updates()[-1]["sources"]["default"]["missed_deadlines"], steps()
    worker.suspend()
    wait_until(lambda: log.stat().st_mtime < time.time() - 0.6)
    worker.resume()
    wait_until(lambda: run.updates()[-1]["sources"]["default"]["missed_deadlines"] >= missed + 5)
    assert steps() > scores
    assert len(read_lines(log, event="reset")) == 1
