"""Gathers steps into fragments."""

from collections import deque

import numpy as np

from greenroom_actor.acting.bad_numbers import BadNumbers
from greenroom_actor.acting.episode_stages import EpisodeStages
from greenroom_actor.acting.policy_runner import Choices
from greenroom_actor.pools.pool import Outcome, Pool, with_room
from greenroom_core.base.arrays import Array, joined, widened
from greenroom_core.protocol.messages import Fragment, Shaping


class FragmentBuilder:
    """It keeps the arrays that it is given, so they must not be reused."""

    def __init__(self, pool: Pool, shaping: Shaping | None = None) -> None:
        self._pool, self._shaping = pool, shaping or Shaping()
        self._lives, self.bad_numbers = np.zeros(pool.size), BadNumbers(pool.spaces.observation)
        # Episodes outlast fragments, and streams too.
        self._returns = np.zeros(pool.size)
        self._lengths = np.zeros(pool.size, np.int64)
        self._episodes: deque[tuple[float, int, int]] = deque(maxlen=100_000)  # Return, length and stage.
        self._stages = EpisodeStages(pool)
        self._pending: list[Array] = []  # By env: the choices for steps that are in progress.
        self._surplus = self.missed_deadlines = 0
        self.open_stream()

    def open_stream(self) -> None:
        self._next_step = np.zeros(len(self._returns), np.int64)
        # Steps in progress that began as surplus, or under the last stream's versions.
        self._stale = np.ones(len(self._returns), bool)
        self._clear()

    def _clear(self) -> None:
        self.steps = 0
        self.bytes = 0
        self.seconds = 0.0
        self._rows: list[tuple[Array, ...]] = []
        self._row_stages: list[Array] = []  # With a curriculum.
        self._finals: dict[int, Array] = {}  # By row, in order of arrival. These rows are truncated.

    def add(self, choices: Choices | None, outcome: Outcome, *, record: bool = True) -> int:
        """Returns the rows that it added. Without `record` the steps are surplus, and it must be empty."""
        envs = outcome.envs
        self._fit_pool()
        if choices and choices.envs is envs:
            columns, kept = list(choices[1:]), None if record else np.zeros(len(envs), bool)
            self._surplus += 0 if record else len(envs)
        else:
            columns, kept = self._match(choices, envs, record), record & ~self._stale[envs]
        row = (envs, *columns, *self._for_learning(outcome))
        if kept is not None and not kept.all():
            row = tuple(column[kept] for column in row)
            self._next_step[envs[~kept]] += 1
        if added := len(row[0]):
            if outcome.final_observations and len(places := row[-1].nonzero()[0]):
                finals = map(outcome.final_observations.__getitem__, row[0][places].tolist())
                self._finals.update(zip((self.steps + places).tolist(), finals, strict=True))
            self._rows.append(row)
            if self._pool.options.stage:
                self._row_stages.append(self._stages.of(row[0]))
            self.steps += added
            self.bytes += row[1].nbytes + row[6].nbytes

        if choices:
            self.bad_numbers.acting_on(choices.envs, choices.seen)
        rewards = self.bad_numbers.stepped(outcome, self._lengths)
        if choices and choices.envs is envs and len(envs) == len(self._returns):  # All, and so in order.
            self._returns += rewards
            self._lengths += 1
        else:
            self._returns[envs] += rewards
            self._lengths[envs] += 1
        over = outcome.terminated | outcome.truncated if outcome.final_observations else outcome.terminated
        if len(places := over.nonzero()[0]):
            self._end_episodes(envs[places], None if outcome.shortened is None else outcome.shortened[places])
        for env, last_seen in outcome.broken.items():
            self._cut_off(env, last_seen)
        return added

    def _end_episodes(self, envs: Array, shortened: Array | None) -> None:
        whole = envs if shortened is None else envs[~shortened]
        lengths, stages = self._lengths[whole], [0] * len(whole)
        if self._pool.options.stage:
            self._stages.ended(lengths)
            stages = self._stages.of(whole).tolist()
        self._episodes.extend(zip(self._returns[whole].tolist(), lengths.tolist(), stages, strict=True))
        self._returns[envs] = self._lengths[envs] = 0

    def cut_off(self, outcome: Outcome) -> None:
        """For one that has no steps."""
        self.bad_numbers.stepped(outcome, self._lengths)
        for env, last_seen in outcome.broken.items():
            self._cut_off(env, last_seen)

    def _fit_pool(self) -> None:
        if self._pool.size > len(self._returns):
            by_env = (self._returns, self._lengths, self._next_step, self._stale, self._lives)
            self._returns, self._lengths, self._next_step, self._stale, self._lives = (
                with_room(a, self._pool.size) for a in by_env
            )

    def overdue(self) -> list[int]:
        """The envs whose episodes must be cut off, if they are ever to reach the present stage."""
        return self._stages.overdue(self._lengths) if self._pool.options.stage else []

    def before_step(self, envs: Array) -> None:
        if self._pool.options.stage:
            self._stages.before_step(envs)
        if self._shaping.episodic_life:
            self._fit_pool()
            self._lives[envs] = self._pool.lives[envs]

    def _for_learning(self, outcome: Outcome) -> tuple[Array, Array, Array]:
        """Rewards and end flags. Returns are counted from the env's own."""
        rewards, terminated = outcome.rewards, outcome.terminated
        if self._shaping.clip_rewards:
            rewards = np.where(np.isfinite(rewards), np.sign(rewards), rewards)
        if self._shaping.episodic_life:
            lost_life = self._pool.lives[outcome.envs] < self._lives[outcome.envs]
            terminated = terminated | (lost_life & ~outcome.truncated)
        return rewards, terminated, outcome.truncated

    def _match(self, choices: Choices | None, finished: Array, record: bool) -> list[Array]:
        """Sets the choices aside, and gives those that the finished steps began with."""
        if choices:
            self._pending = [
                widened(with_room(column, self._pool.size), like)
                for column, like in zip(
                    self._pending or [c[:0] for c in choices[1:]], choices[1:], strict=True
                )
            ]
            for column, values in zip(self._pending, choices[1:], strict=True):
                column[choices.envs] = values
            self._stale[choices.envs] = not record
        if not record:  # Each step is counted once: as it starts, or else as it finishes.
            self._surplus += int((~self._stale[finished]).sum()) + (len(choices.envs) if choices else 0)
        return [column[finished] for column in self._pending]

    def _cut_off(self, env: int, last_seen: Array) -> None:
        """Makes sure that nothing is bootstrapped from the env's next episode."""
        if not self._lengths[env]:
            return
        self._returns[env] = self._lengths[env] = 0
        end = self.steps
        for envs, *flags in reversed(self._rows):
            end -= len(envs)
            if len(places := (envs == env).nonzero()[0]):
                if not flags[-2][places[0]]:  # A lost life has ended it for learning already.
                    self._finals[end + places[0]] = last_seen
                return
        self._next_step[env] += 1  # Its last step has gone out already, with that observation.

    def take(self, *, unfinished: bool = False) -> Fragment:
        columns = [joined(parts) for parts in zip(*self._rows, strict=True)]
        columns[-1][list(self._finals)] = True
        # NumPy sorts numbers of up to 16 bits by radix, which is many times as fast.
        order = np.argsort(columns[0].astype(np.min_scalar_type(self._pool.size)), kind="stable")
        envs, seen, actions, log_probs, versions, banned, states, rewards, terminated, truncated = (
            c.take(order, 0) for c in columns
        )
        run_env = (steps_by_env := np.bincount(envs)).nonzero()[0]
        run_length = steps_by_env[run_env]

        last_rows = np.cumsum(run_length) - 1
        cuts = last_rows[~(terminated | truncated)[last_rows]]
        truncations = truncated.nonzero()[0]
        finals = np.empty((len(cuts) + len(truncations), *seen.shape[1:]), seen.dtype)
        places = np.sort(np.concatenate([cuts, truncations]))
        finals[np.searchsorted(places, cuts)] = self._pool.observations[envs[cuts]]
        if len(truncations):
            finals[np.searchsorted(places, truncations)] = [
                *map(self._finals.get, order[truncations].tolist())
            ]

        episodes = np.array(self._episodes).reshape(-1, 3)
        with np.errstate(over="ignore"):  # The learner names a reward that has become infinite.
            rewards = rewards.astype(np.float32)
        fragment = Fragment(
            run_env=run_env.astype(np.int64),
            run_start=self._next_step[run_env],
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
            envs=self._pool.size,
            running_length=int(self._lengths.max()),
            surplus_steps=self._surplus,
            missed_deadlines=self.missed_deadlines,
            banned=banned if banned.size else None,
            states=states if states.size else None,
            infos=self._pool.take_infos(),
            unfinished=unfinished,
            beyond_repair=self.bad_numbers.beyond_repair(self._pool.size),
            log=self._pool.log.take(),
            stages=np.concatenate(self._row_stages)[order] if self._row_stages else None,
            episode_stages=episodes[:, 2].astype(np.int32) if self._row_stages else None,
        )
        self._next_step[run_env] += run_length
        self._surplus = self.missed_deadlines = 0
        self._episodes.clear()
        self._clear()
        return fragment
