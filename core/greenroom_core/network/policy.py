"""The policy and the critic, run without torch. Only an encoder of the user's own brings torch in."""

import functools
import hashlib
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from greenroom_core.base import arrays
from greenroom_core.base.arrays import Array
from greenroom_core.network import layers
from greenroom_core.network.architecture import Architecture
from greenroom_core.network.inputs import Image
from greenroom_core.network.native import library
from greenroom_core.network.native import mlp as native
from greenroom_core.network.native.cnn import NativeCnn
from greenroom_core.network.sampling import distribution
from greenroom_core.network.scaling import Scaling, variance_for_older_workers
from greenroom_core.protocol.messages import Weights
from greenroom_core.spaces.masks import BANNED_LOGIT

ACTING = ("observation.", "encoder.", "memory.", "policy.")  # The tensors that a worker needs.

Tensors = Mapping[str, Array]


class _Trunk:
    """From raw observations to what the MLPs take."""

    def __init__(self, architecture: Architecture, tensors: Tensors, module: Any) -> None:
        self._architecture, self._inputs, self._tensors = architecture, architecture.inputs, tensors
        self._module = module
        images = () if module else self._inputs.images
        self._cnns = [_cnn(f"encoder.{i}", image, tensors) for i, image in enumerate(images)]
        self._scaling = Scaling.of(tensors, precise=self._inputs.precise)

    def __call__(self, observations: Array, states: Array | None) -> tuple[Array, Array | None]:
        parts = self._inputs.split(observations)
        x, images = self._inputs.features(parts, self._scaling), parts.images
        if math.isnan(np.vdot(x, x)):  # A missing number counts as its mean, and the others still tell.
            x[np.isnan(x)] = 0
        if self._module:
            x = self._module.in_numpy(x, images)
        elif images:
            x = np.hstack([*(cnn(batch) for cnn, batch in zip(self._cnns, images, strict=True)), x])
        if size := self._architecture.state_size:
            states = np.zeros((len(x), size), np.float32) if states is None else states
            recalled, states = layers.recur(self._architecture.memory, self._tensors, x, states)
            x = np.hstack([recalled, x])
        return x, states


def _cnn(name: str, image: Image, tensors: Tensors) -> Callable[[Array], Array]:
    """From images as the env gave them to features [n, size]."""
    depth = len(image.layers()[0]) + 1
    parameters = [tensors[f"{name}.{i}.{kind}"] for i in range(depth) for kind in ("weight", "bias")]
    if library.load() is None:
        return lambda batch: layers.cnn(image, parameters, image.channels_last(batch))
    compiled = NativeCnn(image, parameters)
    return lambda batch: compiled.forward(image.channels_last(batch))[0]


def _mlp(name: str, architecture: Architecture, tensors: Tensors) -> Callable[[Array], Array]:
    """From features [n, inputs] to outputs [outputs, n]."""
    stack = [
        (tensors[f"{name}.{i}.weight"], tensors[f"{name}.{i}.bias"])
        for i in range(len(architecture.hidden) + 1)
    ]
    widths = [stack[0][0].shape[1], *(len(bias) for _, bias in stack)]
    if native.suits(widths):
        flat = np.concatenate([each.ravel() for layer in stack for each in layer], dtype=np.float32)
        return native.NativeMlp(widths, architecture.activation, flat).outputs
    return functools.partial(layers.mlp, stack, architecture.activation)


class Decision(NamedTuple):
    actions: Array  # As the learner scores them. `to_env` gives the env's.
    log_probs: Array | None  # None for the likeliest actions.
    states: Array | None  # For the next step, if the policy has memory.


class ActingPolicy:
    """Every method takes a batch of raw observations. `states` of None are those of a new episode.

    The user's encoder is looked for in `folders`, unless `earlier` hands its own over.
    """

    def __init__(
        self,
        architecture: Architecture,
        tensors: Tensors,
        version: int = 0,
        folders: Sequence[str] = (),
        earlier: "ActingPolicy | None" = None,
    ) -> None:
        self.version, self.architecture, self.state_size = version, architecture, architecture.state_size
        self._module: Any = earlier._module if earlier else None
        if architecture.module:
            from greenroom_core.user_code.importing import need_torch

            need_torch(architecture.module)
            from greenroom_core.network.user_encoder import UserEncoder

            self._module = self._module or UserEncoder(architecture, folders)
            self._module.load(tensors)
        self.tensors = tensors
        self.trunk = _Trunk(architecture, tensors, self._module)
        self._network = _mlp("policy", architecture, tensors)
        self._distribution = distribution(architecture.spanned_actions, tensors.get("policy.log_std"))
        self.to_env = self._distribution.to_env

    def decide(
        self,
        observations: Array,
        rng: np.random.Generator | None,
        banned: Array | None = None,
        states: Array | None = None,
    ) -> Decision:
        """Samples with `rng`, or takes the likeliest actions without one."""
        x, states = self.trunk(observations, states)
        outputs = self._network(x).T
        if banned is not None:
            logits = outputs[:, : banned.shape[1]]
            np.nan_to_num(logits, copy=False)[banned] = BANNED_LOGIT  # A NaN observation lifts no ban.
        if rng is None:
            return Decision(self._distribution.likeliest(outputs), None, states)
        return Decision(*self._distribution.sample(outputs, rng), states)


class Critic:
    def __init__(self, policy: ActingPolicy, architecture: Architecture, tensors: Tensors) -> None:
        self._trunk, self._network = policy.trunk, _mlp("critic", architecture, tensors)
        self._mean, self._std = float(tensors["value.mean"]), float(tensors["value.std"])

    def __call__(self, observations: Array, states: Array | None = None) -> Array:
        """Values in the env's reward units."""
        values: Array = self._network(self._trunk(observations, states)[0])[0].astype(np.float64)
        return values * self._std + self._mean


def to_weights(version: int, architecture: Architecture, tensors: Tensors) -> Weights:
    needed = {name: array for name, array in tensors.items() if name.startswith(ACTING)}
    if (scale := needed.get("observation.scale")) is not None:
        needed["observation.variance"] = variance_for_older_workers(scale)
    data = arrays.pack(needed, {"version": version, "architecture": architecture.to_json()})
    return Weights(version, digest(data), data)


def digest(data: bytes) -> bytes:
    return hashlib.sha256(data).digest()
