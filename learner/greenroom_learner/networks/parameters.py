"""The networks' parameters as one flat buffer: their names, their places and their first values."""

import itertools
import math
from collections.abc import Mapping
from typing import Any, TypeVar

import numpy as np

from greenroom_core.base.arrays import Array
from greenroom_core.network.architecture import Architecture
from greenroom_core.network.sampling import ActionLayout

_INITIAL_LOG_STD = -0.5

T = TypeVar("T", bound=Any)  # An array or a tensor.


class ParameterLayout:
    """The trunk, if there is one, then the policy, then the critic. `inputs` is what the last two take."""

    def __init__(
        self, architecture: Architecture, inputs: int, seed: int, trunk: Mapping[str, Array] = {}
    ) -> None:
        action = ActionLayout(architecture.spaces.action)
        initial = {**trunk, **_initial(inputs, architecture.hidden, action, np.random.default_rng(seed))}
        self.shapes = {name: array.shape for name, array in initial.items()}
        self.initial = self.flatten(initial)
        self.size = len(self.initial)
        critic = sum(array.size for name, array in initial.items() if name.startswith("critic."))
        self.trunk = slice(0, sum(array.size for array in trunk.values()))
        self.policy = slice(self.trunk.stop, self.size - critic)
        self.critic = slice(self.policy.stop, self.size)
        self._depth = len(architecture.hidden) + 1

    def named(self, flat: T) -> dict[str, T]:
        """Views into a buffer laid out like the parameters, or like their first part."""
        views, start = {}, 0
        for name, shape in self.shapes.items():
            if start < len(flat):
                views[name] = flat[start : (start := start + math.prod(shape))].reshape(shape)
        return views

    def layers(self, named: Mapping[str, T], network: str) -> list[tuple[T, T]]:
        """Each layer's weight [outputs, inputs] and bias."""
        return [(named[f"{network}.{i}.weight"], named[f"{network}.{i}.bias"]) for i in range(self._depth)]

    def flatten(self, tensors: Mapping[str, Array], prefix: str = "") -> Array:
        return np.concatenate([tensors[prefix + name].ravel() for name in self.shapes]).astype(np.float32)


def _initial(
    inputs: int, hidden: tuple[int, ...], action: ActionLayout, rng: np.random.Generator
) -> dict[str, Array]:
    tensors: dict[str, Array] = {}
    if action.means:
        tensors["policy.log_std"] = np.full(action.means, _INITIAL_LOG_STD)
    # The critic starts at exactly zero, so that the scale of the rewards makes no difference.
    for name, outputs, head_gain in (("policy", action.logits + action.means, 0.01), ("critic", 1, 0.0)):
        for i, (before, after) in enumerate(itertools.pairwise([inputs, *hidden, outputs])):
            gain = head_gain if i == len(hidden) else math.sqrt(2)
            tensors[f"{name}.{i}.weight"] = gain * _orthogonal(after, before, rng)
            tensors[f"{name}.{i}.bias"] = np.zeros(after)
    return tensors


def _orthogonal(rows: int, columns: int, rng: np.random.Generator) -> Array:
    q, r = np.linalg.qr(rng.standard_normal((max(rows, columns), min(rows, columns))))
    q *= np.sign(np.diag(r))
    return q if rows >= columns else q.T
