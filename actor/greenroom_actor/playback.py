"""Plays an evaluation's episodes one after another, and shows a picture of each step."""

import contextlib
import dataclasses
import tomllib
from collections.abc import Callable, Iterator
from pathlib import Path
from time import perf_counter, sleep
from typing import NamedTuple

import numpy as np

from greenroom_actor.player import Player
from greenroom_actor.pool import NOBODY, Round
from greenroom_actor.sizing import Order
from greenroom_actor.stage import Stage
from greenroom_core.architecture import Architecture
from greenroom_core.arrays import Array
from greenroom_core.messages import Evaluate, Score
from greenroom_core.policy import ActingPolicy
from greenroom_core.supervision.pulse import Pulse

# A round in a world has a row of observations for each agent that it may meet.
_MOST_AGENTS, _AGENTS_BYTES = 10_000, 2**27


class Closed(Exception):
    """Raised by `show` or `meanwhile` when nobody is watching any more."""


class _Episode(NamedTuple):
    reward: float
    length: int
    capped: bool


def record(
    path: Path,
    policy: ActingPolicy,
    architecture: Architecture,
    order: Order,
    task: Evaluate,
    pulse: Pulse,
    meanwhile: Callable[[], None] = lambda: None,
) -> Score:
    """Builds one env of `order.recipe`, and writes the task's episodes to an .mp4 or a .gif.

    `meanwhile` is called between steps and during waits, and may raise. After any exception `path` is as it
    was. An env with nothing to show is a UsageError. It needs the extra `video`.
    """
    from greenroom_actor.video import writing

    with (
        contextlib.closing(Stage(order, architecture, pulse, pausing(meanwhile))) as stage,
        writing(path, stage.fps) as add,
    ):
        return play(stage, policy, task, add, meanwhile)


def pausing(meanwhile: Callable[[], None]) -> Callable[[], None]:
    def wait() -> None:
        meanwhile()
        sleep(0.02)

    return wait


def play(
    stage: Stage,
    policy: ActingPolicy,
    task: Evaluate,
    show: Callable[[Array], None],
    meanwhile: Callable[[], None],
) -> Score:
    """A world's episode lasts until the world is over, and its return is the mean of its agents'."""
    started, episodes = perf_counter(), list[_Episode]()
    rng = None if task.deterministic else np.random.default_rng(task.seed)
    with contextlib.suppress(Closed):
        while len(episodes) < task.episodes:  # An episode that was cut off is played again.
            one = dataclasses.replace(task, seed=task.seed + len(episodes))
            episodes += _episode(stage, policy, rng, one, show, meanwhile)
    returns, lengths, capped = np.array(episodes).reshape(-1, 3).T
    seconds, infos = perf_counter() - started, stage.pool.infos.take()
    return Score(task.version, returns, lengths.astype(np.int64), int(capped.sum()), seconds, infos)


def _episode(
    stage: Stage,
    policy: ActingPolicy,
    rng: np.random.Generator | None,
    task: Evaluate,
    show: Callable[[Array], None],
    meanwhile: Callable[[], None],
) -> Iterator[_Episode]:
    """Gives nothing if the simulator was lost on the way."""
    pool, rows = stage.pool, 1
    if stage.many_agents:
        rows = max(1, min(_MOST_AGENTS, _AGENTS_BYTES // pool.observations[0].nbytes))
    pool.begin(task.seed, Round(rows, tomllib.loads(task.reset_options) or None, task.share))
    player, returns, played = Player(pool), np.zeros(rows), np.zeros(rows, bool)
    steps, ended = 0, False
    while len(envs := pool.ready()) or pool.busy:
        meanwhile()
        if len(envs):
            if (picture := stage.picture()) is not None:
                show(picture)
            if steps == task.max_steps:
                pool.retire(np.arange(rows))
                yield _Episode(returns[played].mean(), steps, True)
                return
            steps += 1
        outcome = pool.step(
            envs, policy.to_env(player.choose(policy, envs, rng).actions) if len(envs) else NOBODY
        )
        player.saw(outcome)
        counted = outcome.envs < rows
        returns[outcome.envs[counted]] += outcome.rewards[counted]
        played[outcome.envs[counted]] = True
        ended |= bool((outcome.terminated | outcome.truncated).any())
    if ended:
        yield _Episode(returns[played].mean(), steps, False)
        if stage.keeps_last_state and (picture := stage.picture()) is not None:
            show(picture)
