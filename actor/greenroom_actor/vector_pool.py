"""A vector env, in any of Gymnasium's three autoreset modes."""

from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv

from greenroom_actor.pool import Outcome, Pool, Round, close_all
from greenroom_core import contract
from greenroom_core.arrays import Array
from greenroom_core.envs import spaces_of
from greenroom_core.spaces import Discrete
from greenroom_core.supervision.pulse import Pulse


class VectorPool(Pool):
    def __init__(self, vector: VectorEnv[Any, Any, Any], pulse: Pulse) -> None:
        super().__init__(spaces_of(vector), vector.num_envs)
        self._vector, self._pulse = vector, pulse
        self._space = self.spaces.observation
        self._playing, self._once = np.arange(self.size), False
        # The attribute comes first: metadata is a dict that every instance of a class may share.
        declared = getattr(vector.unwrapped, "autoreset_mode", None) or vector.metadata.get("autoreset_mode")
        self._mode = AutoresetMode(declared or AutoresetMode.NEXT_STEP)
        self._resetting = np.zeros(self.size, bool)  # These will ignore their next action.
        space = self.spaces.action
        any_action = space.start if isinstance(space, Discrete) else np.clip(0, space.low, space.high)
        self._idle_actions = np.full((self.size, *space.shape), any_action, space.dtype)

    def ready(self) -> Array:
        return self._playing[~self._resetting[self._playing]]

    def begin(self, seed: int, scoring: Round | None = None) -> None:
        self._playing, self._once = (
            np.arange(self.size)[: scoring.episodes if scoring else None],
            bool(scoring),
        )
        options = scoring.options if scoring else None
        self.observations = self._observed(contract.reset(self._vector, seed, options, self._pulse)[0])
        self._resetting = np.zeros(self.size, bool)

    def _observed(self, value: Any) -> Array:
        return contract.observation(value, self._space, (self.size,)).copy()

    def step(self, envs: Array, actions: Array, wait: float = 0.05) -> Outcome:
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
            fresh, _ = contract.reset(self._vector, None, {"reset_mask": over.copy()}, self._pulse)
            after[over] = self._observed(fresh)[over]
        self.observations = after
        if self._once and over.any():
            self.retire(envs[terminated | truncated])
        return Outcome(envs, rewards, terminated, truncated, finals)

    def _final(self, env: int, after: Array, info: dict[str, Any]) -> Array:
        if self._mode is not AutoresetMode.SAME_STEP:
            return np.array(after[env])
        if "final_obs" not in info:
            raise contract.BrokenContract("A vector env in SAME_STEP mode must put final_obs in its info.")
        return contract.observation(info["final_obs"][env], self._space).copy()

    def retire(self, envs: Array) -> None:
        self._playing = self._playing[~np.isin(self._playing, envs)]

    def close(self) -> None:
        close_all([self._vector], self._pulse)
