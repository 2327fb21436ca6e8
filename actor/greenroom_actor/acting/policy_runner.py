"""A policy at work in a pool: it heeds each env's mask, and keeps each env's memory."""

from typing import NamedTuple

import numpy as np

from greenroom_actor.pools.pool import Outcome, Pool, with_room
from greenroom_core.base.arrays import Array
from greenroom_core.network.policy import ActingPolicy

_NOTHING: Array = np.zeros((0, 0), np.float32)
_MOST_SIZES = 64


class Choices(NamedTuple):
    """What the policy did, with a row for each of `envs`. The last two may have no columns."""

    envs: Array
    seen: Array
    actions: Array
    log_probs: Array
    versions: Array
    banned: Array  # As bits.
    states: Array  # Before the step.


class PolicyRunner:
    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        self._states = _NOTHING
        self._version, self._by_rows = -1, dict[int, tuple[Array, Array, Array]]()

    def choose(self, policy: ActingPolicy, envs: Array, rng: np.random.Generator | None) -> Choices:
        """Without `rng`, the likeliest actions."""
        pool, rows = self._pool, len(envs)
        seen = pool.observations.take(envs, 0)
        banned, (versions, no_bans, states) = pool.banned(envs, seen), self._constants(rows, policy.version)
        if policy.state_size:
            if self._states.shape[1] != policy.state_size:
                self._states = np.zeros((0, policy.state_size), np.float32)
            self._states = with_room(self._states, pool.size)
            states = self._states[envs]
        actions, log_probs, after = policy.decide(seen, rng, banned, states)
        if after is not None and policy.state_size:
            self._states[envs] = np.where(np.isfinite(after), after, 0)  # Or a NaN in an image would stay.
        return Choices(
            envs,
            seen,
            actions,
            np.zeros(rows) if log_probs is None else log_probs,
            versions,
            no_bans if banned is None else np.packbits(banned, axis=1),
            states,
        )

    def _constants(self, rows: int, version: int) -> tuple[Array, Array, Array]:
        """The versions, and the columns of no masks and of no memory. Nobody writes to them."""
        if version != self._version or len(self._by_rows) > _MOST_SIZES:
            self._version, self._by_rows = version, {}
        if rows not in self._by_rows:
            nothing = np.empty((rows, 0), np.uint8), np.empty((rows, 0), np.float32)
            self._by_rows[rows] = np.full(rows, version, np.int64), *nothing
        return self._by_rows[rows]

    def saw(self, outcome: Outcome) -> None:
        if self._states.size:
            self._states = with_room(self._states, self._pool.size)
            self._states[outcome.episodes_over()] = 0
