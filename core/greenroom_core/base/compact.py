"""The compact form of an array in JSON: {"base64": ..., "dtype": ..., "shape": [...]}."""

import binascii
import math
from typing import Any

import numpy as np

from greenroom_core.base.arrays import DTYPES, LITTLE_ENDIAN, Array


def decode(form: dict[str, Any], dtype: str | None = None, shape: tuple[int, ...] | None = None) -> Array:
    """`dtype` and `shape` stand in for keys that the form leaves out. Raises ValueError."""
    name, sizes = form.get("dtype", dtype), form.get("shape", shape)
    if not (isinstance(name, str) and name in DTYPES):
        raise ValueError(f"its dtype must be one of {', '.join(sorted(DTYPES))}")
    if not (isinstance(sizes, list | tuple) and all(type(size) is int and size >= 0 for size in sizes)):
        raise ValueError("its shape must be a list of sizes")
    if len(sizes) > 32 or max(sizes, default=0) >= 2**63:
        raise ValueError("its shape is larger than any array's")
    try:
        data = binascii.a2b_base64(form["base64"])
    except (KeyError, TypeError, ValueError):
        raise ValueError('an object here must hold the bytes under the key "base64"') from None
    kind = LITTLE_ENDIAN[name]
    if len(data) != (expected := math.prod(sizes) * kind.itemsize):
        raise ValueError(f"it has {len(data)} bytes, and {name} of shape {list(sizes)} takes {expected}")
    return np.frombuffer(data, kind).reshape(sizes)
