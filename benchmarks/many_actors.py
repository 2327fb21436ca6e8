"""A real `greenroom learner` that trains on the steps of many light senders, and answers `status`."""

import contextlib
import json
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import mean
from typing import Any

import psutil

from greenroom_core.base.address import Address
from greenroom_core.wire.client import inquire
from greenroom_core.wire.services import LEARNER
from harness import ENVIRONMENT, GREENROOM, HERE, read_lines, sets

_PATIENCE = 90.0  # Seconds for joining and for the first updates.
_WARM_UP_UPDATES = 2


@dataclass(frozen=True)
class Served:
    share: float  # Of the senders' ideal rate, that was trained on.
    join_seconds: float  # From the start of their process until status.json lists them all.
    answer_seconds: list[float]  # From connecting until the status is there, as `status --watch` asks.
    status_seconds: list[float]  # Of each `greenroom status`, from its start to its exit.
    policy_lag: float
    learner_cores: float
    sender_cores: float
    learner_bytes: int


@contextlib.contextmanager
def _running(*command: object) -> Iterator[subprocess.Popen[bytes]]:
    with subprocess.Popen(list(map(str, command)), env=ENVIRONMENT, stdout=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.kill()


def _time_answer(address: str) -> float:
    started = time.monotonic()
    inquire(LEARNER, Address.parse(address), "")
    return time.monotonic() - started


def _time_status(address: str, actors: int) -> float:
    started = time.monotonic()
    shown = subprocess.run([*GREENROOM, "status", address], env=ENVIRONMENT, capture_output=True, text=True)
    seconds = time.monotonic() - started
    if (listed := shown.stdout.count("sender-")) != actors:
        sys.exit(f"The status lists {listed} of {actors} actors.\n{shown.stderr}")
    return seconds


def measure(actors: int, envs: int, step_seconds: float, settings: Sequence[str], seconds: float) -> Served:
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    deadline = time.monotonic() + _PATIENCE + seconds
    with contextlib.ExitStack() as stack:
        out = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        given = sets("steps=1e9", "eval.actors=0", f"envs_per_actor={envs}", *settings)
        learner = stack.enter_context(
            _running(*GREENROOM, "learner", "made-up:steps", "--listen", address, "--out", out, *given)
        )
        processes = [learner]

        def updates() -> list[dict[str, Any]]:
            time.sleep(0.2)
            if any(each.poll() is not None for each in processes) or time.monotonic() > deadline:
                sys.exit("The learner or the senders have failed, or do not get on.")
            return read_lines(out / "metrics.jsonl")

        def cpu_seconds() -> list[float]:
            return [sum(psutil.Process(each.pid).cpu_times()[:2]) for each in processes]

        while not (out / "status.json").exists():
            updates()
        started = time.monotonic()
        arguments = (address, actors, envs, step_seconds, deadline - started)
        processes.append(stack.enter_context(_running(sys.executable, HERE / "senders.py", *arguments)))
        while len(json.loads((out / "status.json").read_text())["actors"]) < actors:
            updates()
        join_seconds, first = time.monotonic() - started, len(updates()) + _WARM_UP_UPDATES
        while len(updates()) <= first:
            pass

        started, before = time.monotonic(), cpu_seconds()
        answer_seconds, status_seconds = list[float](), list[float]()
        while (seen := updates()[first:])[-1]["seconds"] - seen[0]["seconds"] < seconds:
            if time.monotonic() - started > 2 * len(status_seconds):
                status_seconds.append(_time_status(address, actors))
                answer_seconds.append(_time_answer(address))
        cores = [
            (now - then) / (time.monotonic() - started)
            for now, then in zip(cpu_seconds(), before, strict=True)
        ]
        steps, elapsed = (seen[-1][key] - seen[0][key] for key in ("env_steps", "seconds"))
        share = steps / elapsed / (actors * envs / step_seconds)
        lag = mean(each["policy_lag"] for each in seen[1:])
        memory = psutil.Process(learner.pid).memory_info().rss
        return Served(share, join_seconds, answer_seconds, status_seconds, lag, *cores, memory)
