"""The kinds of value that settings have, and how loosely each may be written."""

import contextlib
import functools
import logging
import re
from typing import Annotated, Any

import numpy as np
from pydantic import AfterValidator, BeforeValidator, Field

from greenroom_core.settings import slips

log = logging.getLogger("greenroom")


class _Grouped(float):
    """Written as 100.000, which in much of the world is a hundred thousand."""


def read_float(text: str) -> float:
    return _Grouped(text) if re.fullmatch(r"[1-9]\d{0,2}\.000", text) else float(text)


def _number(value: Any, advice: str = slips.NUMBERS) -> Any:
    if isinstance(value, bool):
        raise ValueError("it must be a number")
    if not isinstance(value, str):
        return value
    with contextlib.suppress(ValueError):
        return int(value)
    with contextlib.suppress(ValueError):
        return read_float(value)
    raise ValueError(f"it must be a number. {advice}")


def _whole(value: Any) -> Any:
    if isinstance(value := _number(value, slips.WHOLE_NUMBERS), _Grouped):
        _warn_of_grouping(int(value))
    return value


@functools.cache  # Settings are validated more than once.
def _warn_of_grouping(count: int) -> None:
    log.warning("%d.000 is read as %d. For thousands, write %d_000.", count, count, count)


def _name(value: str) -> str:
    if any(character < " " for character in value):
        raise ValueError(f"it holds a tab, a line break or the like. {slips.BACKSLASHES}")
    return value


def _unset(value: Any) -> Any:
    return None if isinstance(value, str) and value.lower() in ("auto", "none") else value


def _lower(value: Any) -> Any:
    return value.lower() if isinstance(value, str) else value


Number = BeforeValidator(_number)
Whole = BeforeValidator(_whole)
Unset = BeforeValidator(_unset)
Lower = BeforeValidator(_lower)
Count = Annotated[int, Field(ge=1, lt=2**63), Whole]
Small = Annotated[int, Field(ge=0, le=100_000), Whole]
SmallCount = Annotated[int, Field(ge=1, le=100_000), Whole]
Seed = Annotated[int, Field(ge=0, lt=2**63), Whole]
Finite = Annotated[float, Field(allow_inf_nan=False), Number]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False), Number]
Weight = Annotated[float, Field(ge=0, allow_inf_nan=False), Number]
Fraction = Annotated[float, Field(ge=0, le=1), Number]
Seconds = Annotated[float, Field(gt=0), Number]
Table = dict[str, Any]
Name = Annotated[str, Field(min_length=1), AfterValidator(_name)]


def _importable(name: str) -> str:
    if not all(name.rpartition(":")):
        raise ValueError("it must be module:NAME or file.py:NAME")
    return _name(name)


def _wrapper(value: Any) -> Any:
    name = value.get("name") if isinstance(value, dict) else value
    if not isinstance(name, str):
        raise ValueError('each is a name, or a table such as { name = "module:Class", size = 4 }')
    _importable(name)
    return value


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


Importable = Annotated[str, AfterValidator(_importable)]
Listed = BeforeValidator(_listed)
WrapperEntry = Annotated[Any, AfterValidator(_wrapper)]


def _range(value: Any) -> Any:
    def numbers(end: Any) -> list[float]:
        return [float(_number(each)) for each in (end if isinstance(end, list | tuple) else [end])]

    try:
        low, high = map(numbers, value)
        sound = bool(low and high and np.all(np.less(low, high)) and np.isfinite([*low, *high]).all())
    except (TypeError, ValueError, OverflowError):
        sound = False
    if not sound or isinstance(value, str):
        raise ValueError("it must be [low, high] with low below high, as in [-1, 1] or [[0, -1], [5, 1]]")
    return value


_End = Finite | tuple[Finite, ...]
Range = Annotated[tuple[_End, _End], BeforeValidator(_range)]
