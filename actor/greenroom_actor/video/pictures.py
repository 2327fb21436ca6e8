"""From what an env renders or observes to pictures: uint8 [height, width, 3]."""

from collections.abc import Callable
from typing import Any

import numpy as np

from greenroom_core.base.arrays import Array
from greenroom_core.network.inputs import Image
from greenroom_core.spaces import packing
from greenroom_core.spaces.kinds import Box, Space, leaves


def rendered(frame: Any) -> Array | None:
    """None if what `render()` gave is no picture."""
    if isinstance(frame, list | tuple) and frame and getattr(frame[-1], "ndim", 0) == 3:
        frame = frame[-1]  # The mode rgb_array_list gives every frame since the last call.
    try:
        pixels = np.asarray(frame)
    except (TypeError, ValueError):
        return None
    pixels = pixels[..., None] if pixels.ndim == 2 else pixels
    if pixels.ndim != 3 or pixels.size == 0 or pixels.dtype.kind not in "biuf":
        return None
    if pixels.shape[2] > 4:
        pixels = pixels.transpose(1, 2, 0)
    fractions = pixels.dtype.kind in "bf" and not (pixels > 1).any()
    return _rgb(pixels, 0, 1 if fractions else 255) if pixels.shape[2] <= 4 else None


def observed(space: Space, images: tuple[str, ...]) -> Callable[[Array], Array] | None:
    """What gives the picture in an observation, or None if there is none. `images` are those with a CNN."""
    for number, (path, leaf) in enumerate(leaves(space)):
        if isinstance(leaf, Box) and (image := _image(leaf, path in images)):
            return _reader(space, number, leaf, image)
    return None


def _image(box: Box, has_cnn: bool) -> Image | None:
    """A table of floats has two axes too, so those need three colours, or the user's word."""
    coloured = len(box.shape) == 3 and box.shape[2] == 3
    image = Image.of(box) or (Image(1, box.shape[0], box.shape[1], 3, 1.0) if coloured else None)
    return (
        image
        if image and (has_cnn or box.dtype == np.uint8 or 3 in (image.colours, image.channels))
        else None
    )


def _reader(space: Space, number: int, box: Box, image: Image) -> Callable[[Array], Array]:
    low, high = float(box.low.min()), float(box.high.max())

    def read(seen: Array) -> Array:
        pixels = image.channels_last(packing.views(space, seen[None])[number])[0]
        if image.channels != 3:  # A stack, whose newest frame is the last.
            pixels = pixels[..., -image.colours :]
        bounds = (low, high) if high - low < 2**16 else (float(pixels.min()), float(pixels.max()))
        return _rgb(pixels, *bounds)

    return read


def _rgb(pixels: Array, low: float, high: float) -> Array:
    pixels = pixels[..., :3] if pixels.shape[2] in (3, 4) else pixels[..., -1:].repeat(3, axis=2)
    if pixels.dtype != np.uint8 or (low, high) != (0, 255):
        pixels = np.nan_to_num((pixels.astype(np.float32) - low) * (255 / (high - low or 1)))
        pixels = pixels.round().clip(0, 255)
    return np.array(pixels, np.uint8, order="C")  # A copy, since envs draw over their buffers.


def resized(picture: Array, height: int, width: int) -> Array:
    """By the nearest pixel, which keeps a grid's cells sharp."""
    if picture.shape[:2] == (height, width):
        return picture
    rows, columns = np.arange(height) * len(picture) // height, np.arange(width) * picture.shape[1] // width
    return np.ascontiguousarray(picture[rows][:, columns])
