"""The built-in policy and critic, run in NumPy."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from greenroom_core import arrays
from greenroom_core.arrays import Array
from greenroom_core.messages import Weights
from greenroom_core.sampling import distribution
from greenroom_core.spaces import Discrete, Spaces

OBSERVATION_CLIP = 10.0
VARIANCE_FLOOR = 1e-8


@dataclass(frozen=True, eq=False)
class Architecture:
    """What it takes, besides the tensors, to run a policy."""

    spaces: Spaces
    hidden: tuple[int, ...]
    activation: str

    def to_json(self) -> dict[str, Any]:
        return {"spaces": self.spaces.to_json(), "hidden": list(self.hidden), "activation": self.activation}

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Self:
        return cls(Spaces.from_json(data["spaces"]), tuple(data["hidden"]), data["activation"])


class _Network:
    def __init__(self, name: str, architecture: Architecture, tensors: Mapping[str, Array]) -> None:
        self._space = architecture.spaces.observation
        self._tanh = architecture.activation == "tanh"
        self._layers = [
            (np.ascontiguousarray(tensors[f"{name}.{i}.weight"].T), tensors[f"{name}.{i}.bias"])
            for i in range(len(architecture.hidden) + 1)
        ]
        if not isinstance(self._space, Discrete):
            self._mean = tensors["observation.mean"].astype(np.float32)
            self._scale = ((tensors["observation.variance"] + VARIANCE_FLOOR) ** -0.5).astype(np.float32)

    def __call__(self, observations: Array) -> Array:
        weight, bias = self._layers[0]
        if isinstance(self._space, Discrete):
            x = weight[observations - self._space.start]  # The product with a one-hot row.
        else:
            x = observations.reshape(len(observations), -1).astype(np.float32, copy=False) - self._mean
            x *= self._scale
            x = np.minimum(np.maximum(x, -OBSERVATION_CLIP, out=x), OBSERVATION_CLIP, out=x) @ weight
        x += bias
        for weight, bias in self._layers[1:]:
            x = (np.tanh(x, out=x) if self._tanh else np.maximum(x, 0, out=x)) @ weight
            x += bias
        return np.asarray(x)


class ActingPolicy:
    """Every method takes a batch of raw observations."""

    def __init__(self, architecture: Architecture, tensors: Mapping[str, Array], version: int = 0) -> None:
        self.version = version
        self._network = _Network("policy", architecture, tensors)
        self._distribution = distribution(architecture.spaces.action, tensors.get("policy.log_std"))
        self.to_env = self._distribution.to_env

    @classmethod
    def from_weights(cls, weights: Weights) -> Self:
        tensors, header = arrays.unpack(weights.data)
        return cls(Architecture.from_json(header["architecture"]), tensors, weights.version)

    def sample(self, observations: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        """Actions as the learner scores them, and their log-probabilities."""
        return self._distribution.sample(self._network(observations), rng)

    def act(self, observations: Array, rng: np.random.Generator | None) -> Array:
        """Actions for the env: sampled with `rng`, or the likeliest without one."""
        if rng is None:
            return self.to_env(self._distribution.likeliest(self._network(observations)))
        return self.to_env(self.sample(observations, rng)[0])


class Critic:
    def __init__(self, architecture: Architecture, tensors: Mapping[str, Array]) -> None:
        self._network = _Network("critic", architecture, tensors)
        self._mean, self._std = float(tensors["value.mean"]), float(tensors["value.std"])

    def __call__(self, observations: Array) -> Array:
        """Values in the env's reward units."""
        return self._network(observations)[:, 0].astype(np.float64) * self._std + self._mean


def to_weights(version: int, architecture: Architecture, tensors: Mapping[str, Array]) -> Weights:
    """What a worker needs of `tensors`: the policy and its normaliser."""
    needed = {name: array for name, array in tensors.items() if name.startswith(("policy.", "observation."))}
    data = arrays.pack(needed, {"version": version, "architecture": architecture.to_json()})
    return Weights(version, digest(data), data)


def digest(data: bytes) -> bytes:
    return hashlib.sha256(data).digest()
