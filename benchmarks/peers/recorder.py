"""A peer's account of each update, as lines that compare.py follows."""

import json
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch

from peers.job import Job
from peers.tasks import CartPoles

EPISODES = 20
EVALUATE_EVERY_STEPS = 512  # Stable-Baselines3's best among intervals from 256 to 4,096.

Greedy = Callable[[torch.Tensor], torch.Tensor]


class Recorder:
    def __init__(self, job: Job) -> None:
        self._job, self._target = job, job.target
        self._evaluated_at, self._evaluating = 0, 0.0

    def updated(
        self, steps: int, optimiser: torch.optim.Optimizer, train_return: float | None, greedy: Greedy
    ) -> None:
        """The counts are the optimiser's own, so they show what was done and not what was asked for."""
        self._write(
            kind="update",
            env_steps=steps,
            train_return=train_return,
            evaluating=self._evaluating,
            gradient_steps=max(int(state["step"]) for state in optimiser.state.values()),
            parameters=sum(parameter.numel() for parameter in optimiser.state),
        )
        if self._target is not None and steps - self._evaluated_at >= EVALUATE_EVERY_STEPS:
            began = time.monotonic()
            score = _score(greedy, self._job.seed + 1000)
            self._write(kind="eval", env_steps=steps, eval_return=score)
            self._evaluated_at = steps
            self._evaluating += time.monotonic() - began
            if score >= self._target:
                self._target = None

    def _write(self, **line: object) -> None:
        with Path(self._job.folder, "metrics.jsonl").open("a") as file:
            file.write(json.dumps(line | {"monotonic": time.monotonic()}) + "\n")


@torch.no_grad()
def _score(greedy: Greedy, seed: int) -> float:
    """Plays the episodes side by side, which is quicker than any peer's own evaluation."""
    task = CartPoles(EPISODES, seed)
    seen, playing, total = task.reset(), np.ones(EPISODES, bool), 0.0
    while playing.any():
        seen, rewards, terminated, truncated, _ = task.step(greedy(torch.from_numpy(seen)).numpy())
        total += float(rewards[playing].sum())
        playing &= ~(terminated | truncated)
    return total / EPISODES
