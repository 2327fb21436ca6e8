"""`greenroom.load_policy`."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from greenroom_core.arrays import Array
from greenroom_core.checkpoint import Checkpoint
from greenroom_core.errors import UsageError
from greenroom_core.policy import ActingPolicy, Critic
from greenroom_core.run_folder import open_checkpoint
from greenroom_core.spaces import Discrete


class Policy:
    """A trained policy, with the normalisers that it was trained with. Get one from `load_policy`."""

    def __init__(self, checkpoint: Checkpoint, seed: int | None) -> None:
        self._spaces = checkpoint.architecture.spaces
        self._policy = ActingPolicy(checkpoint.architecture, checkpoint.tensors)
        self._critic = Critic(checkpoint.architecture, checkpoint.tensors)
        self._rng = np.random.default_rng(seed)

    def act(self, obs: Any, deterministic: bool = True) -> Any:
        """The env's action for a raw observation, or an array of actions for a batch of them."""
        batch, single = self._batch(obs)
        actions = self._policy.act(batch, None if deterministic else self._rng)
        if not single:
            return actions
        return int(actions[0]) if isinstance(self._spaces.action, Discrete) else actions[0, ...]

    def value(self, obs: Any) -> Any:
        """The critic's estimate of the discounted return, in the env's reward units; an array for a batch."""
        batch, single = self._batch(obs)
        values = self._critic(batch)
        return float(values[0]) if single else values

    def reset(self) -> None:
        """Call between episodes. It forgets recurrent state, of which an MLP has none."""

    def _batch(self, obs: Any) -> tuple[Array, bool]:
        space = self._spaces.observation
        try:
            array = np.asarray(obs, np.float64)
        except (TypeError, ValueError):
            hint = " env.reset() returns (observation, info)." if isinstance(obs, tuple) else ""
            raise UsageError(
                f"The policy takes an observation from {space}, not a {type(obs).__name__}.{hint}"
            ) from None
        single = array.shape == space.shape
        if not single and (array.shape[1:] != space.shape or array.size == 0):
            raise UsageError(f"The policy takes observations of shape {space.shape}, not {array.shape}.")
        if not np.isfinite(array).all():
            raise UsageError("The observation holds a NaN or an infinity.")
        if isinstance(space, Discrete):
            if not space.holds(array):
                raise UsageError(f"The observation {obs} is not in {space}.")
            array = array.astype(np.int64)
        return (array[None] if single else array), single


def load_policy(
    run: str | os.PathLike[str], checkpoint: str | int | os.PathLike[str] = "best", *, seed: int | None = None
) -> Policy:
    """Loads a policy. It needs no Redis, GPU, torch or env.

    `run` is a run folder, "latest" or a checkpoint file. `checkpoint` is "best" (or the last, with a warning,
    if nothing was scored), "last", a number of steps or a file. `seed` is for `act(deterministic=False)`.
    """
    which = Path(checkpoint) if isinstance(checkpoint, os.PathLike) else checkpoint
    return Policy(open_checkpoint(os.fspath(run), which)[1].checkpoint, seed)
