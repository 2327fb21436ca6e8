"""Follows NaN and vast values through each env's episodes, to tell a warm-up or a gap from a blow-up."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from greenroom_actor.pools.pool import Outcome
from greenroom_core.base.arrays import Array
from greenroom_core.base.limits import LARGEST_NUMBER
from greenroom_core.spaces import packing
from greenroom_core.spaces.kinds import Space, leaves
from greenroom_core.user_code import env_warnings

# Bad steps in a row, after which an episode is given up. It doubles each time, in case they were only a gap.
FIRST_PATIENCE, MOST_PATIENCE = 20, 1000
_WARM_UP_FACTOR = 16  # An indicator may well need hundreds of steps at an episode's start.
_LASTING_EPISODES, _LASTING_STEPS = 6, 100  # Blown up in a row, in at least half of the envs.


@dataclass
class _Stretch:
    what: str
    value: float
    first: int  # Steps of the episode, from 0.
    last: int


class BadNumbers:
    def __init__(self, space: Space, patience: int = FIRST_PATIENCE) -> None:
        self._space, self._patience = space, patience
        self._floats = [
            (i, leaf.path) for i, leaf in enumerate(leaves(space)) if leaf.space.dtype.kind == "f"
        ]
        self._bad_inputs: dict[int, tuple[str, float]] = {}  # By env: what is wrong with what it acts on now.
        self._stretches: dict[int, _Stretch] = {}
        self._blown_episodes: Counter[int] = Counter()  # In a row, by env.
        self._blown_steps: Counter[int] = Counter()

    def acting_on(self, envs: Array, seen: Array) -> None:
        if seen.dtype.kind == "f" and _all_in_range(seen):  # The usual case, at every step.
            return
        for row, found in self._in_observations(seen).items():
            self._bad_inputs[int(envs[row])] = found

    def stepped(self, outcome: Outcome, lengths: Array) -> Array:
        """What each reward adds to its episode's return: NaN if the episode cannot count.

        `lengths` are those of the episodes before this step, by env.
        """
        rewards = outcome.rewards
        if finals := outcome.final_observations:
            for what, value in self._in_observations(np.array([*finals.values()])).values():
                env_warnings.warn(
                    what, f"The env's {what} is {value:g} at an episode's end. Its last step is left out."
                )
        if not (self._bad_inputs or self._stretches or self._blown_episodes) and _all_in_range(rewards):
            return rewards
        counted, over = rewards.copy(), outcome.terminated | outcome.truncated
        followed = np.isin(outcome.envs, [*self._bad_inputs, *self._stretches, *self._blown_episodes])
        rows = np.flatnonzero(followed | ~(np.abs(rewards) <= LARGEST_NUMBER))
        for row, env in zip(rows.tolist(), outcome.envs[rows].tolist(), strict=True):
            bad_reward = not abs(rewards[row]) <= LARGEST_NUMBER
            if found := self._bad_inputs.pop(env, None) or (bad_reward and ("reward", float(rewards[row]))):
                stretch = self._stretches.setdefault(env, _Stretch(*found, *[int(lengths[env])] * 2))
                stretch.last = int(lengths[env])
                if bad_reward:
                    counted[row] = np.nan if stretch.first else 0
                if over[row]:
                    counted[row] = np.nan
                    self._blew_up(env, "to its end")
                continue
            if env in self._stretches:
                self._recovered(self._stretches.pop(env))
            if over[row]:
                del self._blown_episodes[env], self._blown_steps[env]
        for env in outcome.broken:
            self._bad_inputs.pop(env, None)
            if env in self._stretches:
                self._blew_up(env, "until the env was reset")
        return counted

    def given_up(self) -> list[int]:
        """The envs whose episodes should be cut off."""
        if not self._stretches:  # The usual case, at every step.
            return []
        return [
            env for env, each in self._stretches.items() if each.last - each.first >= self._allowed(env, each)
        ]

    def beyond_repair(self, envs: int) -> bool:
        lasting = [
            env
            for env, episodes in self._blown_episodes.items()
            if episodes >= _LASTING_EPISODES and self._blown_steps[env] >= _LASTING_STEPS
        ]
        return 2 * len(lasting) >= envs

    def _allowed(self, env: int, stretch: _Stretch) -> int:
        steps = self._patience << min(self._blown_episodes[env], _LASTING_EPISODES)
        return min(steps * (1 if stretch.first else _WARM_UP_FACTOR), MOST_PATIENCE)

    def _recovered(self, stretch: _Stretch) -> None:
        steps = stretch.last - stretch.first + 1
        self._patience = max(self._patience, 2 * steps)
        when = f"steps {stretch.first:,} to {stretch.last:,}" if steps > 1 else f"step {stretch.first:,}"
        when = f"the first {steps:,} steps ({when})" if steps > 1 and not stretch.first else when
        env_warnings.warn(
            stretch.what,
            f"The env's {stretch.what} is {stretch.value:g} in {when} of an episode. Such steps are "
            "left out of training, and the others are used."
            + " The return of such an episode is not counted."
            * (stretch.what == "reward" and stretch.first > 0),
        )

    def _blew_up(self, env: int, until: str) -> None:
        stretch = self._stretches.pop(env)
        self._blown_episodes[env] += 1
        self._blown_steps[env] += stretch.last + 1
        env_warnings.warn(
            f"{stretch.what} blew up",
            f"The env's {stretch.what} was {stretch.value:g} from step {stretch.first:,} of an episode "
            f"{until}. Such an episode is dropped, and the run goes on.",
        )

    def _in_observations(self, seen: Array) -> dict[int, tuple[str, float]]:
        """By row: the name of its first bad number, and that number."""
        found: dict[int, tuple[str, float]] = {}
        views = packing.views(self._space, seen) if self._floats else []
        for leaf, path in self._floats:
            if not _all_in_range(view := views[leaf]):
                flat = view.reshape(len(view), -1)
                bad = ~(np.abs(flat, dtype=np.float64) <= LARGEST_NUMBER)
                for row in np.flatnonzero(bad.any(1)).tolist():
                    place = np.unravel_index(column := bad[row].argmax(), view.shape[1:])
                    name = f"observation{path}" + "".join(f"[{i}]" for i in place)
                    found.setdefault(row, (name, float(flat[row, column])))
        return found


def _all_in_range(values: Array) -> bool:
    """One quick call, which may be false of values in range too."""
    return float(np.vdot(values, values)) <= LARGEST_NUMBER**2
