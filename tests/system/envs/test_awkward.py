"""Awkward envs, and machines with little room."""

import os
import sys
import time

import numpy as np
import pytest

from greenroom_core.base.machine import usable_cores
from greenroom_core.supervision.supervisor import Supervisor
from support.processes import (
    AWKWARD,
    NO_EVAL,
    ONE_ENV,
    QUICK,
    REPEATABLE,
    read_lines,
    sets,
    wait_until,
    zoo,
)


@pytest.mark.parametrize(("kind", "most"), [("tuple", 2), ("grid", 4)])
def test_a_tuple_and_a_grid_of_actions_are_learned(shell, kind, most):
    settings = sets(env_args__kind=kind, ppo__batch_steps=512, ppo__learning_rate=0.01, eval__episodes=1)
    run = shell.train(f"{AWKWARD}:Lock", "--steps", 4000, *settings, *REPEATABLE)
    assert run["eval_return"] == most


def test_an_empty_mask_from_a_shared_simulator_is_named_and_the_run_goes_on(shell):
    env = (f"{AWKWARD}:Cornered", "--shared", *sets(env_args__empty_at=4))
    run = shell.train(*env, "--actors", 1, *NO_EVAL, "--steps", 32, *sets(ppo__batch_steps=32))
    assert "action mask is empty" in shell.output
    assert "illegal" not in shell.output
    assert run["status"] == "finished"


def test_the_seed_decides_the_streams_and_an_exclusive_env_is_built_once(shell):
    draws = []
    for seed in (1, 2):
        log = shell.cwd / f"plant-{seed}.jsonl"
        env = zoo("Plant", log=log, delay=0, length=2)
        shell.train(*env, *ONE_ENV, *NO_EVAL, *QUICK, "--steps", 1, "--seed", seed, out=f"run-{seed}")
        assert len(read_lines(log, event="built")) == 1
        draws.append({line["draw"] for line in read_lines(log, event="reset")})
    assert len(draws[0] | draws[1]) == len(draws[0]) + len(draws[1]) >= 256


def test_any_call_that_blocks_is_named_with_its_stack_even_on_a_thread(shell):
    settings = sets(
        env_args__marks=shell.cwd,
        stepping="independent",
        timeouts__start=2,
        timeouts__reset=1,
        timeouts__step=1,
    )
    run = shell.train(f"{AWKWARD}:Sticky", *ONE_ENV, *NO_EVAL, *QUICK, "--steps", 1, *settings)
    assert run["status"] == "finished"
    for call, frame in (("constructor", "__init__"), ("reset()", "reset"), ("step()", "step")):
        assert f"The env's {call} did not return" in shell.output
        assert any(
            "awkward.py" in line and line.endswith(f" in {frame}") for line in shell.output.splitlines()
        )


def test_each_restart_waits_twice_as_long_as_the_last():
    deaths = []
    supervisor = Supervisor(lambda death: deaths.append((time.monotonic(), death)), hurried=lambda: False)
    supervisor.start("child", "a_module_that_is_absent", {})
    wait_until(lambda: not supervisor.running)
    supervisor.close()
    assert [death.lasting for _, death in deaths] == [False] * 4 + [True]
    assert (np.diff([at for at, _ in deaths]) >= [0.1, 0.2, 0.4, 0.8]).all()


def test_the_learner_takes_only_the_cores_of_its_affinity(shell):
    def threads(cores):
        code = f"import os; os.sched_setaffinity(0, {cores}); import greenroom.__main__"
        wide = (*QUICK, *sets(model__hidden=[256, 256]), "--steps", 1, "--out", f"run-{len(cores)}")
        train = shell.program(sys.executable, "-c", code, "train", *zoo("Counter"), *NO_EVAL, *wide)
        train.finish()
        return int(train.wait_for(r"the CPU with (?:up to )?(\d+) thread")[1])

    allowed = sorted(os.sched_getaffinity(0))
    assert threads(allowed[:1]) == 1
    assert threads(allowed[:2]) == min(2, usable_cores())
