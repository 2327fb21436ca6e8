"""Tables in .npy and Parquet files."""

import datetime
import sys
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from greenroom import UsageError
from greenroom._tables import entry, npy
from greenroom._tables.convert import convert
from greenroom._tables.source import Request

VALUES = np.arange(21, dtype=np.float32).reshape(7, 3)


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.setattr(npy, "_BLOCK_VALUES", 6)

    def read(content, columns=None, cut=0):
        if isinstance(content, np.ndarray):
            np.save(source := tmp_path / "table.npy", content)
        else:
            pq.write_table(content, source := tmp_path / "no-suffix", row_group_size=2)
        source.write_bytes(source.read_bytes()[: -cut or None])
        request = Request(str(source), columns, "float32")
        convert(request, tmp_path / "out")
        values, contents = entry.read(tmp_path / "out", request)
        assert values.dtype == np.float32
        return values.tolist(), contents

    return read


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", ["<f4", ">f4", "f2", "f8", "i8", "u1"])
def test_any_array_of_numbers_is_read(read, dtype, order):
    array = VALUES.astype(dtype, order)
    values, contents = read(array)
    assert (values, contents.columns) == (VALUES.tolist(), ["0", "1", "2"])
    assert (contents.source_offset is not None) == ((dtype, order) == ("<f4", "C"))
    assert read(array, [2, 0])[0] == VALUES[:, [2, 0]].tolist()


def test_a_vector_is_a_column_and_fields_are_columns(read):
    assert read(VALUES[:3, 0])[0] == [[0], [3], [6]]
    records = np.array(
        [("2024-01-01", 1.5, "x", True)], [("t", "M8[D]"), ("a", "f8"), ("s", "U1"), ("b", "?")]
    )
    values, contents = read(records)
    assert (values, contents.columns, contents.set_aside) == ([[1.5, 1]], ["a", "b"], ["t", "s"])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (np.where(VALUES == 16, np.nan, VALUES), r"row 5 \(counting from 0\), column 1 .* missing"),
        (np.array([[1e300]]), "cannot be read as float32"),
        (np.array([{}]), "Python objects"),
        (np.array([1j]), "complex"),
        (np.zeros((2, 2, 2)), r"shape is \(2, 2, 2\)"),
        (np.zeros((0, 2)), r"shape is \(0, 2\)"),
        (pa.table({"a": [1, 2, 3], "b": [True, False, None]}), "row 2 .*column 'b', the value is missing"),
        (pa.table({"a": ["x"]}), r"no column of numbers, only 'a' \(string\)"),
        (pa.table({"a": pa.array([], pa.int8())}), "no rows"),
    ],
)
def test_what_is_wrong_is_named(read, content, message):
    with pytest.raises(UsageError, match=message):
        read(content)


@pytest.mark.parametrize("content", [VALUES, pa.table({"a": [1]})])
def test_a_file_that_is_cut_short_is_refused(read, content):
    with pytest.raises(UsageError, match=r"cut short|damaged"):
        read(content, cut=5)


def test_parquet_keeps_what_is_a_number(read):
    columns = [
        ("t", [datetime.datetime(2024, 1, day) for day in (1, 2, 3)]),
        ("a", [Decimal("1.25"), Decimal("-2.50"), Decimal("3")]),
        ("a", pa.array([4, 5, 6], pa.uint64())),
        ("b.c", pa.array([0.5, 1.5, 2.5], pa.float32())),
        ("l", [[1], [2], None]),
        ("__index_level_0__", [7, 8, 9]),
    ]
    table = pa.table([values for _, values in columns], [name for name, _ in columns])
    values, contents = read(table)
    assert values == [[1.25, 4, 0.5], [-2.5, 5, 1.5], [3, 6, 2.5]]
    assert (contents.columns, contents.set_aside) == (["a", "a", "b.c"], ["t", "l", "__index_level_0__"])
    with pytest.raises(UsageError, match=r"'t' \(timestamp"):
        read(table, ["t"])


def test_without_pyarrow_it_says_what_to_install(read, monkeypatch):
    monkeypatch.delitem(sys.modules, "greenroom._tables.parquet", raising=False)
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with pytest.raises(UsageError, match="pip install pyarrow"):
        read(pa.table({"a": [1]}))
