"""`greenroom.load_table`."""

import functools
import logging
import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import DTypeLike

from greenroom._tables import cache
from greenroom._tables.source import Array, Request
from greenroom_core.base.errors import UsageError

log = logging.getLogger("greenroom")


@dataclass(frozen=True, eq=False)
class Table:
    """What `load_table` gives."""

    values: Array  # Rows by columns, all finite. It is read-only, and mapped from a file.
    columns: list[str]  # A column without a name is called by its position in the file: "0", "1" and so on.
    set_aside: list[str]  # The columns that were left out unasked, because they do not hold numbers.


def load_table(
    path: str | os.PathLike[str],
    *,
    columns: Iterable[str | int] | None = None,
    dtype: DTypeLike = "float32",
    cache_dir: str | os.PathLike[str] | None = None,
    sort_by_date: bool | str = False,
    date_order: Literal["dmy", "mdy", "ymd"] | None = None,
) -> Table:
    """The numbers in a CSV, TSV, Parquet or .npy file, in memory that all processes on a machine share.

    The first call converts the file into `cache_dir`, by default `greenroom/tables` in the user's cache
    folder. Later calls map the result, until the file changes. `columns` picks and orders columns, by name or
    by position from 0; the default is every numeric one.

    Rows keep the file's order, with a warning if the newest comes first. `sort_by_date` puts the oldest
    first: give True, or a column's name. `date_order` says how to read a date such as 01/02/2024.

    Raises UsageError, with the row and column, for a value that is missing, ambiguous or no number.
    """
    if not isinstance(sort_by_date, bool | str):
        raise UsageError(f"sort_by_date= takes True, False or a column's name, not {sort_by_date!r}.")
    if date_order not in (None, "dmy", "mdy", "ymd"):
        raise UsageError(f"date_order= takes 'dmy', 'mdy' or 'ymd', not {date_order!r}.")
    request = Request(_file(path), _columns(columns), _dtype(dtype), sort_by_date, date_order)
    values, contents = cache.fetch(request, None if cache_dir is None else Path(cache_dir).expanduser())
    for note in contents.notes:
        _say_once(f"{request.path}: {note}")
    return Table(values, contents.columns, contents.set_aside)


@functools.cache
def _say_once(note: str) -> None:
    """Each of an actor's envs may load the table."""
    log.warning("%s", note)


def _file(path: str | os.PathLike[str]) -> str:
    if not isinstance(path, str | os.PathLike):
        raise UsageError(f"load_table takes the path of a file, not a {type(path).__name__}.")
    file = os.path.expanduser(path)  # noqa: PTH111 (Path's raises where there is no home.)
    if not os.path.isfile(file):  # noqa: PTH113 (Path's raises where it may not look.)
        what = "is not a file" if os.access(file, os.F_OK) else "does not exist, or cannot be reached"
        raise UsageError(f"{Path(file).absolute()} {what}. A table is one CSV, TSV, Parquet or .npy file.")
    return file


def _columns(columns: Iterable[str | int] | None) -> list[str | int] | None:
    if columns is None:
        return None
    listed = list(columns) if isinstance(columns, Iterable) and not isinstance(columns, str) else [columns]
    plain = [each.item() if isinstance(each, np.generic) else each for each in listed]
    wanted = [each for each in plain if isinstance(each, str | int) and not isinstance(each, bool)]
    if not wanted or len(wanted) < len(plain):
        raise UsageError(f"columns= takes a list of names or positions, not {columns!r}.")
    return wanted


def _dtype(dtype: DTypeLike) -> str:
    try:
        known = np.dtype("float32" if dtype is None else dtype)
        if known.kind in "fiu" and known.itemsize <= 8:
            return known.name
    except (TypeError, ValueError):
        pass
    raise UsageError(f"dtype= takes float16, float32, float64 or an integer type, not {dtype!r}.")
