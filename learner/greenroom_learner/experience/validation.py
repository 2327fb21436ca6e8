"""Checks what a worker sends before it can reach the weights, their statistics or the records."""

import functools
import operator
from dataclasses import dataclass
from typing import Any

import numpy as np

from greenroom_core.base import limits
from greenroom_core.base.arrays import Array
from greenroom_core.base.errors import ProtocolError
from greenroom_core.base.limits import LARGEST_NUMBER
from greenroom_core.network.sampling import ActionLayout
from greenroom_core.protocol.messages import Fragment, Report, Score, SimulatorState
from greenroom_core.spaces import packing
from greenroom_core.spaces.kinds import Discrete, Space, Spaces, leaves
from greenroom_learner.experience import fragment_rows

_MOST_REPORTED = 100  # Timers, and simulators.
_SMALL_ARRAY = 2**14  # Of numbers. `argmin` starts sooner than `min`, but may copy the array.


@dataclass(frozen=True)
class CheckedFragment:
    whole: Fragment
    sound: Fragment  # Without the steps that hold bad numbers.
    bad_number: str | None  # In words.

    @property
    def dropped(self) -> int:
        return self.whole.steps - self.sound.steps


@functools.lru_cache(1)
def _layout(spaces: Spaces) -> ActionLayout:
    return ActionLayout(spaces.action)


def check_envs(envs: int, least: int = 0) -> None:
    if not least <= envs <= limits.ENVS:
        raise ProtocolError(f"a worker has from 1 env to the limit of {limits.ENVS:,}, and not {envs:,}")


def check_score(score: Score, episodes: int) -> None:
    forms = [(each.dtype.kind, each.shape) for each in (score.returns, score.lengths)]
    if forms != [("f", (episodes,)), ("i", (episodes,))]:
        raise ProtocolError(f"a Score needs {episodes} returns as floats, and as many lengths as integers")
    if not _within(score.lengths, 0, 1e12):
        raise ProtocolError("a Score's lengths are out of range")
    if not (0 <= score.seconds < 1e9 and score.capped <= episodes and _is_tally(score.infos)):
        raise ProtocolError("a Score's seconds, capped or infos are out of range")


def believable(report: Report) -> Report:
    """A report only informs, so what is odd in one is left out, and costs its sender nothing."""

    def within(value: float, most: float) -> float:
        return value if 0 <= value <= most else 0.0

    timers = tuple(
        each for each in report.timers[:_MOST_REPORTED] if len(each.name) < 100 and 0 <= each.seconds < 1e12
    )
    simulators = tuple(
        SimulatorState(
            each.handle[:300],
            each.instances,
            each.trouble[:2000],
            within(each.busy, 1),
            within(each.busy_seconds, 1e12),
            within(each.seconds, 1e12),
        )
        for each in report.simulators[:_MOST_REPORTED]
    )
    cpu, starved = within(report.cpu_seconds, 1e12), within(report.starved_seconds, 1e12)
    steps, busy = int(within(report.eval_steps, 1e15)), within(report.busy_seconds, 1e12)
    return Report(timers, simulators, cpu, starved, steps, busy)


def check_form(
    fragment: Fragment,
    spaces: Spaces,
    sent: Array,
    newest_version: int,
    state_size: int = 0,
    *,
    staged: bool = False,
) -> None:
    """Raises ProtocolError for what only a faulty actor sends. `sent` is where each env's last run ended."""

    def column(name: str, dtype: Any, *shape: int) -> Array:
        array: Array = getattr(fragment, name)
        if (array.dtype, array.shape) != (dtype, shape):
            raise ProtocolError(
                f"Fragment.{name} is {array.dtype} {array.shape}, and should be {np.dtype(dtype)} {shape}"
            )
        return array

    def require(condition: Any, what: str) -> None:
        if not condition:
            raise ProtocolError(f"in a Fragment, {what}")

    rows, runs, episodes = fragment.rewards.size, fragment.run_env.size, fragment.episode_returns.size
    for name in ("run_env", "run_start", "run_length"):
        column(name, np.int64, runs)
    require(0 < runs <= rows, "the runs do not add up to the rows")
    # Runs are few, and for a few numbers a call of NumPy takes longer than Python does.
    envs, starts, lengths = (
        fragment.run_env.tolist(),
        fragment.run_start.tolist(),
        fragment.run_length.tolist(),
    )
    require(min(lengths) > 0 and sum(lengths) == rows, "the runs do not add up to the rows")
    require(min(envs) >= 0 and max(envs) < len(sent) and len(set(envs)) == runs, "a run names a wrong env")
    require(
        all(map(operator.ge, starts, sent[fragment.run_env].tolist())) and max(starts) < 2**62,
        "a run starts before that env's last one ended",
    )
    column("rewards", np.float32, rows)
    column("log_probs", np.float32, rows)
    require(_within(column("versions", np.int64, rows), 0, newest_version), "a version was never published")
    both = column("terminated", bool, rows) & column("truncated", bool, rows)
    require(not np.count_nonzero(both), "both flags are set")
    column("episode_returns", np.float64, episodes)
    column("episode_lengths", np.int64, episodes)
    for name, count in (("stages", rows), ("episode_stages", episodes)):
        require((getattr(fragment, name) is not None) == staged, f"{name} does not fit the curriculum")
        if staged:
            column(name, np.int32, count)
    require(0 <= fragment.seconds < 1e9, "seconds is not a duration")
    require(_is_tally(fragment.infos), "infos is not a row of sums and a row of counts")
    if episodes > rows + limits.MESSAGE_ENTRIES:  # In real time, some end in steps that are not sent.
        raise ProtocolError(
            f"a Fragment's episodes pass its rows by over the limit of {limits.MESSAGE_ENTRIES:,}"
        )

    seen, action = spaces.observation, _layout(spaces)
    for name, count in (("observations", rows), ("final_observations", len(fragment.final_rows()))):
        outside = packing.outside_space(seen, column(name, seen.dtype, count, *seen.shape))
        require(outside is None, f"{name} are outside their space")
    if isinstance(spaces.action, Discrete):
        inside = _within(column("actions", np.int64, rows), 0, action.logits - 1)
    else:
        whole = len(action.counts)
        chosen = column("actions", np.float32, rows, whole + action.means)[:, :whole]
        inside = not whole or ((chosen >= 0) & (chosen < action.counts) & (chosen == np.trunc(chosen))).all()
    require(inside, "actions are outside their space")
    if fragment.banned is not None:
        require(action.logits, "a Box has a mask")
        column("banned", np.uint8, rows, -(-action.logits // 8))
    require((fragment.states is None) == (state_size == 0), "states do not fit the policy's memory")
    if state_size:
        column("states", np.float32, rows, state_size)


def drop_bad_numbers(fragment: Fragment, space: Space) -> tuple[Fragment, str | None]:
    """The fragment without the steps that begin or end in a NaN or a vast value, and what was found."""
    columns = [fragment.states, fragment.log_probs, fragment.actions, fragment.rewards]
    columns += [
        *packing.views(space, fragment.observations),
        *packing.views(space, fragment.final_observations),
    ]
    if not any(map(_has_bad_number, columns)) and not _has_bad_number(fragment.episode_returns):
        return fragment, None

    def seen(column: Array, rows: Array | None = None) -> list[tuple[str, Array | None, Array | None]]:
        pairs = zip(leaves(space), packing.views(space, column), strict=True)
        return [(f"observation{leaf.path}", view, rows) for leaf, view in pairs]

    run = np.repeat(np.arange(len(fragment.run_env)), fragment.run_length)
    spoiled, found = np.zeros(fragment.steps, bool), None
    for name, values, rows in (  # Causes come last.
        ("memory", fragment.states, None),
        ("log_prob", fragment.log_probs, None),
        ("action", fragment.actions, None),
        *seen(fragment.final_observations, fragment.final_rows()),
        ("reward", fragment.rewards, None),
        *seen(fragment.observations),
    ):
        if values is None or not _has_bad_number(values):
            continue
        bad = np.argwhere(~(np.abs(values.astype(np.float64)) <= LARGEST_NUMBER))
        steps = bad[:, 0] if rows is None else rows[bad[:, 0]]
        spoiled[steps] = True
        if rows is None and name.startswith("observation"):  # It is also where the step before it ended.
            before = steps[steps > 0] - 1
            ended = fragment.terminated[before] | fragment.truncated[before]
            spoiled[before[(run[before] == run[before + 1]) & ~ended]] = True
        what = name + "".join(f"[{i}]" for i in bad[0, 1:])
        found = f"{what} is {values[tuple(bad[0])]:g} in env {fragment.run_env[run[steps[0]]]}"
    sound_episodes = np.abs(fragment.episode_returns) <= LARGEST_NUMBER
    return fragment_rows.select(fragment, ~spoiled, sound_episodes), found


def _has_bad_number(values: Array | None) -> bool:
    return not (
        values is None or values.dtype.kind != "f" or _within(values, -LARGEST_NUMBER, LARGEST_NUMBER)
    )


def _is_tally(infos: Array | None) -> bool:
    return infos is None or (infos.dtype == np.float64 and infos.ndim == 2 and len(infos) == 2)


def _within(values: Array, low: float, high: float) -> bool:
    """False for NaN."""
    if 0 < values.size <= _SMALL_ARRAY:
        return bool(low <= values.item(values.argmin()) and values.item(values.argmax()) <= high)
    return values.size == 0 or (low <= values.min().item() and values.max().item() <= high)
