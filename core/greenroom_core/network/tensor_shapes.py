"""The tensors that an architecture calls for. docs/reference/run-folder.md lists them."""

import itertools
import math
from collections.abc import Mapping

import numpy as np

from greenroom_core.base.arrays import Array
from greenroom_core.network.architecture import Architecture
from greenroom_core.network.inputs import Image
from greenroom_core.spaces.kinds import Box, leaves

Shapes = dict[str, tuple[int, ...]]

_LARGEST = 1e100  # Of a statistic, which is squared as a Python float.
_OPTIONAL_SCALARS = ("schedule.scale", "search.steps", "search.updates", "search.reward")


def acting(architecture: Architecture, tensors: Mapping[str, Array] = {}) -> Shapes:
    """What a worker needs, but for a user's module. Only the `tensors` can say how wide that one is."""
    spaces, images = architecture.spaces, set(architecture.images)
    flat = [leaf for path, leaf in leaves(spaces.observation) if path not in images]
    numbers = sum(leaf.size for leaf in flat if isinstance(leaf, Box))
    shapes: Shapes = {"observation.mean": (numbers,), "observation.variance": (numbers,)}
    if "observation.scale" in tensors:
        shapes |= {
            f"observation.{name}": (numbers,) for name in ("scale", "limit", "low", "high", "outliers")
        }
    width = sum(leaf.size for leaf in flat)
    if architecture.module:
        first = tensors.get("memory.weight_ih_l0", tensors.get("policy.0.weight"))
        width = first.shape[1] if first is not None and first.ndim == 2 else 1
    else:
        boxes = (
            leaf for path, leaf in leaves(spaces.observation) if path in images and isinstance(leaf, Box)
        )
        for i, image in enumerate(filter(None, map(Image.of, boxes))):
            (convolutions, inputs, features), channels = image.layers(), image.channels
            for j, (filters, kernel, _) in enumerate(convolutions):
                shapes |= _layer(f"encoder.{i}.{j}.{{}}", filters, kernel, kernel, channels)
                channels = filters
            shapes |= _layer(f"encoder.{i}.{len(convolutions)}.{{}}", features, inputs)
            width += features
    if architecture.state_size:
        size = architecture.memory_size
        gates = size * (3 if architecture.memory == "gru" else 4)
        shapes |= _layer("memory.{}_ih_l0", gates, width) | _layer("memory.{}_hh_l0", gates, size)
        width += size
    if means := sum(leaf.size for _, leaf in leaves(spaces.action) if isinstance(leaf, Box)):
        shapes["policy.log_std"] = (means,)
    return shapes | _mlp("policy", width, *architecture.hidden, spaces.action.size)


def acting_bytes(architecture: Architecture) -> int:
    pairs = acting(architecture).items()
    return sum(math.prod(shape) * (8 if name.startswith("observation.") else 4) for name, shape in pairs)


def stored(architecture: Architecture, tensors: Mapping[str, Array]) -> Shapes:
    """What a checkpoint needs. With any of the optimiser's state, that is all that a resume takes."""
    shapes = acting(architecture, tensors)
    shapes |= _mlp("critic", shapes["policy.0.weight"][1], *architecture.hidden, 1)
    if any(name.startswith("adam.") for name in tensors):
        learnt = {name: shape for name, shape in shapes.items() if not name.startswith("observation.")}
        shapes |= {
            f"adam.{part}.{name}": each for part in ("mean", "square") for name, each in learnt.items()
        }
        shapes |= {"adam.steps": (), "observation.count": (), "value.mass": ()}
        shapes |= {name: () for name in _OPTIONAL_SCALARS if name in tensors}
    return shapes | {"value.mean": (), "value.std": ()}


def check(tensors: Mapping[str, Array], shapes: Shapes) -> None:
    """Raises ValueError unless each of them is there, in its shape, with usable numbers."""
    for name, shape in shapes.items():
        if (found := tensors.get(name)) is None or found.shape != shape:
            has = "none" if found is None else list(found.shape)
            raise ValueError(f"its architecture calls for {name} of shape {list(shape)}, and it has {has}")
        if found.dtype.kind != ("i" if name == "adam.steps" else "f") or not np.isfinite(found).all():
            raise ValueError(f"{name} does not hold finite numbers of the right type")
        if (
            not shape
            and not (-_LARGEST if name in ("value.mean", "search.reward") else 0) <= found.item() <= _LARGEST
        ):
            raise ValueError(f"{name} cannot be {found.item():g}")
    for name in ("observation.variance", "observation.scale", "observation.limit"):
        if name in shapes and tensors[name].min(initial=0) < 0:
            raise ValueError(f"{name} is negative")


def _layer(name: str, outputs: int, *row: int) -> Shapes:
    return {name.format("weight"): (outputs, *row), name.format("bias"): (outputs,)}


def _mlp(name: str, *widths: int) -> Shapes:
    shapes: Shapes = {}
    for i, (before, after) in enumerate(itertools.pairwise(widths)):
        shapes |= _layer(f"{name}.{i}.{{}}", after, before)
    return shapes
