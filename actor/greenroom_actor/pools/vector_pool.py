"""A vector env, in any of Gymnasium's three autoreset modes."""

from functools import partial
from typing import Any

import numpy as np
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv

from greenroom_actor.pools.instance import Instance, close_all
from greenroom_actor.pools.pool import Outcome, Pool, Round
from greenroom_core.base.arrays import Array
from greenroom_core.base.errors import BrokenContract, UsageError
from greenroom_core.envs import contract, global_generators
from greenroom_core.envs.forms import Vector, spaces_of, time_limit
from greenroom_core.spaces import packing
from greenroom_core.spaces.masks import KEY, row_of
from greenroom_core.supervision.activity import Activity
from greenroom_core.user_code import env_warnings

_FINAL_KEYS = ("final_obs", "final_observation")  # The second is that of Gymnasium before 1.0.
_SEEDER = "greenroom_seeder"
_DECLARE = 'Declare it, as in metadata = {"autoreset_mode": gymnasium.vector.AutoresetMode.SAME_STEP}.'


class VectorPool(Pool):
    def __init__(self, env: Vector | Instance, activity: Activity) -> None:
        self._instance = Instance.of(env, activity)
        vector: Vector = self._instance.env
        super().__init__(spaces_of(vector), vector.num_envs)
        self._vector, self._activity = vector, activity
        self._space = self.spaces.observation
        self._playing, self._once = np.arange(self.size), False
        # The attribute comes first: metadata is a dict that every instance of a class may share.
        declared = getattr(vector.unwrapped, "autoreset_mode", None) or vector.metadata.get("autoreset_mode")
        self._mode = AutoresetMode(declared or AutoresetMode.NEXT_STEP)
        self._declared = bool(declared)
        self._resetting = np.zeros(self.size, bool)  # These will ignore their next action.
        # Each env's latest, which it is sent again for a step that only resets it.
        self._actions = np.stack([packing.any_member(self.spaces.action)] * self.size)
        self._mask_method = contract.mask_method(vector) or _masks_of_each(vector)
        self.time_limit = time_limit(vector)

    def ready(self) -> Array:
        """Envs that are out of a round step on with the others, so they too need the policy's actions."""
        return (~self._resetting).nonzero()[0] if len(self._playing) else self._playing

    def begin(self, seed: int, scoring: Round | None = None) -> None:
        self._playing, self._once = (
            np.arange(self.size)[: scoring.episodes if scoring else None],
            bool(scoring),
        )
        self._begin_draws(seed, scoring)
        if isinstance(inner := self._vector.unwrapped, AsyncVectorEnv):  # Forks would all draw the same.
            inner.set_attr(_SEEDER, [partial(global_generators.seed, seed + env) for env in range(self.size)])
            inner.call(_SEEDER)
        self._reset_all(seed)
        for env in range(1, self.size) if self.options.random and self._takes_masks else ():
            self._reset_some(np.arange(self.size) == env, self.observations, seed)

    @property
    def _takes_masks(self) -> bool:
        """Whether some of its envs can be reset without the others."""
        return (
            isinstance(self._vector, SyncVectorEnv | AsyncVectorEnv) or self._mode is AutoresetMode.DISABLED
        )

    def _reset_all(self, seed: int | None = None) -> None:
        seen, info = contract.reset(self._vector, seed, self._draw(self.options), self._activity)
        self.observations = self._observed(seen)
        self._read_infos(info)
        self._resetting = np.zeros(self.size, bool)
        self._was_reset(self.options)

    def _observed(self, value: Any) -> Array:
        return contract.observation(value, self._space, (self.size,)).copy()

    def _step_all(self) -> tuple[Any, Array, Array, Array, Any]:
        actions = packing.unpack(self.spaces.action, self._actions)
        seen, rewards, ended, cut, info = contract.step(self._vector, actions, self._activity)
        rewards = contract.shaped("rewards", rewards, (self.size,), np.float64)
        ended = contract.shaped("terminated", ended, (self.size,), bool)
        cut = contract.shaped("truncated", cut, (self.size,), bool)
        if not self._declared:
            self._find_mode(rewards, ended | cut, info)
        return seen, rewards, ended, cut, info

    def _find_mode(self, rewards: Array, over: Array, info: Any) -> None:
        if (rewards[self._resetting] != 0).any() or over[self._resetting].any():
            raise UsageError(
                "The vector env declares no autoreset mode. It is not NEXT_STEP, since the step after an "
                "episode's end had a reward or an end, and its info has no final_obs for SAME_STEP. "
                + _DECLARE
            )
        if over.any() and isinstance(info, dict) and info.keys() & _FINAL_KEYS:
            self._mode, self._declared = AutoresetMode.SAME_STEP, True
        elif over.any():
            env_warnings.warn(
                "autoreset",
                "The vector env declares no autoreset mode, and gives no final_obs, so it is taken to reset "
                f"an env in the next step (NEXT_STEP), as long as such steps have no reward. {_DECLARE}",
            )

    def _read_infos(self, info: Any, envs: Array | slice = slice(None)) -> None:
        """As `_read_info`. A vector's info has an array for each key, and under `_key` which envs have it."""
        if self._banned is not None:
            self._banned[envs] = False
        info = info if isinstance(info, dict) else {}
        if not (info or self._mask_method):
            return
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
        self._actions[envs] = actions
        seen, rewards, ended, cut, info = self._step_all()
        after, over = self._observed(seen), ended | cut
        rewards, terminated, truncated = rewards[envs], ended[envs], (cut > ended)[envs]
        self._read_infos(info)
        finals = {env: self._final(env, after, info) for env in envs[truncated].tolist()}
        if self.infos.keys and isinstance(info, dict):
            counted = envs[np.isin(envs, self._playing)] if self._once else envs
            # The `info` of these is that of a reset.
            aside = over[counted] & (self._mode is AutoresetMode.SAME_STEP)
            self.infos.add_vector(info, counted[~aside])
            self.infos.add_vector(info.get("final_info"), counted[aside])
        if self.options.stage and self._takes_masks:  # Its own reset would give them no options.
            self._reset_each(over, after)
        elif self._mode is AutoresetMode.NEXT_STEP:
            self._resetting = over
            # Nobody would be ready for the step that resets them.
            if np.count_nonzero(over) == self.size and not self._once:
                seen, *_, info = self._step_all()
                after, self._resetting = self._observed(seen), ~over
                self._read_infos(info)
        elif self._mode is AutoresetMode.DISABLED and over.any():
            self._reset_some(over, after)
        self.observations = after
        if self._once and over.any():
            self.retire(envs[terminated | truncated])
        outcome = Outcome(envs, rewards, terminated, truncated, finals)
        if self.options.stage and not (self._takes_masks or self._once):
            self._ended += int(np.count_nonzero(over))
            if self._outdated(self._given, self._ended, self.size):
                outcome.broken.update(enumerate(after))
                self._reset_all()
        return outcome

    def cut_off(self, envs: list[int]) -> Outcome:
        chosen = np.isin(np.arange(self.size), envs)
        if not (chosen.all() or self._takes_masks):
            return Outcome.of([], {}, {})
        broken = {env: self.observations[env].copy() for env in envs}
        if chosen.all() and not (self.options.random and self._takes_masks):
            self._reset_all()
        else:
            self._reset_each(chosen, self.observations)
        return Outcome.of([], {}, broken)

    def _reset_each(self, chosen: Array, observations: Array) -> None:
        """One by one if each needs its own draw."""
        if self.options.random:
            for env in np.flatnonzero(chosen):
                self._reset_some(np.arange(self.size) == env, observations)
        elif chosen.any():
            self._reset_some(chosen, observations)

    def _reset_some(self, chosen: Array, observations: Array, seed: int | None = None) -> None:
        options = (self._draw(self.options, int(chosen.argmax())) or {}) | {"reset_mask": chosen.copy()}
        fresh, info = contract.reset(self._vector, seed, options, self._activity)
        observations[chosen], self.stages[chosen] = self._observed(fresh)[chosen], self.options.stage
        self._read_infos(info, chosen)

    def _final(self, env: int, after: Array, info: dict[str, Any]) -> Array:
        if self._mode is not AutoresetMode.SAME_STEP:
            return np.array(after[env])
        if (key := next((key for key in _FINAL_KEYS if key in info), None)) is None:
            raise BrokenContract("A vector env in SAME_STEP mode must put final_obs in its info.")
        return contract.observation(info[key][env], self._space).copy()

    def retire(self, envs: Array) -> None:
        self._playing = self._playing[~np.isin(self._playing, envs)]

    def close(self) -> None:
        close_all([self._instance], self._activity)


def _masks_of_each(vector: Any) -> Any:
    """Gymnasium's own vectors can call a method of their envs."""
    inner = vector.unwrapped
    if isinstance(inner, SyncVectorEnv | AsyncVectorEnv) and all(
        inner.call("has_wrapper_attr", "action_masks")
    ):
        return lambda: inner.call("action_masks")
    return None
