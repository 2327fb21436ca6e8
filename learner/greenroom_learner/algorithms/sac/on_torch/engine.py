"""A gradient step in torch: for images, a user's module, a GPU, or a machine without the C code."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from typing import Any

import numpy as np
import torch
from torch import Tensor

from greenroom_core.base.arrays import Array
from greenroom_core.base.torch_arrays import as_tensor
from greenroom_core.network.architecture import Architecture
from greenroom_core.network.description import ATOMS, LAST_ATOM
from greenroom_core.network.sampling import ActionLayout
from greenroom_learner.algorithms.sac.engine import TINY, Minibatch, Noise, Step, Sums
from greenroom_learner.algorithms.sac.networks import SacNetworks
from greenroom_learner.algorithms.sac.on_torch import loss
from greenroom_learner.algorithms.sac.on_torch.networks import TorchMlp, TorchTrunk, as_array
from greenroom_learner.networks.on_torch import precision
from greenroom_learner.networks.on_torch.trunk import Trunk

_TRUNK_RATE = 0.1  # Of the critics' step size. Nothing holds an encoder's weights to one length.
# The norms hide the mean of an encoder's features from the loss, so it wanders. Actors use the running
# statistics, which must keep up with it.
_TRUNK_MOMENTUM = 0.1


class TorchEngine:
    """`threads_now` says how many threads to use, and is asked before each step."""

    library, threads = "torch", 1

    def __init__(
        self,
        architecture: Architecture,
        seed: int,
        device: torch.device,
        folders: Sequence[str] = (),
        threads_now: Callable[[], int] = lambda: 1,
        *,
        bfloat16: bool = False,
    ) -> None:
        self._device, self._threads_now, self._bfloat16 = device, threads_now, bfloat16
        precision.allow_tf32(device, allowed=False)
        trunk = Trunk(architecture, seed, folders)
        self.networks = networks = SacNetworks.of(trunk.network)
        self._trunk = TorchTrunk(trunk, architecture.inputs.images, device)
        self._layout = loss.DeviceLayout(ActionLayout(architecture.spaces.action), device)
        self._firsts = self._layout.places[:, 0]
        self._seen = slice(trunk.network.policy.widths[0])  # The features that the policy takes.
        self._atoms = torch.linspace(-LAST_ATOM, LAST_ATOM, ATOMS, device=device)
        self._state = state = {name: self._moved(each) for name, each in networks.initial(seed).items()}
        self._policy = TorchMlp(networks.policy, state["policy.parameters"], state["policy.statistics"])
        state["policy.adam"] = self._policy.adam
        self._critics: list[TorchMlp] = []
        self._targets: list[TorchMlp] = []
        for number, each in enumerate(networks.critics):
            name = f"critic.{number}"
            self._critics.append(TorchMlp(each, state[f"{name}.parameters"], state[f"{name}.statistics"]))
            self._targets.append(TorchMlp(each, state[f"{name}.target"], state[f"{name}.statistics"]))
            state[f"{name}.adam"] = self._critics[-1].adam
        state |= self._trunk.named | dict(self._trunk.buffers())
        state |= {"trunk.adam": self._trunk.adam} if self._trunk.named else {}
        self._sums = torch.zeros(len(Sums._fields), device=device)

    def _moved(self, each: Any) -> Any:
        if isinstance(each, np.ndarray):
            return as_tensor(each).to(self._device)
        if isinstance(each, Noise):
            return Noise(*map(self._moved, each))
        return each and [self._moved(image) for image in each]

    def step(self, minibatch: Minibatch[Array], step: Step) -> None:
        if (threads := self._threads_now()) != torch.get_num_threads():
            torch.set_num_threads(threads)
        if self._trunk.named:
            critics, policy = (
                each._replace(momentum=max(each.momentum, _TRUNK_MOMENTUM))
                for each in (step.critics, step.policy)
            )
            step = step._replace(critics=critics, policy=policy)
        batch, n = Minibatch[Tensor](*map(self._moved, minibatch)), len(minibatch.rewards)
        encoded = self._encode(batch, slice(0, n))
        with torch.no_grad():
            next_features = self._encode(batch, slice(n, None))
        features = encoded.detach().requires_grad_(encoded.requires_grad)  # Both losses' slopes meet here.
        finite = self._train_critics(batch, features, next_features, step)
        if batch.noise:
            finite &= self._train_policy(batch, features, batch.noise, step)
        if encoded.requires_grad:
            encoded.backward(features.grad)  # type: ignore[no-untyped-call]
            finite &= self._trunk.descend(step.critics._replace(size=_TRUNK_RATE * step.critics.size))
        self._sums[4] += ~finite

    def _encode(self, batch: Minibatch[Tensor], rows: slice) -> Tensor:
        with torch.autocast(self._device.type, torch.bfloat16) if self._bfloat16 else nullcontext():
            return self._trunk(
                batch.features[rows], (each[rows] for each in batch.images), batch.shifts[:, :, rows]
            )

    def _train_critics(
        self, batch: Minibatch[Tensor], features: Tensor, next_features: Tensor, step: Step
    ) -> Tensor:
        """Both halves pass through a critic as one batch, so that its norms treat them alike."""
        now, after = slice(0, len(features)), slice(len(features), None)
        outputs = self._policy(next_features[:, self._seen])
        choices, values = self._heads(outputs, batch, after, batch.next_noise)
        inputs = torch.cat([features, next_features])
        inputs = torch.cat([inputs, torch.cat([batch.values, values.drawn])], 1) if values else inputs
        ones = torch.cat([batch.choices, choices.drawn]) + self._firsts if choices else None

        with torch.no_grad():
            first, second = (target(inputs, ones, after, 0).softmax(1) for target in self._targets)
            chances = torch.where((second @ self._atoms < first @ self._atoms)[:, None], second, first)
            wanted = loss.projected(chances, batch.rewards, batch.discounts, self._atoms)
        logits = [critic(inputs, ones, now, step.critics.momentum) for critic in self._critics]
        losses = torch.stack([loss.critic_loss(each, wanted) for each in logits])
        losses.sum().backward()  # type: ignore[no-untyped-call]
        self._sums[:2] += torch.stack([losses[0], (logits[0].softmax(1) @ self._atoms).mean()]).detach()
        finite = torch.stack([critic.descend(step.critics) for critic in self._critics]).all()
        for critic, target in zip(self._critics, self._targets, strict=True):
            target.parameters.lerp_(critic.parameters, step.target_rate)
        return finite

    def _train_policy(
        self, batch: Minibatch[Tensor], features: Tensor, noise: Noise[Tensor], step: Step
    ) -> Tensor:
        """While it is held to demonstrations it trains the trunk too, which must serve to copy them."""
        n, shown, inputs = len(features), slice(step.shown), features.detach()
        outputs = self._policy(
            (features if step.shown else inputs)[:, self._seen], momentum=step.policy.momentum
        )
        choices, values = self._heads(outputs, batch, slice(0, n), noise)
        inputs = torch.cat([inputs, values.drawn], 1) if values else inputs
        gain, cloning = outputs.new_zeros(n), []
        if choices:
            value = choices.expected_value(
                lambda each: self._judge(inputs, each), batch.judged, batch.choices
            )
            gain = gain + value + step.choice_temperature * (entropy := choices.entropy())
            cloning += [choices.cloning_loss(batch.choices[shown])] if step.shown else []
            self._sums[2] += entropy.detach().mean()
        if values:
            value = self._lower_value(inputs, choices.drawn + self._firsts if choices else None)
            gain = gain + value + step.value_temperature * (entropy := values.entropy())
            cloning += [values.cloning_loss(batch.values[shown])] if step.shown else []
            self._sums[3] += entropy.detach().mean()
        (slope,) = torch.autograd.grad(-gain.sum(), outputs, retain_graph=bool(cloning))
        units = self._moved(step.units)
        if cloning:  # The two are in different units, so the first is given a size of `freedom` in each row.
            unit = 1 if units is None else units
            slope = slope * (step.freedom * ((slope * unit).square().sum() / n + TINY).rsqrt())
            slope = slope + torch.autograd.grad(torch.stack(cloning).sum(), outputs)[0] / unit**2
        outputs.backward(slope / n)  # type: ignore[no-untyped-call]
        return self._policy.descend(step.policy, units)

    def _heads(
        self, outputs: Tensor, batch: Minibatch[Tensor], rows: slice, noise: Noise[Tensor]
    ) -> tuple[loss.Choices | None, loss.Values | None]:
        layout, banned = self._layout, None if batch.banned is None else batch.banned[rows]
        return (
            loss.Choices(layout, outputs[:, : layout.logits], banned, noise.races) if layout.logits else None,
            loss.Values(outputs[:, layout.logits :], noise.normals) if layout.means else None,
        )

    def _judge(self, inputs: Tensor, choices: Tensor) -> Tensor:
        n, k, wholes = choices.shape
        repeated = inputs[:, None].expand(n, k, -1).flatten(0, 1)
        return self._lower_value(repeated, choices.reshape(-1, wholes) + self._firsts).view(n, k)

    def _lower_value(self, inputs: Tensor, ones: Tensor | None) -> Tensor:
        first, second = (critic(inputs, ones).softmax(1) @ self._atoms for critic in self._critics)
        return torch.where(second < first, second, first)

    def take_sums(self) -> Sums:
        sums, self._sums = self._sums, torch.zeros_like(self._sums)
        return Sums(*sums.tolist())

    def read(self, prefixes: tuple[str, ...] = ("",)) -> dict[str, Array]:
        return {name: as_array(each) for name, each in self._state.items() if name.startswith(prefixes)}

    @torch.no_grad()
    def write(self, state: Mapping[str, Array]) -> None:
        for name, tensor in self._state.items():
            tensor.copy_(torch.tensor(state[name]))
