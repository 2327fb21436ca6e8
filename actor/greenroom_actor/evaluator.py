"""Scores one version over episodes that are fixed before they start."""

import tempfile
import tomllib
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from time import perf_counter

import numpy as np

from greenroom_actor.connection import Connection
from greenroom_actor.player import Player
from greenroom_actor.pool import NOBODY, Pool, Round
from greenroom_actor.sizing import Order
from greenroom_core.errors import GreenroomError, Refused, UsageError
from greenroom_core.messages import Evaluate, Score
from greenroom_core.policy import ActingPolicy
from greenroom_core.supervision.child import users_traceback
from greenroom_core.supervision.pulse import Pulse
from greenroom_core.timers import Timers
from greenroom_core.wire.client import Disconnected

_VIDEO_STEPS, _VIDEO_BYTES = 2000, 128 * 2**20


def score(
    pool: Pool,
    policy: ActingPolicy,
    task: Evaluate,
    on_steps: Callable[[int], None],
    timers: Timers | None = None,
) -> Score:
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
        episodes += _play(pool, policy, rng, wanted, task.max_steps, on_steps, timers or Timers())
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
    timers: Timers,
) -> list[tuple[float, int, bool]]:
    """One round: the return and length of each episode that ended, and whether it was capped."""
    returns, lengths = np.zeros(wanted), np.zeros(wanted, np.int64)
    done, capped = np.zeros((2, wanted), bool)
    player = Player(pool)
    while len(envs := pool.ready()) or pool.busy:
        timers.switch("score/inference")
        actions = policy.to_env(player.choose(policy, envs, rng).actions) if len(envs) else NOBODY
        timers.switch("wait/lease" if pool.leased and not (len(envs) or pool.stepping) else "score/env")
        outcome = pool.step(envs, actions)
        timers.switch("score/count", 0)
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
    def __init__(self, pool: Pool, order: Order, pulse: Pulse, timers: Timers) -> None:
        self._pool, self._order, self._pulse, self._timers = pool, order, pulse, timers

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
                    self._timers.switch("score/env")
                    found = score(self._pool, policy, task := tasks.popleft(), on_steps, self._timers)
                    if task.video_from is not None and found.returns.mean() >= task.video_from:
                        self._timers.switch("video")
                        found = self._with_video(found, policy, task, learner)
                    learner.send(found)
                except Disconnected:  # The learner that comes back will need the simulator for its actors.
                    self._pool.abandon()
                    raise
            else:
                self._timers.switch("wait/task")
                learner.poll(wait=True)

    def _with_video(self, found: Score, policy: ActingPolicy, task: Evaluate, learner: Connection) -> Score:
        """A score is worth more than its video, so no failure to record costs it."""
        from greenroom_actor import playback, stage

        started, one = perf_counter(), replace(task, episodes=1, max_steps=min(task.max_steps, _VIDEO_STEPS))
        order = replace(self._order, first_index=self._order.first_index + self._order.envs)
        try:
            stage.prepare_renderers()
            with tempfile.TemporaryDirectory(prefix="greenroom-") as scratch:
                path = Path(scratch, "best.mp4")
                playback.record(path, policy, policy.architecture, order, one, self._pulse, learner.poll)
                if path.stat().st_size > _VIDEO_BYTES:
                    raise UsageError(f"It is over {_VIDEO_BYTES >> 20} MiB.")
                found = replace(found, video=path.read_bytes())
        except (Disconnected, Refused):
            raise
        except ModuleNotFoundError as error:
            found = replace(
                found, video_error=f"The evaluator lacks {error.name}. Install the extra `video`."
            )
        except Exception as error:
            self._pulse.leave()
            cause = str(error) if isinstance(error, GreenroomError) else users_traceback(error)
            found = replace(found, video_error=cause)
        return replace(found, seconds=found.seconds + perf_counter() - started)
