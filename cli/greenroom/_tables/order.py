"""Notices a table whose dates fall, and works out the order that sorts it."""

import contextlib
import re
from array import array
from collections.abc import Iterable, Iterator
from itertools import groupby, islice

import numpy as np

from greenroom._tables import dates
from greenroom._tables.source import Array, Request, Source
from greenroom_core.base.errors import UsageError

# Numbers are dates only under such a name.
_DATE_NAME = re.compile(
    r"(?<![a-z])(date|datum|(date)?time(stamp)?|unix|epoch)(?![a-z])|[_ ]at$"
    r"|^(day|month|year|period|ts?|dt)$",
    re.I,
)
_GLANCE_ROWS, _SAMPLE_ROWS, _SAMPLE_DATES = 20, 50_000, 1000
_EIGHTY_YEARS = 80 * 365 * 86400


class Timeline:
    """Cells as moments, in each way that reads them all: 01/02/2024 is two until 13/02/2024 comes."""

    def __init__(self, rows: Iterable[tuple[int, str]], order: str | None) -> None:
        self.unread: tuple[int, str] | None = None  # The first row that has no date, and its cell.
        self.first, self.count = "", 0
        moments: dict[str, array[float]] = {}
        for row, cell in rows:
            found = dates.readings(cell)
            if not moments:
                asked = [way for way in found if way[:3] == order]
                moments = {way: array("d") for way in asked or found}
            if not (ways := [way for way in moments if way in found]):
                self.unread = self.unread or (row, cell.strip())
                continue
            moments = {way: moments[way] for way in ways}
            for way in ways:
                moments[way].append(found[way])
            self.first, self.count = self.first or cell.strip(), self.count + 1
        self.ways = {way: np.frombuffer(each) for way, each in moments.items()}

    def likely(self) -> dict[str, Array]:
        """A wrong reading of a table that is in order seldom leaves it in order."""
        return {way: each for way, each in self.ways.items() if not all(_moves(each))} or self.ways


def _moves(moments: Array) -> tuple[int, int]:
    steps = np.diff(moments)
    return int((steps > 0).sum()), int((steps < 0).sum())


def _falls(moments: Array) -> bool:
    """Mostly, since it rises once between two tickers that are each listed newest first."""
    rises, falls = _moves(moments)
    return falls > 2 * rises


def warning(source: Source, request: Request) -> list[str]:
    with contextlib.suppress(UsageError):  # Nobody asked for that column, so it cannot spoil the table.
        if found := _date_column(source, request.date_order):
            index, timeline = found
            falling = [_falls(each) for each in timeline.likely().values()]
            start = f"{source.columns.label(index)} starts at {timeline.first!r}"
            advice = "An env that steps through the rows would see time run backwards. To sort them, give"
            if all(falling):
                return [f"The newest row comes first: {start}, and falls. {advice} sort_by_date=True."]
            if any(falling):
                return [
                    f"The newest row may come first: {start}, and falls if day, month and year are in one "
                    f"order but not in another. {advice} sort_by_date=True and {_choices(timeline)}."
                ]
    return []


def by_date(source: Source, request: Request, rows: Iterable[int]) -> tuple[Array, list[str]]:
    """The positions of `rows`, oldest first, and what the user should know about that order."""
    if isinstance(request.sort_by_date, str):
        index = source.columns.find(request.sort_by_date)
    elif found := _date_column(source, request.date_order):
        index = found[0]
    else:
        raise UsageError(
            "It has no column of dates to sort by. If one holds dates, give its name: sort_by_date='NAME'."
        )
    label, dated = source.columns.label(index), _dated(source, index)
    # Both go down the file, and only `dated` has the rows that are not data.
    timeline = Timeline(
        (next((each for each in dated if each[0] == row), (row, "")) for row in rows), request.date_order
    )
    if timeline.unread:
        row, cell = timeline.unread
        like = f" like {timeline.first!r}" if timeline.first else ""
        raise UsageError(
            f"At {source.row_label(row)}, {label}, {cell[:60]!r} is not a date{like}, so the rows cannot be "
            "sorted. Correct it, or write the dates as 2024-01-31."
        )
    (way, moments), *others = timeline.likely().items()
    order = _oldest_first(moments)
    if any(not np.array_equal(order, _oldest_first(each)) for _, each in others):
        raise UsageError(
            f"In {label}, {timeline.first!r} can be read in several ways, which sort the rows differently. "
            f"Give {_choices(timeline)}, for the order of day, month and year."
        )
    if way != dates.COUNTED and not re.search(r"\d{4}", timeline.first) and np.ptp(moments) > _EIGHTY_YEARS:
        raise UsageError(f"In {label}, {timeline.first!r} does not say its century. Write the years in full.")
    notes = []
    if (np.diff(order) != 1).any():
        how = "the reverse of the file's order" if _falls(moments) else "the file's order"
        tied = (np.diff(moments[order]) == 0).any()
        notes.append(f"Sorted by {label}." + (f" Rows that have the same date are in {how}." if tied else ""))
    if any(not np.array_equal(order, _oldest_first(each)) for each in timeline.ways.values()):
        notes.append(f"Took date_order={way[:3]!r}, because {label} is in order when it is read so.")
    return order, notes


def _oldest_first(moments: Array) -> Array:
    if _falls(moments):  # Then the later of two trades in one second comes first too.
        return len(moments) - 1 - np.argsort(moments[::-1], kind="stable")
    return np.argsort(moments, kind="stable")


def _choices(timeline: Timeline) -> str:
    return "date_order=" + " or ".join(repr(way[:3]) for way in timeline.ways)


def _date_column(source: Source, order: str | None) -> tuple[int, Timeline] | None:
    """Of several, one that is in order, and of those the one that changes most often."""
    found = []
    for index, name in enumerate(source.columns.names):
        named = _DATE_NAME.search(re.sub("(?<=[a-z])(?=[A-Z])", " ", name))
        if not named and index not in source.columns.unfit:
            continue
        glance = [dates.readings(cell) for _, cell in islice(source.cells(index), _GLANCE_ROWS)]
        if not any(ways and (named or dates.COUNTED not in ways) for ways in glance):
            continue
        runs = groupby(islice(_dated(source, index), _SAMPLE_ROWS), lambda each: each[1].strip())
        sample = list(islice((next(run) for cell, run in runs if cell), _SAMPLE_DATES))
        if 2 * (timeline := Timeline(sample, order)).count > len(sample):
            ordered = any(_falls(each) or _falls(-each) for each in timeline.ways.values())
            found.append(((ordered, timeline.count), index, timeline))
    return max(found, key=lambda each: each[0])[1:] if found else None


def _dated(source: Source, index: int) -> Iterator[tuple[int, str]]:
    """A column's cells, with the time of day if the next column holds that."""
    beside = index + 1
    if beside in source.columns.unfit and any(dates.is_clock(c) for _, c in islice(source.cells(beside), 1)):
        pairs = zip(source.cells(index), source.cells(beside), strict=True)
        return ((row, day if ":" in day else f"{day} {clock}") for (row, day), (_, clock) in pairs)
    return source.cells(index)
