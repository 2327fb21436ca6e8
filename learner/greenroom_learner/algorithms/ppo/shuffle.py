"""Splits a batch's rows into minibatches: one by one, or in whole sequences for a policy with memory."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from greenroom_core.base.arrays import Array


class Sequences(NamedTuple):
    firsts: Array  # The first row of each.
    places: Array  # Where each row lies when they stand side by side, padded to [longest, sequences].
    longest: int


class Minibatch(NamedTuple):
    rows: Array
    sequences: Sequences | None = None


def sequence_starts(terminated: Array, final_rows: Array, longest: int) -> Array:
    """A sequence stays within one episode of one env, and within `longest` steps."""
    ends = terminated.copy()
    ends[final_rows] = True
    rows = np.arange(len(ends))
    episode_starts = np.maximum.accumulate(np.where(np.roll(ends, 1), rows, 0))
    return np.flatnonzero((rows - episode_starts) % longest == 0)


def rows(steps: int, count: int, epochs: int, rng: np.random.Generator) -> list[list[Minibatch]]:
    """Each epoch shuffles the last one's order by the same permutation, since drawing one costs far more."""
    orders = [rng.permutation(steps)]
    while len(orders) < epochs:
        orders.append(orders[-1].take(orders[0]))
    return [[Minibatch(part) for part in np.array_split(order, count)] for order in orders]


def sequences(starts: Array, steps: int, count: int, rng: np.random.Generator) -> list[Minibatch]:
    """One epoch. Minibatches are as equal as whole sequences allow."""
    order = rng.permutation(len(starts))
    lengths = np.diff(starts, append=steps)[order]
    cuts = np.flatnonzero(np.diff((np.cumsum(lengths) - lengths) * count // steps)) + 1
    return list(map(_side_by_side, np.split(starts[order], cuts), np.split(lengths, cuts)))


def _side_by_side(firsts: Array, lengths: Array) -> Minibatch:
    column = np.repeat(np.arange(len(firsts)), lengths)
    time = np.arange(len(column)) - (np.cumsum(lengths) - lengths)[column]
    places = time * len(firsts) + column
    return Minibatch(firsts[column] + time, Sequences(firsts, places, int(lengths.max())))


def parts(minibatch: Minibatch, count: int) -> Iterator[Minibatch]:
    """Up to `count` parts that make this one up, none of them empty."""
    if minibatch.sequences is None:
        yield from map(Minibatch, np.array_split(minibatch.rows, min(count, len(minibatch.rows))))
        return
    firsts = minibatch.sequences.firsts
    lengths, count = np.bincount(minibatch.sequences.places % len(firsts)), min(count, len(firsts))
    yield from map(_side_by_side, np.array_split(firsts, count), np.array_split(lengths, count))
