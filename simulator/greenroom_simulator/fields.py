"""Reads single values from a simulator's line.

Every complaint names the field, because its reader is debugging a program in another language.
"""

import itertools
import json
import math
import struct
from typing import Any

import numpy as np

from greenroom_core.base import compact
from greenroom_core.base.arrays import Array, dtype_name

_NUMBERS = {bool, int, float}
_FLOATS = {"float32": "f", "float64": "d"}


class BadLine(Exception):
    pass


def array(value: Any, where: str, dtype: str, shape: tuple[int, ...] | None) -> Array:
    if shape and type(value) is list and (code := _FLOATS.get(dtype)):
        try:  # A flat list is the usual case, and this takes it in a fifth of the time.
            return np.ndarray(shape, dtype, struct.pack(f"={math.prod(shape)}{code}", *value))
        except (struct.error, OverflowError):
            pass
    try:
        found = compact.decode(value, dtype, shape) if isinstance(value, dict) else _numbers(value)
    except ValueError as error:
        raise BadLine(f"{where}: {error}") from None
    # Nested in another way, it may be transposed, which would be learned from in silence.
    if shape is not None and found.shape != shape:
        if found.ndim > 1 or found.size != math.prod(shape):
            raise BadLine(
                f"{where}: expected the shape {list(shape)}, nested or flat, got {list(found.shape)}"
            )
        found = found.reshape(shape)
    if dtype_name(found.dtype) == dtype:
        return found
    with np.errstate(all="ignore"):
        cast = found.astype(dtype)
    if cast.dtype.kind != "f" and (wrong := found[cast != found]).size:
        raise BadLine(f"{where}: {wrong.flat[0]} does not fit {dtype}")
    return cast


def _numbers(value: Any) -> Array:
    """Given one long string among many numbers, NumPy would make each of them a string of that length."""
    shape, flat = [], [value]
    while flat and type(flat[0]) is list:
        if set(map(type, flat)) != {list} or len(set(map(len, flat))) > 1:
            raise ValueError("its rows differ in length")
        shape.append(len(flat[0]))
        flat = flat[0] if len(flat) == 1 else list(itertools.chain.from_iterable(flat))
    if not set(map(type, flat)) <= _NUMBERS or (found := np.array(flat)).dtype.kind not in "biuf":
        raise ValueError(f"expected only numbers, got {shown(value)}")
    return found.reshape(shape)


def required(message: dict[str, Any], name: str, where: str) -> Any:
    if name not in message:
        raise BadLine(f"{where}{name}: it is missing; the keys here are {shown(list(message))}")
    return message[name]


def flag(message: dict[str, Any], name: str, where: str) -> bool:
    if (value := message.get(name)) not in (None, False, True):  # 0 and 1 are these too.
        raise BadLine(f"{where}{name}: expected true or false, got {shown(value)}")
    return bool(value)


def number(value: Any, where: str) -> float:
    if not (type(value) is float or (type(value) is int and abs(value) < 1e300)):
        raise BadLine(f"{where}: expected a number, got {shown(value)}")
    return float(value)


def integer(value: Any, where: str, low: int, high: int) -> int:
    if type(value) not in (int, float) or not low <= value <= high or value % 1:
        raise BadLine(f"{where}: expected a whole number from {low} to {high}, got {shown(value)}")
    return int(value)


def shown(value: Any) -> str:
    text = ""
    for piece in json.JSONEncoder().iterencode(value):  # The whole may be huge, or nest without end.
        if len(text := text + piece[:81]) > 80:
            return f"{text[:77]}..."
    return text
