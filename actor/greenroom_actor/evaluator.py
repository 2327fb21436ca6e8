"""Scores one version over episodes that are fixed before they start."""

import tomllib
from collections.abc import Callable
from time import perf_counter

import numpy as np

from greenroom_actor.connection import Connection
from greenroom_actor.player import Player
from greenroom_actor.pool import NOBODY, Pool, Round
from greenroom_core.messages import Evaluate, Score
from greenroom_core.policy import ActingPolicy
from greenroom_core.supervision.pulse import Pulse
from greenroom_core.timers import Timers
from greenroom_core.wire.client import Disconnected


def score(pool: Pool, policy: ActingPolicy, task: Evaluate, on_steps: Callable[[int], None]) -> Score:
    """Each env plays one episode a round, since taking the first to finish would favour short episodes."""
    started = perf_counter()
    rng = None if task.deterministic else np.random.default_rng(task.seed)
    episodes: list[tuple[float, int, bool]] = []
    pool.infos.take()  # Of a score that was abandoned.
    while len(episodes) < task.episodes:  # An episode that was cut off is played again.
        wanted = task.episodes - len(episodes)
        pool.begin(
            task.seed + len(episodes), Round(wanted, tomllib.loads(task.reset_options) or None, task.share)
        )
        episodes += _play(pool, policy, rng, wanted, task.max_steps, on_steps)
    returns, lengths, capped = map(np.array, zip(*episodes, strict=True))
    return Score(
        task.version, returns, lengths, int(capped.sum()), perf_counter() - started, pool.infos.take()
    )


def _play(
    pool: Pool,
    policy: ActingPolicy,
    rng: np.random.Generator | None,
    wanted: int,
    max_steps: int,
    on_steps: Callable[[int], None],
) -> list[tuple[float, int, bool]]:
    """One round: the return and length of each episode that ended, and whether it was capped."""
    returns, lengths = np.zeros(wanted), np.zeros(wanted, np.int64)
    done, capped = np.zeros((2, wanted), bool)
    player = Player(pool)
    while len(envs := pool.ready()) or pool.busy:
        outcome = pool.step(
            envs, policy.to_env(player.choose(policy, envs, rng).actions) if len(envs) else NOBODY
        )
        player.saw(outcome)
        counted = outcome.envs < wanted  # A world's other agents only make up the numbers.
        counted[counted] = ~done[outcome.envs[counted]]
        envs, ended = outcome.envs[counted], (outcome.terminated | outcome.truncated)[counted]
        returns[envs] += outcome.rewards[counted]
        lengths[envs] += 1
        done[envs] = ended
        if len(too_long := envs[(lengths[envs] >= max_steps) & ~ended]):
            done[too_long] = capped[too_long] = True
            pool.retire(too_long)
        on_steps(len(outcome.envs))
    return list(zip(returns[done].tolist(), lengths[done].tolist(), capped[done].tolist(), strict=True))


class Evaluator:
    def __init__(self, pool: Pool, pulse: Pulse, timers: Timers) -> None:
        self._pool, self._pulse, self._timers = pool, pulse, timers

    def coast(self) -> bool:
        return False

    def serve(self, learner: Connection) -> None:
        """Ends only by an exception."""

        def on_steps(steps: int) -> None:
            self._pulse.add_steps(steps)
            learner.poll()

        while True:
            tasks, policy = learner.orders, learner.policy
            if tasks and policy and policy.version == tasks[0].version:
                try:
                    with self._timers("score"):
                        learner.send(score(self._pool, policy, tasks.popleft(), on_steps))
                except Disconnected:  # The learner that comes back will need the simulator for its actors.
                    self._pool.abandon()
                    raise
            else:
                with self._timers("wait"):
                    learner.poll(wait=True)
