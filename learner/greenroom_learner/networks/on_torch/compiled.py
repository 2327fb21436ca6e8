"""Where the C code stands in for torch's kernels, and its CNN as one operation of autograd."""

import functools
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor

from greenroom_core.network.description import Cnn
from greenroom_core.network.native import library
from greenroom_core.network.native.cnn import NativeCnn

# Each thread writes a whole gradient, and one thread adds them up. With more, torch's own kernels do better.
_MOST_THREADS, _FEWEST_IMAGES = 4, 16

T = TypeVar("T")


def suits(parameters: Tensor) -> bool:
    return (
        type(parameters) is Tensor  # A fake one has no memory.
        and parameters.device.type == "cpu"
        and (parameters[:0] @ parameters[:0].T).dtype == torch.float32  # Under autocast it is not.
        and torch.get_num_threads() <= _MOST_THREADS
        and library.load() is not None
    )


def cnn(description: Cnn, parameters: Mapping[str, Tensor], pixels: Tensor) -> Tensor:
    """Each of torch's threads stands for one here, which takes a share of the images."""
    found: Tensor = _Passes.apply(description, pixels, *(parameters[name] for name in description.shapes))
    return found


class _Passes(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, description: Cnn, pixels: Tensor, *parameters: Tensor) -> Tensor:
        arrays = (each.detach().numpy() for each in parameters)
        context.cnn = NativeCnn(description, dict(zip(description.shapes, arrays, strict=True)))
        threads = max(1, min(torch.get_num_threads(), len(pixels) // _FEWEST_IMAGES))
        results, context.kept = zip(
            *_side_by_side(context.cnn.forward, np.array_split(pixels.numpy(), threads)), strict=True
        )
        return torch.from_numpy(np.concatenate(results))

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        shares = np.array_split(gradients[0].numpy(), len(context.kept))
        sums, *others = _side_by_side(context.cnn.backward, context.kept, shares)
        for other in others:
            for total, part in zip(sums, other, strict=True):
                total += part
        return None, None, *map(torch.from_numpy, sums)


def _side_by_side(call: Callable[..., T], *columns: Sequence[Any]) -> list[T]:
    theirs = _threads().map(call, *(column[1:] for column in columns))
    return [call(*(column[0] for column in columns)), *theirs]


@functools.cache
def _threads() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(_MOST_THREADS - 1, "cnn")
