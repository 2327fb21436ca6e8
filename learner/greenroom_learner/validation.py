"""Checks a fragment before it can reach the weights or their statistics."""

from typing import Any

import numpy as np

from greenroom_core.arrays import Array
from greenroom_core.errors import ProtocolError
from greenroom_core.messages import Fragment
from greenroom_core.spaces import Discrete, Space, Spaces
from greenroom_learner import fragment_rows

# Far above any real value, and low enough that a square of a sum of them fits float32.
LARGEST = 1e15


def check_form(fragment: Fragment, spaces: Spaces, sent: Array, newest_version: int) -> None:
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
    envs, starts, lengths = (column(name, np.int64, runs) for name in ("run_env", "run_start", "run_length"))
    require(
        runs and _within(lengths, 1, rows) and lengths.sum() == rows, "the runs do not add up to the rows"
    )
    require(_within(envs, 0, len(sent) - 1) and len(set(envs.tolist())) == runs, "a run names a wrong env")
    require(
        (starts >= sent[envs]).all() and starts.max() < 2**62, "a run starts before that env's last one ended"
    )
    column("rewards", np.float32, rows)
    column("log_probs", np.float32, rows)
    require(_within(column("versions", np.int64, rows), 0, newest_version), "a version was never published")
    require(
        not (column("terminated", bool, rows) & column("truncated", bool, rows)).any(), "both flags are set"
    )
    column("episode_returns", np.float64, episodes)
    column("episode_lengths", np.int64, episodes)
    require(0 <= fragment.seconds < 1e9, "seconds is not a duration")

    seen, action = spaces.observation, spaces.action
    for name, count in (("observations", rows), ("final_observations", len(fragment.final_rows()))):
        require(
            _members(column(name, seen.dtype, count, *seen.shape), seen), f"{name} are outside their space"
        )
    if isinstance(action, Discrete):
        require(
            _within(column("actions", np.int64, rows), 0, action.n - 1), "actions are outside their space"
        )
    else:
        column("actions", np.float32, rows, action.size)


def drop_bad_numbers(fragment: Fragment) -> tuple[Fragment, str | None]:
    """The fragment without the runs that hold a NaN, an infinity or a vast value, and what was found."""
    run = np.repeat(np.arange(len(fragment.run_env)), fragment.run_length)
    spoiled, found = np.zeros(len(fragment.run_env), bool), None
    for name in (
        "log_probs",
        "actions",
        "final_observations",
        "rewards",
        "observations",
    ):  # Causes come last.
        values: Array = getattr(fragment, name)
        if values.dtype.kind != "f" or _within(values, -LARGEST, LARGEST):
            continue
        bad = np.argwhere(~(np.abs(values.astype(np.float64)) <= LARGEST))
        runs = run[fragment.final_rows()[bad[:, 0]] if name == "final_observations" else bad[:, 0]]
        spoiled[runs] = True
        what = name.removeprefix("final_").removesuffix("s") + "".join(f"[{i}]" for i in bad[0, 1:])
        found = f"{what} is {values[tuple(bad[0])]:g} in env {fragment.run_env[runs[0]]}"
    sound_episodes = np.abs(fragment.episode_returns) <= LARGEST
    if found or not sound_episodes.all():
        fragment = fragment_rows.select(fragment, ~spoiled[run], sound_episodes)
    return fragment, found


def _within(values: Array, low: float, high: float) -> bool:
    """False for NaN."""
    return values.size == 0 or (low <= values.min().item() and values.max().item() <= high)


def _members(values: Array, space: Space) -> bool:
    return not isinstance(space, Discrete) or _within(values, space.start, space.start + space.n - 1)
