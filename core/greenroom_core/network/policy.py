"""The policy and the critic, run without torch. Only an encoder of the user's own brings torch in."""

import functools
import hashlib
import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from greenroom_core.base import arrays
from greenroom_core.base.arrays import Array
from greenroom_core.base.installed import need_torch
from greenroom_core.network import layers
from greenroom_core.network.architecture import Architecture
from greenroom_core.network.description import (
    ATOMS,
    LAST_ATOM,
    LOG_STD,
    Q_SCALE,
    UNIFORM,
    Cnn,
    Mlp,
    Network,
    describe_stored,
    describe_stored_q,
)
from greenroom_core.network.native import library
from greenroom_core.network.native import mlp as native
from greenroom_core.network.native.cnn import NativeCnn
from greenroom_core.network.sampling import ActionLayout, Uniform, distribution
from greenroom_core.network.scaling import Scaling, variance_for_older_workers
from greenroom_core.protocol.messages import Weights
from greenroom_core.spaces import critic_only, packing
from greenroom_core.spaces.kinds import Box
from greenroom_core.spaces.masks import BANNED_LOGIT

ACTING = ("observation.", "encoder.", "memory.", "policy.")  # The tensors that a worker needs.

Tensors = Mapping[str, Array]


class _Trunk:
    """From raw observations to what the policy's MLP takes. It never reads a `critic_only` key."""

    def __init__(self, architecture: Architecture, network: Network, tensors: Tensors, module: Any) -> None:
        self._inputs, self._tensors, self._module = architecture.for_policy.inputs, tensors, module
        self._space, keys = architecture.spaces.observation, architecture.critic_only
        self._shown = [not hidden for hidden in critic_only.by_leaf(self._space, keys)] if keys else None
        self._memory, self._state_size = network.memory, architecture.state_size
        self._cnns = [_cnn(each, tensors) for each in network.cnns]
        self.scaling = Scaling.of(architecture.policy_tensors(tensors), precise=self._inputs.precise)

    def __call__(self, observations: Array, states: Array | None) -> tuple[Array, Array | None]:
        if self._shown:
            views = packing.views(self._space, observations)
            parts = self._inputs.split_leaves(list(itertools.compress(views, self._shown)))
        else:
            parts = self._inputs.split(observations)
        x, images = self._inputs.features(parts, self.scaling), parts.images
        if math.isnan(np.vdot(x, x)):  # A missing number counts as its mean, and the others still tell.
            x[np.isnan(x)] = 0
        if self._module:
            x = self._module.in_numpy(x, images)
        elif images:
            x = np.hstack([*(cnn(batch) for cnn, batch in zip(self._cnns, images, strict=True)), x])
        if self._memory:
            states = np.zeros((len(x), self._state_size), np.float32) if states is None else states
            recalled, states = layers.recur(self._memory, self._tensors, x, states)
            x = np.hstack([recalled, x])
        return x, states


def _cnn(cnn: Cnn, tensors: Tensors) -> Callable[[Array], Array]:
    """From images as the env gave them to features [n, size]."""
    channels_last = cnn.image.channels_last
    if library.load() is None:
        return lambda batch: layers.cnn(cnn, tensors, channels_last(batch))
    compiled = NativeCnn(cnn, tensors)
    return lambda batch: compiled.forward(channels_last(batch))[0]


def _mlp(mlp: Mlp, tensors: Tensors) -> Callable[[Array], Array]:
    """From features [n, inputs] to outputs [outputs, n]."""
    return _in_c(mlp, tensors).outputs if native.suits(mlp) else layers.mlp(mlp, tensors)


def _in_c(mlp: Mlp, tensors: Tensors, scaling: Scaling | None = None) -> native.NativeMlp:
    flat = np.concatenate([each.ravel() for layer in mlp.read(tensors) for each in layer], dtype=np.float32)
    return native.NativeMlp(mlp, flat, scaling)


def _banning(outputs: Array, banned: Array | None) -> Array:
    if banned is not None:
        logits = outputs[:, : banned.shape[1]]
        np.nan_to_num(logits, copy=False)[banned] = BANNED_LOGIT  # A NaN observation lifts no ban.
    return outputs


class Decision(NamedTuple):
    actions: Array  # As the learner scores them. `to_env` gives the env's.
    log_probs: Array | None  # None for the likeliest actions.
    states: Array | None  # For the next step, if the policy has memory.


class ActingPolicy:
    """Every method takes a batch of raw observations. `states` of None are those of a new episode.

    The user's encoder is looked for in `folders`, unless `earlier` hands its own over. Only a policy that
    `explores`, which is an actor's, heeds `UNIFORM`.
    """

    def __init__(
        self,
        architecture: Architecture,
        tensors: Tensors,
        version: int = 0,
        folders: Sequence[str] = (),
        earlier: "ActingPolicy | None" = None,
        *,
        explores: bool = False,
    ) -> None:
        self.version, self.architecture, self.state_size = version, architecture, architecture.state_size
        self._module: Any = earlier._module if earlier else None
        if architecture.module:
            need_torch(f"The policy's module, {architecture.module},")
            from greenroom_core.network.user_encoder import UserEncoder

            self._module = self._module or UserEncoder(architecture, folders)
            self._module.load(tensors)
        self.tensors = tensors
        network = describe_stored(architecture, tensors)
        self.trunk = _Trunk(architecture, network, tensors, self._module)
        self._layers, scaling = network.policy, self.trunk.scaling
        # Where the trunk only scales a Box, the C code does that as it reads each row.
        only_scales = architecture.plain and isinstance(architecture.spaces.observation, Box)
        in_one_call = only_scales and scaling.mean.dtype == np.float32 and native.suits(network.policy)
        self._with_trunk = _in_c(network.policy, tensors, scaling) if in_one_call else None
        space, squashed = architecture.spanned_actions, architecture.squashed
        self._distribution = distribution(space, tensors.get(LOG_STD), squashed=squashed)
        self.to_env = self._distribution.to_env
        self._uniform_chance = float(tensors[UNIFORM]) if explores and squashed else 0.0
        self._uniform = Uniform(space) if self._uniform_chance else None

    @functools.cached_property
    def _mlp(self) -> Callable[[Array], Array]:
        return _mlp(self._layers, self.tensors)

    def outputs(self, features: Array, banned: Array | None = None) -> Array:
        """[n, outputs], from what the `trunk` gave."""
        return _banning(self._mlp(features).T, banned)

    def likeliest(self, features: Array, banned: Array | None = None) -> Array:
        """The actions, from what the `trunk` gave."""
        return self._distribution.likeliest(self.outputs(features, banned))

    def decide(
        self,
        observations: Array,
        rng: np.random.Generator | None,
        banned: Array | None = None,
        states: Array | None = None,
    ) -> Decision:
        """Samples with `rng`, or takes the likeliest actions without one."""
        if self._with_trunk:
            x = observations.reshape(len(observations), self.architecture.inputs.size)
            outputs = _banning(self._with_trunk.outputs(x).T, banned)
        else:
            x, states = self.trunk(observations, states)
            outputs = self.outputs(x, banned)
        if rng is None:
            return Decision(self._distribution.likeliest(outputs), None, states)
        actions, log_probs = self._distribution.sample(outputs, rng)
        if self._uniform and len(rows := np.flatnonzero(rng.random(len(x)) < self._uniform_chance)):
            its_bans = None if banned is None else banned[rows]
            actions[rows], log_probs[rows] = self._uniform.sample(len(rows), its_bans, rng)
        return Decision(actions, log_probs, states)


def _for_critic(policy: ActingPolicy, features: Array, observations: Array) -> Array:
    """What the trunk gave, and then the features that passed it by."""
    if not policy.architecture.critic_only:
        return features
    inputs = policy.architecture.inputs
    every = inputs.features(inputs.split(observations), Scaling.of(policy.tensors, precise=inputs.precise))
    return np.hstack([features, every[:, inputs.shown :]])


class Critic:
    def __init__(self, policy: ActingPolicy, architecture: Architecture, tensors: Tensors) -> None:
        self._policy, self._mlp = policy, _mlp(describe_stored(architecture, tensors).critic, tensors)
        self._mean, self._std = float(tensors["value.mean"]), float(tensors["value.std"])

    def __call__(self, observations: Array, states: Array | None = None) -> Array:
        """Values in the env's reward units."""
        features = _for_critic(self._policy, self._policy.trunk(observations, states)[0], observations)
        values: Array = self._mlp(features)[0].astype(np.float64)
        return values * self._std + self._mean


class QCritics:
    """A squashed policy's critics of actions, asked about its likeliest action."""

    def __init__(self, policy: ActingPolicy, architecture: Architecture, tensors: Tensors) -> None:
        described = describe_stored_q(describe_stored(architecture, tensors), tensors)
        self._policy, self._mlps = policy, [_mlp(each, tensors) for each in described]
        self._layout, self._scale = ActionLayout(architecture.spaces.action), float(tensors[Q_SCALE])

    def __call__(
        self, observations: Array, states: Array | None = None, banned: Array | None = None
    ) -> Array:
        """Values in the env's reward units."""
        features, layout = self._policy.trunk(observations, states)[0], self._layout
        likeliest = self._policy.likeliest(features, banned).reshape(len(features), -1)
        choices, values = np.hsplit(likeliest, [len(layout.counts)])
        one_hot = np.zeros((len(features), layout.logits), np.float32)
        np.put_along_axis(one_hot, choices.astype(np.int64) + layout.places[:, 0], 1, 1)
        inputs = np.hstack(
            [_for_critic(self._policy, features, observations), values, one_hot], dtype=np.float32
        )
        logits = np.array([mlp(inputs) for mlp in self._mlps], np.float64)
        weights = np.exp(logits - logits.max(1, keepdims=True))
        means: Array = np.linspace(-LAST_ATOM, LAST_ATOM, ATOMS) @ weights / weights.sum(1)
        return self._scale * means.mean(0)  # type: ignore[no-any-return]


def stored_critic(policy: ActingPolicy) -> Critic | QCritics | None:
    """Of a policy with a checkpoint's tensors, which hold all of a critic or none of it."""
    architecture, tensors = policy.architecture, policy.tensors
    if architecture.squashed and Q_SCALE in tensors:
        return QCritics(policy, architecture, tensors)
    return Critic(policy, architecture, tensors) if "value.mean" in tensors else None


def to_weights(version: int, architecture: Architecture, tensors: Tensors) -> Weights:
    needed = {name: array for name, array in tensors.items() if name.startswith(ACTING)}
    if (scale := needed.get("observation.scale")) is not None:
        needed["observation.variance"] = variance_for_older_workers(scale)
    data = arrays.pack(needed, {"version": version, "architecture": architecture.to_json()})
    return Weights(version, digest(data), data)


def digest(data: bytes) -> bytes:
    return hashlib.sha256(data).digest()
