"""Deals a batch's rows into minibatches: one by one, or in whole sequences for a policy with memory."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from greenroom_core.arrays import Array
from greenroom_learner.ppo.loss import Grid


class Deal(NamedTuple):
    rows: Tensor
    firsts: Tensor | None = None  # The first row of each sequence.
    grid: Grid | None = None


def sequence_starts(terminated: Array, final_rows: Array, longest: int) -> Array:
    """A sequence stays within one episode of one env, and within `longest` steps."""
    ends = terminated.copy()
    ends[final_rows] = True
    rows = np.arange(len(ends))
    episode_starts = np.maximum.accumulate(np.where(np.roll(ends, 1), rows, 0))
    return np.flatnonzero((rows - episode_starts) % longest == 0)


def rows(
    steps: int, minibatches: int, epochs: int, rng: np.random.Generator, device: torch.device
) -> list[list[Deal]]:
    """By epoch. Every index goes to the device at once."""
    orders = torch.from_numpy(np.array([rng.permutation(steps) for _ in range(epochs)])).to(device)
    return [[Deal(part) for part in order.tensor_split(minibatches)] for order in orders]


def sequences(
    starts: Array, steps: int, minibatches: int, epochs: int, rng: np.random.Generator, device: torch.device
) -> list[list[Deal]]:
    """Likewise. Minibatches are as equal as whole sequences allow."""
    lengths = np.diff(starts, append=steps)
    plans = [list(_plan(starts, lengths, minibatches, rng)) for _ in range(epochs)]
    indices = [array for epoch in plans for *arrays, _ in epoch for array in arrays]
    moved = iter(
        torch.split(torch.from_numpy(np.concatenate(indices)).to(device), [len(each) for each in indices])
    )
    return [
        [Deal(next(moved), next(moved), Grid(next(moved), longest)) for *_, longest in epoch]
        for epoch in plans
    ]


def _plan(
    starts: Array, lengths: Array, minibatches: int, rng: np.random.Generator
) -> Iterator[tuple[Array, Array, Array, int]]:
    order = rng.permutation(len(starts))
    before = np.cumsum(lengths[order]) - lengths[order]
    for chosen in np.split(order, np.flatnonzero(np.diff(before * minibatches // lengths.sum())) + 1):
        sizes = lengths[chosen]
        column = np.repeat(np.arange(len(chosen)), sizes)
        time = np.arange(len(column)) - (np.cumsum(sizes) - sizes)[column]
        yield starts[chosen][column] + time, starts[chosen], time * len(chosen) + column, int(sizes.max())
