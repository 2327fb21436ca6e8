"""Hypothesis's strategies for any message, and a form in which two can be compared."""

import dataclasses
import typing

import numpy as np
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

from greenroom_core.base.arrays import DTYPES, Array
from greenroom_core.spaces.kinds import Box, DictSpace, Discrete, MultiBinary, Space, TupleSpace
from support.makers import GRID

dtypes = st.sampled_from(sorted(DTYPES))
shapes = hnp.array_shapes(min_dims=0, max_dims=3, min_side=0, max_side=4)
arrays = hnp.arrays(dtypes, shapes) | hnp.arrays(dtypes, shapes).map(lambda array: array.T)


@st.composite
def boxes(draw):
    shape, dtype = draw(hnp.array_shapes(min_dims=0, max_dims=2, max_side=3)), draw(dtypes)
    finite = {"allow_nan": False, "allow_infinity": False} if dtype.startswith("float") else None
    bounds = hnp.arrays(dtype, st.sampled_from([(), shape]), elements=finite)
    one, other = draw(bounds), draw(bounds)
    low = np.array(-np.inf, dtype) if finite and draw(st.booleans()) else np.minimum(one, other)
    return Box(shape, np.asarray(low), np.asarray(np.maximum(one, other)))


spaces = st.recursive(
    boxes()
    | st.builds(Discrete, st.integers(1, 2**16), st.integers(-(2**40), 2**40))
    | st.sampled_from([GRID, MultiBinary((2, 3))]),
    lambda parts: (
        st.lists(parts, min_size=1, max_size=3).map(lambda each: TupleSpace(tuple(each)))
        | st.dictionaries(st.text(max_size=3), parts, min_size=1, max_size=3).map(DictSpace.of)
    ),
    max_leaves=4,
)
PLAIN = {
    Array: arrays,
    int: st.integers(0, 2**32 - 1),
    float: st.floats(allow_nan=False),
    Space: spaces,
}


def values(hint):
    if hint in PLAIN:
        return PLAIN[hint]
    if dataclasses.is_dataclass(hint):
        return st.builds(hint, **{name: values(part) for name, part in typing.get_type_hints(hint).items()})
    if typing.get_origin(hint) is tuple:
        return st.lists(values(typing.get_args(hint)[0]), max_size=3).map(tuple)
    return st.one_of(*map(values, typing.get_args(hint))) if typing.get_args(hint) else st.from_type(hint)


def plain(value):
    if isinstance(value, np.ndarray):
        return value.dtype.name, value.shape, value.tobytes()
    if dataclasses.is_dataclass(value):
        return type(value), [plain(getattr(value, field.name)) for field in dataclasses.fields(value)]
    return tuple(map(plain, value)) if isinstance(value, tuple) else value
