"""What the policy and the critic share, where there is any: encoders, and then memory."""

import math
import warnings
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from greenroom_core.base.arrays import Array
from greenroom_core.network.architecture import Architecture
from greenroom_core.network.description import ENCODER, Cnn, Layer, describe
from greenroom_learner.networks.on_torch import compiled

if TYPE_CHECKING:
    from greenroom_core.network.user_encoder import UserEncoder

_CELLS: dict[str, type[nn.GRU | nn.LSTM]] = {"gru": nn.GRU, "lstm": nn.LSTM}

# The flat buffer is not in cuDNN's own order. Its copy for each call costs little beside the recurrence.
warnings.filterwarnings("ignore", "RNN module weights are not part of single contiguous chunk")


class DeviceSequences(NamedTuple):
    """How a minibatch's rows make up sequences, for the memory."""

    firsts: Tensor  # The first row of each.
    places: Tensor  # Where each row lies when they stand side by side, padded to [longest, sequences].
    longest: int


def cnn(description: Cnn, parameters: Mapping[str, Tensor], pixels: Tensor) -> Tensor:
    """[n, features], from pixels [n, height, width, channels] that are not yet scaled."""
    if compiled.suits(parameters[description.dense.weight].detach()):
        return compiled.cnn(description, parameters, pixels)
    x = pixels.float().permute(0, 3, 1, 2)
    for i, layer in enumerate(description.convolutions):
        weight, bias = layer.read(parameters)
        if not i:  # The first weights take the pixels' scale, since there are far fewer of them.
            weight = weight * description.image.scale
        x = functional.conv2d(x, weight.permute(0, 3, 1, 2), bias, layer.stride).relu_()
    return functional.linear(x.permute(0, 2, 3, 1).flatten(1), *description.dense.read(parameters)).relu_()


class Trunk:
    """`initial` has its parameters' first values, in the order of the flat buffer."""

    def __init__(self, architecture: Architecture, seed: int, folders: Sequence[str] = ()) -> None:
        torch.default_generator.manual_seed(seed)
        self._plain = architecture.plain
        self.module: UserEncoder | None = None
        self.initial: dict[str, Array] = {}
        if architecture.module:
            from greenroom_core.network import user_encoder  # It imports Gymnasium, for the space.

            self.module = user_encoder.UserEncoder(architecture, folders)
            self.initial = {n: each.detach().numpy() for n, each in self.module.named_parameters(ENCODER)}
        self.network = describe(architecture, self.module.size if self.module else 0)
        for each in self.network.cnns:
            self.initial |= _initial(each.layers)
        self._cell: nn.GRU | nn.LSTM | None = None
        if memory := self.network.memory:
            self._cell = _CELLS[memory.cell](memory.of_input.shape[1], memory.size)
            values = _initial([memory.of_input, memory.of_state])
            self.initial |= {name: values[name] for name in memory.shapes}

    def buffers(self) -> dict[str, Tensor]:
        """What the user's module holds besides its parameters."""
        return dict(self.module.named_buffers(ENCODER)) if self.module else {}

    def move(self, device: torch.device) -> dict[str, Tensor]:
        """Returns the parameters that torch's modules hold. They read those, whatever a call is given."""
        held: dict[str, Tensor] = {}
        if self.module:
            self.module.train_on(device)
            held |= self.module.named_parameters(ENCODER)
        if self._cell and self.network.memory:
            held |= zip(self.network.memory.shapes, self._cell.to(device).parameters(), strict=True)
        return held

    def arrange(self, images: Sequence[Tensor]) -> list[Tensor]:
        """A batch's images as a call takes them. They keep their dtype until a minibatch needs them."""
        if self.module:
            return list(images)
        pairs = zip(self.network.cnns, images, strict=True)
        return [each.image.channels_last(batch).contiguous() for each, batch in pairs]

    def __call__(
        self,
        parameters: Mapping[str, Tensor],
        features: Tensor,
        images: Sequence[Tensor],
        states: Tensor | None,
        sequences: DeviceSequences | None = None,
    ) -> tuple[Tensor, Tensor | None]:
        """What a critic takes, of which the policy takes all but the last `network.critic_only`.

        Without sequences each row is one step, and the states after it come too.
        """
        if not (hidden := self.network.critic_only) or self._plain:
            return self._encode(parameters, features, images, states, sequences)
        x, after = self._encode(parameters, features[:, :-hidden], images, states, sequences)
        return torch.cat([x, features[:, -hidden:]], 1), after

    def _encode(
        self,
        parameters: Mapping[str, Tensor],
        features: Tensor,
        images: Sequence[Tensor],
        states: Tensor | None,
        sequences: DeviceSequences | None,
    ) -> tuple[Tensor, Tensor | None]:
        x = features
        if self.module:
            x = self.module(features, images)
        elif images:
            pairs = zip(self.network.cnns, images, strict=True)
            x = torch.cat([*(cnn(each, parameters, batch) for each, batch in pairs), features], 1)
        if states is None:
            return x, None
        if sequences is None:
            recalled, after = self._recur(x[None], states)
            return torch.cat([recalled[0], x], 1), after
        _, places, longest = sequences
        padded = x.new_zeros(longest * len(states), x.shape[1]).index_copy(0, places, x)
        recalled = self._recur(padded.view(longest, len(states), -1), states)[0]
        return torch.cat([recalled.flatten(0, 1).index_select(0, places), x], 1), None

    def _recur(self, x: Tensor, states: Tensor) -> tuple[Tensor, Tensor]:
        assert self._cell
        if isinstance(self._cell, nn.GRU):
            recalled, h = self._cell(x, states[None].contiguous())
            return recalled, h[0]
        recalled, (h, c) = self._cell(x, tuple(half[None].contiguous() for half in states.chunk(2, 1)))
        return recalled, torch.cat([h[0], c[0]], 1)


def _initial(layers: Sequence[Layer]) -> dict[str, Array]:
    values: dict[str, Array] = {}
    for layer in layers:
        outputs, *inputs = layer.shape
        weight = nn.init.orthogonal_(torch.empty(outputs, math.prod(inputs)), layer.gain)
        values |= {layer.weight: weight.view(layer.shape).numpy(), layer.bias: torch.zeros(outputs).numpy()}
    return values
