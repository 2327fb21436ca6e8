"""Joins fragments into one flat batch, with each env's steps in order."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from greenroom_core.base.arrays import Array
from greenroom_core.protocol import messages
from greenroom_learner.experience.fragment_rows import COLUMNS, OPTIONAL_COLUMNS
from greenroom_learner.experience.intake import Arrival

ENV_BITS = 32  # A stream's number is its actor's and then its env's.
_SMALL_BYTES = 2**14  # A part of a column that is quicker to copy twice than to place by a call of its own.


@dataclass(frozen=True, eq=False)
class Batch:
    """Row t + 1 is the step after row t, unless t is terminated or is one of `final_rows`."""

    observations: Array  # [n, ...], raw
    actions: Array  # [n] from 0 for a Discrete; otherwise [n, whole numbers and then unscaled Box values]
    log_probs: Array  # [n], under the weights that acted
    versions: Array  # [n], of those weights
    rewards: Array  # [n]
    terminated: Array  # [n]
    truncated: Array  # [n]
    final_rows: Array  # [f]: truncations, and cuts whose next step is not in this batch
    final_observations: Array  # [f, ...], which follow those rows
    episode_returns: Array  # Of the episodes that ended in these steps
    banned: Array | None = None  # The masks as bits: see `banned_choices`
    states: Array | None = None  # [n, state size]: the memory before each step

    @property
    def steps(self) -> int:
        return len(self.rewards)

    def banned_choices(self, choices: int) -> Array | None:
        """bool [n, choices]"""
        return None if self.banned is None else np.unpackbits(self.banned, axis=1, count=choices).view(bool)


class BatchMemory:
    """Memory that each batch takes over from the last. A large new array costs more to map than to fill."""

    def __init__(self) -> None:
        self._columns: dict[str, Array] = {}

    def column(self, name: str, rows: int, like: Array) -> Array:
        kept = self._columns.get(name)
        if kept is None or len(kept) < rows:
            kept = self._columns[name] = np.empty((rows + rows // 4, *like.shape[1:]), like.dtype)
        return kept[:rows]


def assemble(arrivals: Sequence[Arrival], memory: BatchMemory | None = None) -> Batch:
    """It overwrites the last batch that was made in `memory`."""
    memory = memory or BatchMemory()
    fragments = [arrival.fragment for arrival in arrivals]

    def joined(name: str) -> Array:
        return np.concatenate([getattr(fragment, name) for fragment in fragments])

    # Sort the runs, and find where each one lands.
    actor = np.repeat([arrival.actor for arrival in arrivals], [len(f.run_env) for f in fragments])
    env, start, length = joined("run_env"), joined("run_start"), joined("run_length")
    order = np.lexsort((start, env, actor))
    ends = np.cumsum(length[order])
    landing = np.empty_like(ends)
    landing[order] = ends - length[order]
    places = np.arange(ends[-1]) + np.repeat(landing - np.cumsum(length) + length, length)
    firsts = [0, *itertools.accumulate(fragment.steps for fragment in fragments)]

    columns = {}
    for name in COLUMNS + OPTIONAL_COLUMNS:
        parts = [getattr(fragment, name) for fragment in fragments]
        if not (given := [part for part in parts if part is not None]):
            continue
        column = columns[name] = memory.column(name, len(places), given[0])
        if len(given) < len(parts):  # Not every env need have masks.
            column.fill(0)
        elif column.nbytes < _SMALL_BYTES * len(parts):
            _place(column, places, np.concatenate(parts))
            continue
        for part, (first, end) in zip(parts, itertools.pairwise(firsts), strict=True):
            if part is not None:
                _place(column, places[first:end], part)

    # A cut that the next run continues is no cut. Bootstrapping there would shorten GAE's horizon.
    this, following = order[:-1], order[1:]
    continued = (actor[this] == actor[following]) & (env[this] == env[following])
    continued &= start[this] + length[this] == start[following]
    healed = np.zeros(len(places), bool)
    healed[ends[:-1][continued] - 1] = True
    healed &= ~columns["truncated"]
    final_rows = places[messages.final_rows(length, joined("terminated"), joined("truncated"))]
    kept = np.argsort(final_rows)
    kept = kept[~healed[final_rows[kept]]]
    return Batch(
        **columns,
        final_rows=final_rows[kept],
        final_observations=joined("final_observations")[kept],
        episode_returns=joined("episode_returns"),
    )


def _place(column: Array, rows: Array, values: Array) -> None:
    """NumPy moves a short row several times faster as one item than as an array."""
    if column.ndim > 1 and column.size and values.dtype == column.dtype and values.flags.c_contiguous:
        item = np.dtype((np.void, column.strides[0]))
        column, values = column.reshape(-1).view(item), values.reshape(-1).view(item)
    column[rows] = values


def streams_of(arrivals: Sequence[Arrival]) -> Array:
    """For each row of their batch, a number that stands for its actor and env."""
    streams = np.concatenate([(each.actor << ENV_BITS) + each.fragment.run_env for each in arrivals])
    return np.sort(streams.repeat(np.concatenate([each.fragment.run_length for each in arrivals])))
