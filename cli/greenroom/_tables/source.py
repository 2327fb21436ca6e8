"""What every format's reader is asked, and what it gives."""

import difflib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from numpy.typing import NDArray

from greenroom_core.base.errors import UsageError

Array = NDArray[Any]  # As in greenroom_core.base.arrays, which would import safetensors.

LEAVE_OUT = "or leave the column out with columns="


@dataclass(frozen=True)
class Request:
    path: str
    columns: list[str | int] | None
    dtype: str
    sort_by_date: bool | str = False
    date_order: str | None = None


@dataclass(frozen=True)
class Block:
    """Some consecutive rows of the chosen columns."""

    values: Array  # (rows, columns), of any numeric type
    rows: Sequence[int]  # What the user calls each row.


class Columns:
    """A file's columns, and those that are read. `unfit` says what each holds that is no number."""

    def __init__(self, names: Sequence[str], unfit: Mapping[int, str], wanted: list[str | int] | None):
        taken = set(names)  # pandas writes ",0,1,2", where "0" is the second column.
        self.names = [name or (f"unnamed {i}" if str(i) in taken else str(i)) for i, name in enumerate(names)]
        self.unfit = unfit
        self.set_aside = sorted(unfit) if wanted is None else []
        fit = [index for index in range(len(names)) if index not in unfit]
        self.chosen = fit if wanted is None else [self.find(each) for each in wanted]
        if not self.chosen:
            raise UsageError(f"It has no column of numbers, only {self.describe(self.set_aside) or 'none'}.")

    def find(self, wanted: str | int) -> int:
        count = len(self.names)
        if isinstance(wanted, int):
            if not -count <= wanted < count:
                raise UsageError(f"It has no column {wanted}. Positions run from 0 to {count - 1}.")
            return wanted % count
        found = [index for index, name in enumerate(self.names) if name == wanted]
        if len(found) > 1:
            raise UsageError(f"{len(found)} columns are named {wanted!r}. Give a position instead: {found}.")
        if not found:
            lowered = {name.lower(): name for name in self.names}
            close = difflib.get_close_matches(wanted.lower(), lowered, 1)
            known = listed([repr(name) for name in self.names])
            hint = f"Did you mean {lowered[close[0]]!r}?" if close else f"It has {known}."
            raise UsageError(f"It has no column {wanted!r}. {hint}")
        return found[0]

    def label(self, index: int) -> str:
        name = self.names[index]
        if name == str(index):
            return f"column {index} (counting from 0)"
        twin = self.names.count(name) > 1
        return f"column {name!r}" + (f" (at position {index}, counting from 0)" if twin else "")

    def describe(self, unfit: Sequence[int]) -> str:
        return listed([f"{self.names[index]!r} ({self.unfit[index]})" for index in unfit])

    def refuse_unfit(self) -> None:
        """For formats whose columns have types."""
        if refused := [index for index in self.chosen if index in self.unfit]:
            raise UsageError(f"These columns do not hold numbers: {self.describe(refused)}.")


class Source(Protocol):
    """An open file. Its errors leave out the file's name, which `convert` adds."""

    columns: Columns
    notes: list[str]  # What the user should know about how it was read. Complete once `blocks` has ended.

    def blocks(self) -> Iterator[Block]: ...

    def cells(self, index: int) -> Iterator[tuple[int, str]]:
        """Any column as text, with what the user calls each row. There may be rows that `blocks` skips."""

    def row_label(self, row: int) -> str: ...


def listed(items: Sequence[object], most: int = 12) -> str:
    more = f" and {len(items) - most} more" if len(items) > most else ""
    return ", ".join(map(str, items[:most])) + more
