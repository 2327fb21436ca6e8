"""A batched env whose tensors are on the device: examples/drones.py."""

import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import torch

from gpu_checks.checkout import ROOT
from gpu_checks.part import Checks, Finding
from gpu_checks.report import FAILED, HELD, NOT_APPLICABLE
from greenroom_core.envs.batched_env import FINAL, BatchedEnv
from harness import read_lines, sets

_DRONES = ROOT / "examples" / "drones.py"
_UPDATES, _STEPS_OF_AN_UPDATE = 25, 24
_LEAST_REWARD = 0.25  # For each step. Random actions earn under 0.13, and 25 updates reach about 0.45.


def checks(*, device: str, quick: bool) -> Checks:
    return {
        "A batched env's tensors reach the host unchanged": lambda: _cross(device),
        "PPO trains on a batched env, both on the device": lambda: _train(device, 512 if quick else 4096),
    }


def _held(device: str, found: str) -> Finding:
    return (NOT_APPLICABLE, f"All ran on the CPU. {found}") if device == "cpu" else (HELD, found)


def _cross(device: str, envs: int = 64, steps: int = 30) -> Finding:
    """One instance is stepped through Greenroom, and another with the same seed directly."""
    drones, rng, timeouts = runpy.run_path(str(_DRONES))["Drones"], np.random.default_rng(0), 0
    inner, direct = drones(envs, device), drones(envs, device)
    inner.max_episode_length = direct.max_episode_length = 12
    wrapped = BatchedEnv(inner)
    _assert_same(wrapped.reset(seed=1)[0], direct.reset(seed=1)[0], device)
    wrapped.stagger()
    direct.episode_length_buf.copy_(inner.episode_length_buf)
    for _ in range(steps):
        actions = rng.normal(size=(envs, 2)).astype(np.float32)
        *found, info = wrapped.step(actions)
        *expected, extras = direct.step(torch.from_numpy(actions).to(device))
        _assert_same(dict(enumerate(found)), dict(enumerate(expected)), device)
        if found[3].any():
            _assert_same(info[FINAL], extras[FINAL], device)
            assert info["log"] == {name: each.item() for name, each in extras["log"].items()}, (
                "the logs differ"
            )
            timeouts += found[3].sum()
    assert timeouts, "no episode timed out"
    return _held(device, f"{steps} steps of {envs} drones are the same, with {timeouts} time-outs.")


def _assert_same(found: object, expected: object, device: str) -> None:
    if isinstance(expected, dict):
        for name, each in expected.items():
            _assert_same(found[name], each, device)
        return
    assert expected.device.type == device, f"the env's tensors are on {expected.device}"
    assert isinstance(found, np.ndarray), f"a {type(found).__name__} reached the host"
    assert np.array_equal(found, expected.cpu().numpy()), "a value changed on its way to the host"


def _train(device: str, envs: int) -> Finding:
    command = [sys.executable, "-m", "greenroom", "train", f"{_DRONES}:Drones", "--out", "drones"]
    command += sets(f"device={device}", f"env_args.device={device}", f"env_args.num_envs={envs}")
    command += sets(f"steps={_UPDATES * _STEPS_OF_AN_UPDATE * envs}", "seed=1", "eval.episodes=64")
    command += sets("ppo.max_lag=0")  # So the machine's load does not change what it learns.
    lines = []
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as run:
        for line in run.stdout:
            print(line, end="")
            lines.append(line.strip())
    if run.returncode:
        return FAILED, f"The run ended with status {run.returncode}: {lines[-1]}"
    for line in lines:
        assert "Going on without" not in line and "restarting" not in line, line
    where = "the CPU" if device == "cpu" else device
    assert any(line.startswith(f"Training on {where} ") for line in lines), f"it did not train on {where}"
    metrics = read_lines(Path("drones/metrics.jsonl"))
    assert any(line["kind"] == "eval" for line in metrics), "the evaluator gave no score"
    first, *_, last = (line["reward_per_step"] for line in metrics if line["kind"] == "update")
    found = f"With {envs:,} drones, the reward for each step went from {first:.2f} to {last:.2f}"
    if last < _LEAST_REWARD:
        return FAILED, f"{found}, and it should pass {_LEAST_REWARD}."
    return _held(device, f"{found}.")
