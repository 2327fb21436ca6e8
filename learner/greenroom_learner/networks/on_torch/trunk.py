"""What the policy and the critic share, where there is any: encoders, and then memory."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from greenroom_core.network.architecture import Architecture
from greenroom_core.network.inputs import Image
from greenroom_learner.networks.on_torch import compiled

if TYPE_CHECKING:
    from greenroom_core.network.user_encoder import UserEncoder


class DeviceSequences(NamedTuple):
    """`shuffle.Sequences` on the device."""

    firsts: Tensor
    places: Tensor
    longest: int


class _Layer(nn.Module):
    def __init__(self, outputs: int, *inputs: int) -> None:
        super().__init__()
        weight = nn.init.orthogonal_(torch.empty(outputs, math.prod(inputs)), math.sqrt(2))
        self.weight = nn.Parameter(weight.view(outputs, *inputs))
        self.bias = nn.Parameter(torch.zeros(outputs))


class Cnn(nn.ModuleList):
    """Channels come last, in its weights too: that is faster on a CPU, and what the actors' NumPy needs."""

    def __init__(self, image: Image) -> None:
        convolutions, flat, self.size = image.layers()
        depths = [image.channels, *(filters for filters, _, _ in convolutions)]
        layers = [
            _Layer(filters, kernel, kernel, depth)
            for (filters, kernel, _), depth in zip(convolutions, depths, strict=False)
        ]
        super().__init__([*layers, _Layer(self.size, flat)])
        self._image, self._strides = image, [stride for _, _, stride in convolutions]

    def forward(self, batch: Tensor) -> Tensor:
        *convolutions, dense = (layer for layer in self if isinstance(layer, _Layer))
        if compiled.suits(dense.weight.detach()):
            return compiled.cnn(self._image, batch, list(self.parameters()))
        x = batch.float().permute(0, 3, 1, 2)
        for layer, stride in zip(convolutions, self._strides, strict=True):
            # The first weights take the pixels' scale, since there are far fewer of them.
            weight = layer.weight * self._image.scale if layer is convolutions[0] else layer.weight
            x = functional.conv2d(x, weight.permute(0, 3, 1, 2), layer.bias, stride).relu_()
        return functional.linear(x.permute(0, 2, 3, 1).flatten(1), dense.weight, dense.bias).relu_()


class _EncoderPerKey(nn.ModuleList):
    """A CNN for each image. The other leaves go on as they are, to columns of their own in the next layer."""

    def __init__(self, architecture: Architecture) -> None:
        networks = [Cnn(image) for image in architecture.inputs.images]
        super().__init__(networks)
        self.size = sum(each.size for each in networks) + architecture.inputs.size

    def forward(self, features: Tensor, images: Sequence[Tensor]) -> Tensor:
        return torch.cat(
            [*(network(batch) for network, batch in zip(self, images, strict=True)), features], 1
        )


class Trunk(nn.Module):
    def __init__(self, architecture: Architecture, folders: Sequence[str]) -> None:
        super().__init__()
        self._images = [] if architecture.module else architecture.inputs.images
        self.encoder: UserEncoder | _EncoderPerKey
        if architecture.module:
            from greenroom_core.network import user_encoder  # It imports Gymnasium, for the space.

            self.encoder = user_encoder.UserEncoder(architecture, folders)
        else:
            self.encoder = _EncoderPerKey(architecture)
        self.size = self.encoder.size
        self.memory: nn.LSTM | nn.GRU | None = None
        if architecture.state_size:
            self.memory = (nn.LSTM if architecture.memory == "lstm" else nn.GRU)(
                self.size, architecture.memory_size
            )
            for name, parameter in self.memory.named_parameters():
                nn.init.orthogonal_(parameter) if name.startswith("weight") else nn.init.zeros_(parameter)
            self.size += architecture.memory_size

    def train_on(self, device: torch.device) -> None:
        self.to(device)
        if not isinstance(self.encoder, _EncoderPerKey):
            self.encoder.train_on(device)

    def arrange(self, images: Sequence[Tensor]) -> list[Tensor]:
        """A batch's images as `forward` takes them. They keep their dtype until a minibatch needs them."""
        if not self._images:
            return list(images)
        return [
            each.channels_last(batch).contiguous() for each, batch in zip(self._images, images, strict=True)
        ]

    def forward(
        self,
        features: Tensor,
        images: Sequence[Tensor],
        states: Tensor | None,
        sequences: DeviceSequences | None = None,
    ) -> tuple[Tensor, Tensor | None]:
        """What the MLPs take. Without sequences each row is one step, and the states after it come too.

        The MLPs see the present beside the memory, which then has only the past to learn.
        """
        x: Tensor = self.encoder(features, images)
        if states is None:
            return x, None
        if sequences is None:
            recalled, after = self._recur(x[None], states)
            return torch.cat([recalled[0], x], 1), after
        padded = x.new_zeros(sequences.longest * len(states), x.shape[1]).index_copy(0, sequences.places, x)
        recalled = self._recur(padded.view(sequences.longest, len(states), -1), states)[0]
        return torch.cat([recalled.flatten(0, 1).index_select(0, sequences.places), x], 1), None

    def _recur(self, x: Tensor, states: Tensor) -> tuple[Tensor, Tensor]:
        assert self.memory
        if isinstance(self.memory, nn.GRU):
            recalled, h = self.memory(x, states[None].contiguous())
            return recalled, h[0]
        recalled, (h, c) = self.memory(x, tuple(half[None].contiguous() for half in states.chunk(2, 1)))
        return recalled, torch.cat([h[0], c[0]], 1)
