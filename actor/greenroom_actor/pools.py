"""Several envs behind one interface, which hides how each of them resets."""

import logging
import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv

from greenroom_actor import contract
from greenroom_core.arrays import Array
from greenroom_core.envs import AnyEnv, Env, spaces_of
from greenroom_core.spaces import Discrete
from greenroom_core.supervision.child import users_traceback
from greenroom_core.supervision.pulse import LANES, Pulse

log = logging.getLogger("greenroom")


@dataclass(frozen=True, eq=False)
class Outcome:
    """A row for each env that took a step. A step that only reset an env is not one."""

    envs: Array
    rewards: Array
    terminated: Array
    truncated: Array  # Never together with `terminated`.
    final_observations: dict[int, Array]  # By env, for those that were truncated.


class Pool(ABC):
    def __init__(self, envs: Sequence[AnyEnv], size: int, pulse: Pulse) -> None:
        self.size = size
        self.spaces = spaces_of(envs[0])
        self._owned, self._pulse = envs, pulse
        self._space = self.spaces.observation
        # What each env shows now. A step that fails leaves it as it was.
        self.observations = np.zeros((size, *self._space.shape), self._space.dtype)
        self._playing = np.arange(size)
        self._once = False

    def begin(self, seed: int, options: dict[str, Any] | None = None, *, once: int | None = None) -> None:
        """Starts new episodes, seeded from `seed` upwards. With `once`, that many envs play one each."""
        self._playing, self._once = np.arange(once or self.size), once is not None
        self._begin(seed, options)

    def ready(self) -> Array:
        """The envs that await an action."""
        return self._playing

    def step(self, envs: Array, actions: Array) -> Outcome:
        """`envs` is what `ready` gave."""
        outcome = self._step(envs, actions)
        if self._once and (ended := outcome.terminated | outcome.truncated).any():
            self.retire(outcome.envs[ended])
        return outcome

    def retire(self, envs: Array) -> None:
        self._playing = self._playing[~np.isin(self._playing, envs)]

    def close(self) -> None:
        close_all(self._owned, self._pulse)

    @abstractmethod
    def _begin(self, seed: int, options: dict[str, Any] | None) -> None: ...

    @abstractmethod
    def _step(self, envs: Array, actions: Array) -> Outcome: ...


class ListPool(Pool):
    """Plain envs, stepped in turn."""

    def __init__(self, envs: Sequence[Env], pulse: Pulse) -> None:
        super().__init__(envs, len(envs), pulse)
        self._envs = envs

    def _begin(self, seed: int, options: dict[str, Any] | None) -> None:
        for env in self._playing.tolist():
            self.observations[env] = self._reset(env, seed + env, options)

    def _reset(self, env: int, seed: int | None = None, options: dict[str, Any] | None = None) -> Array:
        return contract.observation(contract.reset(self._envs[env], seed, options, self._pulse), self._space)

    def _step(self, envs: Array, actions: Array) -> Outcome:
        after = self.observations.copy()
        rewards, finals = [], {}
        terminated, truncated = np.zeros((2, len(envs)), bool)
        discrete = isinstance(self.spaces.action, Discrete)
        for row, env in enumerate(envs.tolist()):
            action = actions[row] if discrete else actions[row, ...]  # A Box of shape () is still an array.
            seen, reward, ended, cut, _ = contract.step(self._envs[env], action, self._pulse)
            after[env] = contract.observation(seen, self._space)
            rewards.append(contract.reward(reward))
            if ended:
                terminated[row] = True
            elif cut:
                truncated[row], finals[env] = True, after[env].copy()
            if (ended or cut) and not self._once:
                after[env] = self._reset(env)
        self.observations = after
        return Outcome(envs, np.array(rewards), terminated, truncated, finals)


class VectorPool(Pool):
    """A vector env, in any of Gymnasium's three autoreset modes."""

    def __init__(self, vector: VectorEnv[Any, Any, Any], pulse: Pulse) -> None:
        super().__init__([vector], vector.num_envs, pulse)
        self._vector = vector
        # The attribute comes first: metadata is a dict that every instance of a class may share.
        declared = getattr(vector.unwrapped, "autoreset_mode", None) or vector.metadata.get("autoreset_mode")
        self._mode = AutoresetMode(declared or AutoresetMode.NEXT_STEP)
        self._resetting = np.zeros(self.size, bool)  # These will ignore their next action.
        space = self.spaces.action
        any_action = space.start if isinstance(space, Discrete) else np.clip(0, space.low, space.high)
        self._idle_actions = np.full((self.size, *space.shape), any_action, space.dtype)

    def ready(self) -> Array:
        return self._playing[~self._resetting[self._playing]]

    def _begin(self, seed: int, options: dict[str, Any] | None) -> None:
        self.observations = self._observed(contract.reset(self._vector, seed, options, self._pulse))
        self._resetting = np.zeros(self.size, bool)

    def _observed(self, value: Any) -> Array:
        return contract.observation(value, self._space, (self.size,)).copy()

    def _step(self, envs: Array, actions: Array) -> Outcome:
        every_action = self._idle_actions.copy()
        every_action[envs] = actions
        seen, rewards, ended, cut, info = contract.step(self._vector, every_action, self._pulse)
        after = self._observed(seen)
        rewards = contract.shaped("rewards", rewards, (self.size,), np.float64)[envs]
        ended = contract.shaped("terminated", ended, (self.size,), bool)
        cut = contract.shaped("truncated", cut, (self.size,), bool)
        over, terminated = ended | cut, ended[envs]
        truncated = cut[envs] & ~terminated
        finals = {env: self._final(env, after, info) for env in envs[truncated].tolist()}
        if self._mode is AutoresetMode.NEXT_STEP:
            if over.all() and not self._once:  # Nobody would be ready for the step that resets them.
                after = self._observed(contract.step(self._vector, self._idle_actions.copy(), self._pulse)[0])
                over = ~over
            self._resetting = over
        elif self._mode is AutoresetMode.DISABLED and over.any():
            fresh = contract.reset(self._vector, None, {"reset_mask": over.copy()}, self._pulse)
            after[over] = self._observed(fresh)[over]
        self.observations = after
        return Outcome(envs, rewards, terminated, truncated, finals)

    def _final(self, env: int, after: Array, info: dict[str, Any]) -> Array:
        if self._mode is not AutoresetMode.SAME_STEP:
            return np.array(after[env])
        if "final_obs" not in info:
            raise contract.BrokenContract("A vector env in SAME_STEP mode must put final_obs in its info.")
        return contract.observation(info["final_obs"][env], self._space).copy()


def close_all(envs: Sequence[AnyEnv], pulse: Pulse) -> None:
    """One env's failure to close does not stop the others."""

    def close(number: int) -> None:
        try:
            contract.close(envs[number], pulse, number % LANES)
        except Exception as error:
            log.warning("The env's close() raised:\n%s", users_traceback(error))

    # Some envs must be closed on the thread that made them, so threads are kept for those that are slow.
    for number in range(len(envs)):
        started = time.monotonic()
        close(number)
        if time.monotonic() - started > 0.2:
            with ThreadPoolExecutor(LANES) as threads:
                threads.map(close, range(number + 1, len(envs)))
            return
