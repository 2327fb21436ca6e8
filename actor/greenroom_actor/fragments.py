"""Gathers steps into fragments."""

import numpy as np

from greenroom_actor.pools import Outcome, Pool
from greenroom_core.arrays import Array
from greenroom_core.messages import Fragment


class FragmentBuilder:
    """It keeps the arrays that it is given, so they must not be reused."""

    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        # Episodes outlast fragments, and streams too.
        self._returns = np.zeros(pool.size)
        self._lengths = np.zeros(pool.size, np.int64)
        self.open_stream()

    def open_stream(self) -> None:
        self._sent = np.zeros(self._pool.size, np.int64)
        self._clear()

    def _clear(self) -> None:
        self.steps = 0
        self.bytes = 0
        self.seconds = 0.0
        self._rows: list[tuple[Array, ...]] = []
        self._finals: dict[int, Array] = {}  # By row, in order of arrival.
        self._episodes: list[tuple[float, int]] = []

    def add(self, seen: Array, actions: Array, log_probs: Array, versions: Array, outcome: Outcome) -> None:
        envs = outcome.envs
        self._rows.append(
            (envs, seen, actions, log_probs, versions, outcome.rewards, outcome.terminated, outcome.truncated)
        )
        self._returns[envs] += outcome.rewards
        self._lengths[envs] += 1
        for row in (outcome.terminated | outcome.truncated).nonzero()[0].tolist():
            env = envs[row]
            if outcome.truncated[row]:
                self._finals[self.steps + row] = outcome.final_observations[env]
            self._episodes.append((self._returns[env], self._lengths[env]))
            self._returns[env] = self._lengths[env] = 0
        self.steps += len(envs)
        self.bytes += seen.nbytes

    def take(self) -> Fragment:
        columns = [np.concatenate(parts) for parts in zip(*self._rows, strict=True)]
        order = np.argsort(columns[0], kind="stable")
        envs, seen, actions, log_probs, versions, rewards, terminated, truncated = (c[order] for c in columns)
        run_env, run_length = np.unique(envs, return_counts=True)

        last_rows = np.cumsum(run_length) - 1
        cuts = last_rows[~(terminated | truncated)[last_rows]]
        truncations = truncated.nonzero()[0]
        finals = np.empty((len(cuts) + len(truncations), *seen.shape[1:]), seen.dtype)
        places = np.sort(np.concatenate([cuts, truncations]))
        finals[np.searchsorted(places, cuts)] = self._pool.observations[envs[cuts]]
        for place, row in zip(np.searchsorted(places, truncations), order[truncations], strict=True):
            finals[place] = self._finals[row]

        episodes = np.array(self._episodes).reshape(-1, 2)
        with np.errstate(over="ignore"):  # The learner names a reward that has become infinite.
            rewards = rewards.astype(np.float32)
        fragment = Fragment(
            run_env=run_env.astype(np.int64),
            run_start=self._sent[run_env],
            run_length=run_length.astype(np.int64),
            observations=seen,
            actions=actions,
            log_probs=log_probs.astype(np.float32),
            versions=versions,
            rewards=rewards,
            terminated=terminated,
            truncated=truncated,
            final_observations=finals,
            episode_returns=episodes[:, 0],
            episode_lengths=episodes[:, 1].astype(np.int64),
            seconds=self.seconds,
        )
        self._sent[run_env] += run_length
        self._clear()
        return fragment
