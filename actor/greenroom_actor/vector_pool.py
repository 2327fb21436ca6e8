"""A vector env, in any of Gymnasium's three autoreset modes."""

from typing import Any

import numpy as np
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv, VectorEnv

from greenroom_actor.pool import Outcome, Pool, Round, close_all
from greenroom_core import contract, packing
from greenroom_core.arrays import Array
from greenroom_core.envs import spaces_of, time_limit
from greenroom_core.errors import BrokenContract
from greenroom_core.masks import KEY, row_of
from greenroom_core.sampling import at_random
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
        self._idle_actions = np.stack([packing.any_member(self.spaces.action)] * self.size)
        self._mask_method = contract.mask_method(vector) or _masks_of_each(vector)
        self.time_limit = time_limit(vector)

    def ready(self) -> Array:
        if self._once:
            return self._playing[~self._resetting[self._playing]]
        return (~self._resetting).nonzero()[0]

    def begin(self, seed: int, scoring: Round | None = None) -> None:
        self._playing, self._once = (
            np.arange(self.size)[: scoring.episodes if scoring else None],
            bool(scoring),
        )
        options = scoring.options if scoring else None
        seen, info = contract.reset(self._vector, seed, options, self._pulse)
        self.observations = self._observed(seen)
        self._note_all(info)
        self._resetting = np.zeros(self.size, bool)

    def _observed(self, value: Any) -> Array:
        return contract.observation(value, self._space, (self.size,)).copy()

    def _step_all(self, actions: Array) -> tuple[Any, ...]:
        return contract.step(self._vector, packing.unpack(self.spaces.action, actions), self._pulse)

    def _note_all(self, info: Any, envs: Array | slice = slice(None)) -> None:
        """As `_note`. A vector's info has an array for each key, and under `_key` which envs have it."""
        if self._banned is not None:
            self._banned[envs] = False
        info = info if isinstance(info, dict) else {}
        lives = info.get("lives")
        if isinstance(lives, np.ndarray) and lives.shape == self.lives.shape and lives.dtype.kind in "iuf":
            self.lives[envs] = lives[envs]
        masks = self._mask_method() if self._mask_method else info.get(KEY)
        if masks is not None and self._masks.width:
            present = None if self._mask_method else info.get(f"_{KEY}")
            for env in np.arange(self.size)[envs].tolist():
                if present is None or present[env]:
                    self._ban_table()[env] = self._masks.read(row_of(masks, env))

    def step(self, envs: Array, actions: Array, wait: float = 0.05) -> Outcome:
        every_action = self._idle_actions.copy()
        if self._once and len(envs) < self.size:
            self._find_allowed(every_action)
        every_action[envs] = actions
        seen, rewards, ended, cut, info = self._step_all(every_action)
        after = self._observed(seen)
        self._note_all(info)
        rewards = contract.shaped("rewards", rewards, (self.size,), np.float64)[envs]
        ended = contract.shaped("terminated", ended, (self.size,), bool)
        cut = contract.shaped("truncated", cut, (self.size,), bool)
        over, terminated, truncated = ended | cut, ended[envs], (cut > ended)[envs]
        finals = {env: self._final(env, after, info) for env in envs[truncated].tolist()}
        if self.infos.keys and isinstance(info, dict):
            aside = over[envs] & (self._mode is AutoresetMode.SAME_STEP)  # Their `info` is that of a reset.
            self.infos.add_vector(info, envs[~aside])
            self.infos.add_vector(info.get("final_info"), envs[aside])
        if self._mode is AutoresetMode.NEXT_STEP:
            # Nobody would be ready for the step that resets them.
            if np.count_nonzero(over) == self.size and not self._once:
                seen, *_, info = self._step_all(self._idle_actions)
                after, over = self._observed(seen), ~over
                self._note_all(info)
            self._resetting = over
        elif self._mode is AutoresetMode.DISABLED and over.any():
            fresh, info = contract.reset(self._vector, None, {"reset_mask": over.copy()}, self._pulse)
            after[over] = self._observed(fresh)[over]
            self._note_all(info, over)
        self.observations = after
        if self._once and over.any():
            self.retire(envs[terminated | truncated])
        return Outcome(envs, rewards, terminated, truncated, finals)

    def _find_allowed(self, actions: Array) -> None:
        """Envs that are out of a round step on with the others, so they too need an allowed action."""
        envs = (~self._resetting).nonzero()[0]
        if (banned := self.banned(envs, self.observations[envs])) is not None:
            actions[envs] = at_random(self.spaces.action, len(envs), banned, np.random.default_rng(0))

    def _final(self, env: int, after: Array, info: dict[str, Any]) -> Array:
        if self._mode is not AutoresetMode.SAME_STEP:
            return np.array(after[env])
        if "final_obs" not in info:
            raise BrokenContract("A vector env in SAME_STEP mode must put final_obs in its info.")
        return contract.observation(info["final_obs"][env], self._space).copy()

    def retire(self, envs: Array) -> None:
        self._playing = self._playing[~np.isin(self._playing, envs)]

    def close(self) -> None:
        close_all([self._vector], self._pulse)


def _masks_of_each(vector: Any) -> Any:
    """Gymnasium's own vectors can call a method of their envs."""
    inner = vector.unwrapped
    if isinstance(inner, SyncVectorEnv | AsyncVectorEnv) and all(
        inner.call("has_wrapper_attr", "action_masks")
    ):
        return lambda: inner.call("action_masks")
    return None
