"""SAC's networks on a device. Each one's parameters are views into a flat buffer."""

import math
from collections.abc import Iterable, Mapping

import torch
from torch import Tensor
from torch.nn import functional

from greenroom_core.base.arrays import Array
from greenroom_core.network.inputs import Image
from greenroom_learner.algorithms.sac.engine import AdamStep
from greenroom_learner.algorithms.sac.networks import NORM_EPSILON, NormedLayer, NormedMlp
from greenroom_learner.networks import adam
from greenroom_learner.networks.on_torch import compiled
from greenroom_learner.networks.on_torch.trunk import Trunk

_ACTIVATIONS = {"tanh": torch.tanh, "relu": torch.relu}


class Trained:
    """A flat buffer, with its gradient and Adam's two moments."""

    def __init__(self, parameters: Tensor) -> None:
        self.parameters, self.gradient = parameters, torch.zeros_like(parameters)
        self.adam = parameters.new_zeros(2, len(parameters))

    @torch.no_grad()
    def descend(self, step: AdamStep) -> Tensor:
        """Uses the gradient up. One that is not finite counts as zero, and the result is False."""
        gradient, (mean, square) = self.gradient, self.adam
        if compiled.suits(self.adam):  # One trip through memory, in place of nine.
            state = self.parameters.numpy(), mean.numpy(), square.numpy()
            finite = torch.tensor(adam.step(gradient.numpy(), state, math.inf, step.size, step.epsilon))
        else:
            finite = torch.linalg.vector_norm(gradient).isfinite()
            gradient.masked_fill_(~finite, 0)
            mean.lerp_(gradient, 1 - adam.BETAS[0])
            square.mul_(adam.BETAS[1]).addcmul_(gradient, gradient, value=1 - adam.BETAS[1])
            self.parameters.addcdiv_(mean, square.sqrt().add_(step.epsilon), value=-step.size)
        gradient.zero_()
        return finite


class TorchMlp(Trained):
    """As `NativeNormedMlp`, with outputs [n, outputs]."""

    def __init__(self, description: NormedMlp, parameters: Tensor, statistics: Tensor) -> None:
        super().__init__(parameters)
        self.statistics, self._one_hot = statistics, description.one_hot
        self._activation = _ACTIVATIONS[description.plain.activation]
        self._fixed = hidden, last = description.views(parameters, statistics)
        slopes, last_slopes = description.views(self.gradient, statistics)
        self._learning = (
            [
                NormedLayer(*_leaves(layer[:3], slope[:3]), layer.mean, layer.variance)  # type: ignore[call-arg]
                for layer, slope in zip(hidden, slopes, strict=True)
            ],
            tuple(_leaves(last, last_slopes)),
        )

    def __call__(
        self, x: Tensor, ones: Tensor | None = None, taken: slice = slice(None), momentum: float | None = None
    ) -> Tensor:
        """Only a pass that moves the running statistics adds to the gradient."""
        hidden, last = self._learning if momentum else self._fixed
        for i, (weight, gain, bias, mean, variance) in enumerate(hidden):
            if ones is None or i:
                x = functional.linear(x, weight)
            else:
                dense, one_hot = torch.split(weight, [x.shape[1], self._one_hot], 1)
                x = functional.linear(x, dense) + _rows(one_hot.T, ones).sum(1)
            if momentum is None:
                x = functional.batch_norm(x, mean, variance, gain, bias, eps=NORM_EPSILON)
            else:
                if momentum:  # torch's own running variance would be the unbiased one.
                    found = torch.var_mean(x.detach(), 0, correction=0)
                    variance.lerp_(found[0], momentum)
                    mean.lerp_(found[1], momentum)
                x = functional.batch_norm(x, None, None, gain, bias, training=True, eps=NORM_EPSILON)
            x = self._activation(x)
        return functional.linear(x[taken], *last)

    def descend(self, step: AdamStep, units: Tensor | None = None) -> Tensor:
        before = [] if units is None else [(each.t(), each.t().clone(), units) for each in self._fixed[1]]
        finite = super().descend(step)
        for now, earlier, share in before:
            now.copy_(earlier.lerp_(now, share))
        for layer in self._fixed[0]:
            functional.normalize(layer.weight, out=layer.weight)
        return finite


class TorchTrunk(Trained):
    """The encoders, which the critics train."""

    def __init__(self, trunk: Trunk, images: list[Image], device: torch.device) -> None:
        self._trunk, self._images = trunk, images
        flat = [torch.from_numpy(each).flatten() for each in trunk.initial.values()]
        super().__init__(torch.cat([torch.zeros(0), *flat]).to(device))
        held, sizes = trunk.move(device), [each.size for each in trunk.initial.values()]
        self.named: dict[str, Tensor] = {}
        views = zip(
            trunk.initial.items(),
            torch.split(self.parameters, sizes),
            torch.split(self.gradient, sizes),
            strict=True,
        )
        for (name, first), view, slope in views if sizes else ():
            self.named[name] = leaf = held[name] if name in held else view.detach().requires_grad_()
            leaf.data = view.view(first.shape)
            leaf.grad = slope.view(first.shape)

    def buffers(self) -> Mapping[str, Tensor]:
        return self._trunk.buffers()

    def __call__(self, features: Tensor, images: Iterable[Tensor], shifts: Tensor) -> Tensor:
        moved = [_shifted(*each) for each in zip(self._images, images, shifts, strict=True)]
        return self._trunk(self.named, features, self._trunk.arrange(moved), None)[0].float()


def _rows(table: Tensor, rows: Tensor) -> Tensor:
    """Each device has one way whose gradient adds in a fixed order, without which no run would repeat."""
    return functional.embedding(rows, table) if table.device.type == "cpu" else table[rows]


def _shifted(image: Image, batch: Tensor, shifts: Tensor) -> Tensor:
    """Each picture moved by its own `shifts` [2, n], with its edges repeated."""
    n, device = len(batch), batch.device
    lines = batch.reshape(n, image.frames, image.height, image.width, image.colours)
    for axis, side, moves in zip((2, 3), (image.height, image.width), shifts, strict=True):
        places = (torch.arange(side, device=device) - moves[:, None]).clamp_(0, side - 1)
        lines = lines.gather(
            axis, places.view(n, *(side if i == axis else 1 for i in range(1, 5))).expand_as(lines)
        )
    return lines.view(batch.shape)


def _leaves(views: Iterable[Tensor], slopes: Iterable[Tensor]) -> list[Tensor]:
    leaves = [view.detach().requires_grad_() for view in views]
    for leaf, slope in zip(leaves, slopes, strict=True):
        leaf.grad = slope
    return leaves


def as_array(tensor: Tensor) -> Array:
    array: Array = tensor.detach().to("cpu", copy=True).numpy()
    return array
