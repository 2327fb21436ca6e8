"""What a real learner trains on, seen from inside it."""

import dataclasses
import signal

import numpy as np
import pytest

import greenroom
from greenroom_core.protocol.messages import VERSIONS_PER_UPDATE
from greenroom_core.runs import checkpoint
from support.processes import (
    AWKWARD,
    ENDLESS,
    NO_EVAL,
    ONE_ENV,
    QUICK,
    free_port,
    read_lines,
    sets,
    wait_until,
    zoo,
)
from support.spy import Spy, transitions


def test_observations_are_cast_pixels_stay_bytes_and_the_unclipped_action_is_scored(shell):
    # With one gradient step an update and no lag, the learner scores with the very weights that acted.
    settings = sets(ppo__batch_steps=256, ppo__epochs=1, ppo__max_lag=0, model__images="flat")
    spy = Spy(shell)
    spy.start("train", f"{AWKWARD}:Untidy", "--steps", 256, *ONE_ENV, *NO_EVAL, *settings).finish()
    (batch,), (update,) = spy.batches(), shell.results().updates()
    row = batch["observations"][0].tobytes()
    assert len(row) == 4 + 64 + 4
    assert all(
        part in row for part in (np.float32(0.1).tobytes(), bytes([200] * 64), np.float32(0.3).tobytes())
    )
    outside = np.abs(batch["actions"][:, 0]) > 1
    assert set(batch["rewards"][outside]) == {0, 1}  # The env got the bounds.
    assert update["kl"] == pytest.approx(0, abs=1e-3)


def test_bad_numbers_reach_neither_a_batch_nor_the_statistics_nor_a_score(shell):
    env = (f"{AWKWARD}:Glitchy", *sets(eval__episodes=1, eval__every_steps=256))
    glitches = "env_args.glitches={5 = '0.5 inf', 605 = 'nan 1', 1205 = '0.5 1e30'}"
    scoring = "eval.env_args.glitches={5 = '0.5 1e30', 15 = '0.5 1e30'}"
    spy, run = Spy(shell), shell.results()
    train = spy.start(
        "train", *env, "--set", glitches, "--set", scoring, *QUICK, *ONE_ENV, *ENDLESS, "--target-return", 11
    )
    wait_until(lambda: run.summary.exists() or (len(run.updates()) > 6 and len(run.evals()) > 1))
    train.process.terminate()
    output = train.finish(143)

    assert "actor-0: The env's reward is inf in step 4 of an episode" in output
    assert run["steps_lost"] == 4
    for batch in spy.batches():
        assert set(batch["rewards"]) == {1}
        assert {*batch["observations"].flat, *batch["final_observations"].flat} == {0.5}
    assert {line["train_return"] for line in run.updates()} == {10}
    tensors = run.newest().checkpoint.tensors
    assert all(np.isfinite(tensor).all() for tensor in tensors.values())
    assert tensors["observation.mean"] == pytest.approx(0.5)
    assert tensors["value.mean"] < 10
    assert "An evaluation's return is nan, so it does not count" in output
    assert run["best_eval_return"] == 10


def test_a_crash_is_no_termination(shell):
    env, spy = zoo("Faulty", fault="segfault", at=99, once=shell.cwd / "happened"), Spy(shell)
    small = sets(ppo__batch_steps=16, ppo__max_lag=0)  # The broken episode's first steps end a batch.
    train = spy.start("train", *env, *ONE_ENV, *NO_EVAL, "--steps", 160, *small)
    assert "SIGSEGV" in train.finish()
    batches = spy.batches()
    seen, ended = (
        np.concatenate([b[name].ravel() for b in batches]) for name in ("observations", "terminated")
    )
    assert ended.tolist() == (seen == 9).tolist()
    assert ((np.diff(seen) != 1) & ~ended[:-1]).sum() == 1  # That episode.
    before, after = transitions(batches)
    assert (after == before + 1).all()


def test_no_transition_spans_a_handover_and_no_scored_episode_is_trained_on(shell):
    log, spy, run = shell.cwd / "plant.jsonl", Spy(shell), shell.results()
    settings = sets(
        simulator__lease_seconds=0.05, eval__max_steps=5, eval__episodes=1, eval__reset_options__route="B"
    )
    env = zoo("Plant", log=log, length=-1)
    train = spy.start(
        "train", *env, "--shared", "--actors", 2, *ENDLESS, *sets(ppo__batch_steps=32), *settings
    )
    wait_until(run.evals)
    run.wait_for_updates(4)
    train.process.terminate()
    train.finish(143)

    before, after = transitions(spy.batches())  # An observation is its episode and its step.
    assert (after - before == [0, 1]).all()
    assert len(np.unique(before, axis=0)) == len(before)
    trained, scored = (
        set(before[:, 0]),
        {line["episode"] for line in read_lines(log, event="step", route="B")},
    )
    assert min(trained) < min(scored) < max(trained)
    assert not trained & scored


def test_a_run_that_is_killed_halfway_ends_at_its_budget_and_loads_without_its_gpu_or_redis(
    shell, redis_server
):
    address, budget = f"127.0.0.1:{free_port()}", 12 * 256
    place = ("--listen", address, "--redis", redis_server.url, *sets(checkpoint__every_seconds=3600))
    first, second, run = Spy(shell, "first"), Spy(shell, "second"), shell.results()
    first.gate(7).touch()
    learner = first.start(
        "learner", *zoo("Counter"), *QUICK, "--steps", budget, "--envs-per-actor", 1, *place
    )
    actor = shell.start("actor", "--learner", address)
    wait_until(lambda: first.reached(7) and len(run.updates()) == 6 and run.saved_steps())
    learner.process.kill()
    learner.finish(-signal.SIGKILL)
    saved = run.updates()[0]["env_steps"]
    assert run.saved_steps() == [saved]
    second.start("learner", "--resume", *place).finish()

    assert "restarting" not in actor.finish()
    assert first.batches()[5]["versions"].min() > 3 * VERSIONS_PER_UPDATE
    assert set(second.batches()[0]["versions"]) == {VERSIONS_PER_UPDATE}
    steps = [0, *(line["env_steps"] for line in run.updates())]
    assert (run["status"], run["env_steps"], run["updates"]) == ("finished", steps[-1], 12)
    assert steps[-2] < budget <= steps[-1]
    rates = [line["learning_rate"] for line in run.updates()]
    assert rates == pytest.approx([1e-3 * (1 - before / budget) for before in steps[:-1]])
    tensors = run.newest().checkpoint.tensors
    assert (tensors["adam.steps"], tensors["observation.count"]) == (2 * 12, steps[-1])

    redis_server.command.kill()
    earlier = run.load(run.saved_steps()[-2])  # The one to fall back on.
    on_gpu = earlier.checkpoint.settings.replace('device = "auto"', 'device = "cuda:7"')
    assert "cuda:7" in on_gpu
    run.config.write_text(on_gpu)
    checkpoint.write(earlier.path, dataclasses.replace(earlier.checkpoint, settings=on_gpu))
    run.step_file(steps[-1]).write_bytes(run.step_file(steps[-1]).read_bytes()[:-100])
    assert shell.score("run", "--checkpoint", "last")["mean_return"] == 3
    assert "is damaged" in shell.output
    last, expected = greenroom.load_policy(run.path, "last"), greenroom.load_policy(earlier.path)
    assert last.value([0]) == expected.value([0])
