"""Tables whose dates fall: the warning, and sorting. These convert in the test's process, to be quick."""

import random
from datetime import UTC, datetime, timedelta

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from greenroom import UsageError
from greenroom._tables import convert, entry, npy
from greenroom._tables.source import Request
from greenroom._tables.text import reader

# Across the end of a year, so that no spelling but ISO's sorts rightly as text.
MOMENTS = [datetime(2023, 12, 20, 9, 30, tzinfo=UTC) + timedelta(days=n, hours=n) for n in range(0, 60, 2)]
OLDEST_FIRST = list(range(len(MOMENTS)))


@pytest.fixture
def read(tmp_path, monkeypatch):
    """Gives the last column's values, and the warnings."""
    monkeypatch.setattr(reader, "_BLOCK_CHARACTERS", 100)
    monkeypatch.setattr(npy, "_BLOCK_VALUES", 7)

    def read(content, columns=None, **options):
        if isinstance(content, str):
            (source := tmp_path / "table.csv").write_text(content)
        elif isinstance(content, np.ndarray):
            np.save(source := tmp_path / "table.npy", content)
        else:
            pq.write_table(content, source := tmp_path / "table.parquet", row_group_size=4)
        request = Request(str(source), columns, "float64", **options)
        convert.convert(request, tmp_path / "out")
        values, contents = entry.read(tmp_path / "out", request)
        return values[:, -1].tolist(), " ".join(contents.notes)

    return read


def csv_of(cells, name="when"):
    """Each row's value is its place in the file."""
    return f"{name},x\n" + "".join(f'"{cell}",{place}\n' for place, cell in enumerate(cells))


def check_every_order(read, table_of):
    """`table_of` makes a table of those of MOMENTS, in which each row's value is the moment's position."""
    shuffled = random.Random(1).sample(OLDEST_FIRST, len(OLDEST_FIRST))
    for rows, warned in [(OLDEST_FIRST[::-1], True), (OLDEST_FIRST, False), (shuffled, False)]:
        values, notes = read(table_of(rows))
        assert (values, "newest" in notes, "sort_by_date=True" in notes) == (rows, warned, warned)
        values, notes = read(table_of(rows), sort_by_date=True)
        assert values == OLDEST_FIRST and "newest" not in notes


@pytest.mark.parametrize(
    ("name", "spell"),
    [
        *(
            ("when", lambda moment, form=form: moment.strftime(form))
            for form in (
                "%Y-%m-%d",
                "%Y/%m/%d",
                "%Y.%m.%d %H:%M",
                "%Y-%m-%dT%H:%M:%S.%fZ",
                "%Y-%m-%d %H:%M:%S UTC",
                "%Y-%m-%d %H:%M EST",
                "%Y年%m月%d日",
                "%d/%m/%Y",
                "%d.%m.%Y %H:%M:%S",
                "%m/%d/%Y %I:%M %p",
                "%m/%d/%y",
                "%d-%b-%Y",
                '"%b %d, %Y"',
                '"%A, %B %dth, %Y"',
                '"%a, %d %b %Y %H:%M:%S +0100"',
            )
        ),
        ("day,clock", lambda moment: moment.strftime("%d/%m/%Y,%H:%M")),
        ("Date", lambda moment: moment.strftime("%Y%m%d")),
        ("Date", lambda moment: (moment - datetime(1899, 12, 30, tzinfo=UTC)).days),
        ("timestamp", lambda moment: int(moment.timestamp())),
        ("openTime", lambda moment: int(moment.timestamp()) * 1000),
        ("created_at", lambda moment: int(moment.timestamp()) * 10**9),
    ],
)
def test_dates_are_known_however_they_are_spelled(read, name, spell):
    check_every_order(read, lambda rows: f"{name},x\n" + "".join(f"{spell(MOMENTS[n])},{n}\n" for n in rows))


@pytest.mark.parametrize(
    "column",
    [
        pa.array(MOMENTS, pa.timestamp("ns", "America/New_York")),
        pa.array(MOMENTS, pa.timestamp("ms")),
        pa.array([each.date() for each in MOMENTS]),
        pa.array([each.strftime("%m/%d/%Y") for each in MOMENTS]).dictionary_encode(),
        pa.array([each.timestamp() * 1000 for each in MOMENTS]),
    ],
)
def test_dates_in_parquet(read, column):
    lists = [[1, 2]] * len(MOMENTS)
    check_every_order(read, lambda rows: pa.table({"l": lists, "time": column.take(rows), "x": rows}))


@pytest.mark.parametrize("kind", ["M8[D]", "M8[ns]", "U19", "S19"])
def test_dates_in_a_structured_array(read, kind):
    cells = [each.strftime("%Y-%m-%dT%H:%M:%S") for each in MOMENTS]
    check_every_order(read, lambda rows: np.array([(cells[n], n) for n in rows], [("w", kind), ("x", "f8")]))


@pytest.mark.parametrize(
    "cells",
    [
        ["2024-02", "2024-01", "2023-12"],
        ["Feb 2024", "Jan 2024", "Dec 2023"],
        ["2024Q2", "2024Q1", "2023Q4"],
        ["1/13/2024 1:00 PM", "1/13/2024 12:00 PM", "1/13/2024 12:30 AM"],
        ["2023-11-05 01:10:00-05:00", "2023-11-05 01:50:00-04:00", "2023-11-05 01:20:00-04:00"],
        ["03/01/2024", "02/01/2024", "01/01/2024"],  # They fall whichever comes first.
    ],
)
def test_three_rows_are_enough(read, cells):
    assert "The newest row comes first" in read(csv_of(cells))[1]
    assert read(csv_of(cells), sort_by_date=True)[0] == [2, 1, 0]


@pytest.mark.parametrize(
    "content",
    [
        csv_of([30, 20, 10], "time"),
        csv_of([45000, 44000, 43000], "price"),
        csv_of([1700000003, 1700000002, 1700000001], "id"),
        csv_of(["c", "b", "a"]),
        np.array([[2024.0, 0], [2023, 1], [2022, 2]]),
    ],
)
def test_what_falls_and_is_no_date_is_left_alone(read, content):
    assert "newest" not in read(content)[1]
    with pytest.raises(UsageError, match="no column of dates"):
        read(content, sort_by_date=True)


def test_day_or_month_first_is_asked_for_when_it_matters(read):
    content = csv_of(["01/03/2024", "02/02/2024", "03/01/2024"])
    assert "The newest row may come first" in read(content)[1]
    assert "The newest row comes first" in read(content, date_order="dmy")[1]
    assert "newest" not in read(content, date_order="mdy")[1]
    for unsettled in (content, csv_of(["02/03/2024", "01/02/2024", "03/04/2024", "04/01/2024"])):
        with pytest.raises(UsageError, match=r"several ways.*date_order='dmy' or 'mdy'"):
            read(unsettled, sort_by_date=True)
    assert read(content, sort_by_date=True, date_order="dmy")[0] == [2, 1, 0]
    assert read(content, sort_by_date=True, date_order="mdy")[0] == [0, 1, 2]


def test_the_only_reading_that_is_in_order_is_taken_and_named(read):
    values, notes = read(csv_of(["02/02/24", "01/02/24", "31/01/24", "30/01/24"]), sort_by_date=True)
    assert values == [3, 2, 1, 0] and "date_order='dmy'" in notes


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["2024-01-03", "", "2024-01-01"], "line 3, column 'when', '' is not a date like '2024-01-03'"),
        (["14/01/2024", "13/01/2024", "01/13/2024"], "line 4, column 'when', '01/13/2024' is not a date"),
        (["2023-11-05 01:20 EST", "2023-11-05 01:10 EST", "2023-11-05 01:50 EDT"], "line 4"),
        (["01/31/70", "01/31/69", "01/31/68"], "century"),
    ],
)
def test_dates_that_cannot_be_compared_load_but_are_not_sorted(read, cells, message):
    assert read(csv_of(cells))[0] == [0, 1, 2]
    with pytest.raises(UsageError, match=message):
        read(csv_of(cells), sort_by_date=True)


def test_rows_that_are_not_data_do_not_shift_the_dates(read):
    content = (
        "Price,Low,Close\nTicker,AA,AA\nDate,,\n2024-01-04,1,40\n\n# a remark\n2024-01-01,1,10\n"
        "2024-01-03,1,30\n2024-01-02,1,20\nTotal,4,100\n"
    )
    assert read(content, ["Close"], sort_by_date=True)[0] == [10, 20, 30, 40]


def test_rows_of_one_day_are_turned_round_with_the_rest_or_sorted_by_their_time(read):
    values, notes = read(csv_of(["2024-01-02", "2024-01-02", "2024-01-01", "2024-01-01"]), sort_by_date=True)
    assert values == [3, 2, 1, 0] and "the reverse of the file's order" in notes
    assert read(csv_of(["2024-01-01", "2024-01-01", "2024-01-02"]), sort_by_date=True)[0] == [0, 1, 2]
    content = "Date,Time,x\n20240102,10:00,2\n20240102,9:45,1\n20240102,9:30,0\n"
    assert "newest" in read(content)[1] and read(content, sort_by_date=True)[0] == [0, 1, 2]


def test_tickers_that_are_listed_one_after_another_are_noticed(read):
    assert "newest" in read(csv_of([f"2024-01-0{day}" for day in (4, 3, 2, 1)] * 3))[1]


def test_of_several_columns_the_one_in_order_is_taken_unless_another_is_named(read):
    content = (
        "saved,expiry,day,x\n2024-05-01,2024-07-01,2024-01-03,0\n2024-05-01,2024-08-01,2024-01-02,1\n"
        "2024-05-01,2024-06-01,2024-01-01,2\n"
    )
    assert "newest row comes first: column 'day'" in read(content)[1]
    assert read(content, sort_by_date=True)[0] == [2, 1, 0]
    assert read(content, sort_by_date="expiry")[0] == [2, 0, 1]
    with pytest.raises(UsageError, match="Did you mean 'day'"):
        read(content, sort_by_date="Day")
