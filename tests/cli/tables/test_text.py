"""Text tables as people save them. These convert in the test's process, to be quick."""

import csv
import io
import re
import tempfile
from pathlib import Path

import fastnumbers
import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from greenroom import UsageError
from greenroom._tables import cells, entry
from greenroom._tables.convert import convert
from greenroom._tables.source import Request
from greenroom._tables.text import reader

CLEAN = [[1.5, 2000.0], [-3.25, 4.0], [5.0, 6.5]]


def read(content, columns=None, dtype="float64", block=2**20):
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        patch.setattr(reader, "_BLOCK_CHARACTERS", block)
        source, out = Path(folder, "table.csv"), Path(folder, "out")
        source.write_bytes(content.encode() if isinstance(content, str) else content)
        request = Request(str(source), columns, dtype)
        convert(request, out)
        values, contents = entry.read(out, request)
        return values.tolist(), contents


@pytest.mark.parametrize("block", [1, 2**20])
@pytest.mark.parametrize(
    "content",
    [
        "a,b\n1.5,2000\n-3.25,4\n5,6.5",
        "a,b\r1.5,2000\r-3.25,4\r5,6.5\r\x1a",
        "sep=;\r\na;b\r\n1,5;2.000\r\n-3,25;4\r\n5;6,5\r\n",
        "a;b\n1,5 €;2\u00a0000\n\u22123,25 €;4\n5 €;6,5\n",
        'a,b\n$1.50,"2,000"\n($3.25),+4\n5e0,650%\n',
        'a , b\n "1.5" , 2000\n-3.25 ,4\n5, 6.5 \n',
        "  a     b\n 1.5\t2000\n-3.25    4\n 5      6.5\n",
        "a b\n1,5 2000\n-3,25 4\n5 6,5\n",
        "# made today\n# a b\n1.5 2000\n# a remark\n-3.25 4\n5 6.5\n",
        "# a,b\n1.5,2000\n-3.25,4\n5,6.5\n",
        "a,b\n1.5,2000,\n-3.25,4,\n5,6.5,\n",
        ",a,b\n0,1.5,2000\n1,-3.25,4\n2,5,6.5\n",
        "Unnamed: 0,a,b\n0,1.5,2000\n1,-3.25,4\n2,5,6.5\n",
        "Date,a,b\n20240101,1.5,2000\n20240102,-3.25,4\n20240103,5,6.5\n",
        "Date,a,b\n45292,1.5,2000\n45293,-3.25,4\n45294,5,6.5\n",
        'Prices, "daily"\nSource,ECB\n\na,b\n1.5,2000\n-3.25,4\n5,6.5\n',
        "Report,,\nYear,2024,\n,,\nt,a,b\n,[m],[s]\nx,1.5,2000\n,,\ny,-3.25,4\nz,5,6.5\n",
        "Site,County,Land\nRena,Innlandet,Norway\na,b\n1.5,2000\n-3.25,4\n5,6.5\n",
        "a,b\n1.5,2000\na,b\n-3.25,4\n5,6.5\n",
        'a,note,b\n1.5,"one\n2,x,3",2000\n-3.25,,4\n5,7 up,6.5\n',
        "t,a,b\nx,1.5,2000\ny,-3.25,4\nz,5,6.5\nTotal,3.25,2010.5\n\nSource: our books, 2024\n",
        "t,a,b\nx,1.5,2000\ny,-3.25,4\nz,5,6.5\n,3.25,2010.5\n",
        "a,b\n1.5,2000\n-3.25,4\n5,6.5\n(3 rows affected)\n",
        "t,a,b\nmean,1.5,2000\nmax,-3.25,4\nmean,5,6.5\n",
    ],
)
def test_an_untidy_file_reads_as_the_clean_one(content, block):
    values, contents = read(content, block=block)
    assert (values, contents.columns) == (CLEAN, ["a", "b"])


@pytest.mark.parametrize(
    ("content", "columns", "values", "note"),
    [
        ("1,2,3\n4,5,6\n", ["0", "1", "2"], [[1, 2, 3], [4, 5, 6]], ""),
        ("1,5;2,5\n3,5;4,5\n", ["0", "1"], [[1.5, 2.5], [3.5, 4.5]], ""),
        ("1,5\n2,25\n", ["0", "1"], [[1, 5], [2, 25]], "decimal commas"),
        ("price\n1,5\n2,25\n", ["price"], [[1.5], [2.25]], ""),
        ("close price\n1.5\n2\n", ["close price"], [[1.5], [2]], ""),
        ("0,1\n0.5,2.5\n", ["0", "1"], [[0.5, 2.5]], "Line 1 is read as the header"),
        ("0,1,2\n3,4,5\n", ["0", "1", "2"], [[0, 1, 2], [3, 4, 5]], "could be a header"),
        (",0,1\n0,7,8\n1,9,3\n", ["0", "1"], [[7, 8], [9, 3]], "'unnamed 0' .an index"),
        ("land,2019,2020\nFR,1,2\n", ["2019", "2020"], [[1, 2]], "the header"),
        ("Site,Rena,Norway\nland,2019,2020\nFR,1,2\n", ["Rena", "Norway"], [[2019, 2020], [1, 2]], "a title"),
        ("date,7203\n2024-01-02,5\n", ["7203"], [[5]], "the header"),
        ("true,guess\n1,2\n", ["true", "guess"], [[1, 2]], ""),
        ("a,a\n1,2\n", ["a", "a"], [[1, 2]], ""),
        ("a,b\nTRUE,5%\nfalse,0.5%\n", ["a", "b"], [[1, 0.05], [0, 0.005]], "Percentages"),
        ("a,b\n1.234,2.345\n", ["a", "b"], [[1.234, 2.345]], ""),
        ('a,b\n"1,234",0.5\n', ["a", "b"], [[1234, 0.5]], "thousands.*1,234 in column 'a'"),
        ("a,b,c\n1,,x\n2,,y\n", ["a"], [[1], [2]], r"'b' \(empty\), 'c' \(text such as 'x'\)"),
        ("Größe;€\n1;2\n".encode("cp1252"), ["Größe", "€"], [[1, 2]], ""),
    ],
)
def test_what_is_decided_is_said(content, columns, values, note):
    found, contents = read(content)
    assert (contents.columns, found) == (columns, values)
    assert re.search(note, " ".join(contents.notes)) if note else not contents.notes


BY_PRICE = ["Close AA", "Close BB", "Low AA", "Low BB"]
DAYS = ("2024-03-01,", "2024-03-04,", "2024-03-05,")


@pytest.mark.parametrize("saved_as", [{}, {",": ";", ".": ","}, {",": "\t"}, {"\n": "\r\r\n"}])
@pytest.mark.parametrize(
    ("header", "index", "columns"),
    [
        ("Price,Close,Low\nTicker,AA,AA\nDate,,", DAYS, ["Close", "Low"]),
        ("Ticker,AA,AA\nPrice,Close,Low\nDate,,", DAYS, ["Close", "Low"]),
        ("Price,Close\nTicker,AA\nDate,", DAYS, ["Close"]),
        ("Price,Close,Close\nTicker,AA,BB\nDate,,", DAYS, ["AA", "BB"]),
        ("Price,Close,Close,Low,Low\nTicker,AA,BB,AA,BB\nDate,,,,", DAYS, BY_PRICE),
        ("Ticker,AA,AA,BB\nPrice,Close,Low,Low\nDate,,,", DAYS, ["AA Close", "AA Low", "BB Low"]),
        ("Price,Close,Low,mine\nTicker,AA,AA,\nDate,,,", DAYS, ["Close", "Low", "mine"]),
        ("Price,Close,Close\nTicker,7203,NA\nDate,,", DAYS, ["7203", "NA"]),
        ("Ticker,7203,7203\nPrice,Close,Low\nDate,,", DAYS, ["Close", "Low"]),
        (",x,x,x,x\n,Close,Close,Low,Low\n,AA,BB,AA,BB\nDate,,,,", DAYS, BY_PRICE),
        ("Prices,,\nYear,2024,\nPrice,Close,Low\nTicker,AA,AA\nDate,,", DAYS, ["Close", "Low"]),
        ("Price,,Close,Low\nTicker,,AA,AA\nDate,kind,,", [f"{day}x," for day in DAYS], ["Close", "Low"]),
        (",a,a\n,mean,max\nland,,", ("FR,", "DE,", "IT,"), ["mean", "max"]),
        (",sales,sales\nyear,2019,2020\nland,,", ("FR,", "DE,", "IT,"), ["2019", "2020"]),
    ],
)
def test_a_header_of_several_rows_names_the_columns(header, index, columns, saved_as):
    table = [[10 * row + column + 0.5 for column in range(len(columns))] for row in range(3)]
    lines = [header, *(start + ",".join(map(str, row)) for start, row in zip(index, table, strict=True))]
    values, contents = read("\n".join(lines).translate(str.maketrans(saved_as)))
    assert (values, contents.columns) == (table, columns)
    assert contents.set_aside == header.splitlines()[-1].rstrip(",").split(",")


@pytest.mark.parametrize(
    ("header", "index", "columns", "set_aside"),
    [
        ("Price,Close,Low\nTicker,AA,AA", DAYS, ["Close", "Low"], ["0"]),
        ("Price,Close,Close,Low,Low\nTicker,AA,BB,AA,BB", DAYS, BY_PRICE, ["0"]),
        (",Close,Close,Low,Low\n,AA,BB,AA,BB", DAYS, BY_PRICE, ["0"]),
        ("Date,Close,Low\n,AA,AA", DAYS, ["Close", "Low"], ["Date"]),
        ("Price,Close,Low\nTicker,AA,AA", ("0,", "1,", "2,"), ["Close", "Low"], ["0"]),
        ("Close,Close,Low,Low\nAA,BB,AA,BB", ("", "", ""), BY_PRICE, []),
    ],
)
def test_levels_need_no_row_for_the_index(header, index, columns, set_aside):
    table = [[10 * row + column + 0.5 for column in range(len(columns))] for row in range(3)]
    lines = [header, *(start + ",".join(map(str, row)) for start, row in zip(index, table, strict=True))]
    values, contents = read("\n".join(lines))
    assert (values, contents.columns, contents.set_aside) == (table, columns, set_aside)
    assert "Lines 1 to 2 are read as one header" in " ".join(contents.notes)


def test_a_ticker_with_missing_prices_can_be_left_out():
    content = "Price,Close,Close,Close\nTicker,AA,BB,CC\nDate,,,\n2024-03-01,1.5,,\n2024-03-04,2.5,7,\n"
    with pytest.raises(UsageError, match="line 4, column 'BB', the value is missing"):
        read(content)
    assert read(content, ["AA"])[0] == [[1.5], [2.5]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("t,a,b\n2024-01-01,shut,shut\n2024-01-02,1,2\n2024-01-03,3,4\n", "line 2, column 'a', 'shut'"),
        ("t,a,b\nx,oops,oops\ny,1,2\nz,3,4\n", "line 2, column 'a', 'oops'"),
        ("t,a,b\nx,1,2\ny,,\nz,3,4\n", "line 3, column 'a', the value is missing"),
        ("Title\n\na,b\n1,2\n\n3,\n", "line 6, column 'b', the value is missing"),
        ("a,b\nNA,NA\n1,2\n", "line 2, column 'a', the value is missing"),
        ("a,b\n1,2\n#N/A,#N/A\n", "line 3, column 'a', the value is missing"),
        ("t,a\nOslo,1\nNew York,\n", "line 3, column 'a', the value is missing"),
        ("t,a\n2024-01-01,\n2024-01-02,1\n", "line 2, column 'a', the value is missing"),
        ("2024-01-01,,\n2024-01-02,1,2\n", r"line 1, column 1 \(counting from 0\), the value is missing"),
        ('a\n1\n""\n2\n', "line 3, column 'a', the value is missing"),
        ("t,a\nx,oops\ny,1\nz,2\n", "line 2, column 'a', 'oops' is not a number"),
        ("a\n1\n2\noops\n", "line 4, column 'a', 'oops' is not a number"),
        ("oops,2\n3,4\n5,6\n", "line 1, column 0 .*'oops' is not a number"),
        ('n,a\n"two\nlines",1\nx,1_0\ny,2\n', "line 4, column 'a', '1_0' is not a number"),
        ("a,b\n1,inf\n", "line 2, column 'b', the value is infinite"),
        ("a,b\n1,1e39\n", r"line 2, column 'b', 1e\+39 cannot be read as float32"),
        ('a,b\n1,"1,234"\n', "line 2, column 'b', '1,234' could be 1.234 or 1234"),
        ("a;b\n1;1.234\n", "line 2, column 'b', '1.234' could be 1.234 or 1234"),
        ("a;b\n1,5;2,5\n3.5;4\n", "line 3, column 'a', '3.5' does not fit the decimal comma"),
        ("a,b,c\n1,2,3\n4,5,6\n7,8", "line 4, the row ends before column 'c'"),
        ("a,b\n1,2\n1,234,5\n3,4\n", "line 3, the row goes on"),
        ("a,b\n1,5,2,5\n3,5,4,5\n", "line 2, the row goes on"),
        ('a,t\n1,"x\n2,y\n3,"z\n', "line 2, a quote is not closed"),
        ("t,a\n1/1/24,1\n2/1/24,2\nTotal,3\n3/1/24,4\n", "line 4, 'Total' stands among the data"),
        ("t x\n0.0D+00 1.5D-03\n", "Fortran's '0.0D.00' .* E in place of D"),
        ("% Model: a.mph\n% Version: 6\n% x y T\n0.0 1.0 2.0\n1.0 1.5 2.5\n", "% does not start a comment"),
        ("%,b\n1,2\n3\n4,5\n", "line 3, the row ends before column 'b'"),
        ("% x y\n0.0 1.0\n1.0 1.5\n", "% does not start a comment"),
        ('"a" "b"\n"1" 0.5 10\n"2" 0.6 11\n', "line 2, the row goes on .* row.names=FALSE"),
        ("a,b\n", "no rows of numbers"),
        ("", "It is empty"),
        ("a,b\n1,2\n".encode("utf-16-le"), "UTF-16"),
        (b"PK\x03\x04", "xlsx"),
    ],
)
def test_what_is_wrong_is_named(content, message):
    with pytest.raises(UsageError, match=f"table.csv: .*{message}"):
        read(content, dtype="float32")


def test_the_first_lines_do_not_have_the_last_word():
    late = "a;b\n" + "1;1,234\n" * 1200 + "2;0,5\n"
    assert read(late, block=500)[0][0] == [1, 1.234]
    assert read("a,b\n" + "1,2\n" * 1200 + "3,1.234\n", block=500)[0][-1] == [3, 1.234]
    with pytest.raises(UsageError, match="line 2, column 'b', the value is missing"):
        read("a,b\n" + "1.5,\n" * 1200 + "1,2\n", block=500)
    with pytest.raises(UsageError, match="line 2, column 'b', 'warming' is not"):
        read("a,b\n" + "1.5,warming\n" * 1200 + "1,2\n" * 1300, block=500)


def test_columns_are_picked_and_the_others_ignored():
    content = "t,a,b,b\nx,1,,3\ny,4,5,6\n"
    values, contents = read(content, [-1, "a"])
    assert (values, contents.columns, contents.notes) == ([[3, 1], [6, 4]], ["b", "a"], [])
    for columns, message in [
        (["A"], "Did you mean 'a'"),
        (["b"], r"\[2, 3\]"),
        ([4], "0 to 3"),
        (["t"], "'x'"),
    ]:
        with pytest.raises(UsageError, match=message):
            read(content, columns)


def test_whole_numbers_are_not_rounded_in_silence():
    content = "id,x\n1,0.1\n16777217,16777217.5\n"
    (note,) = read(content, dtype="float32")[1].notes
    assert "line 3, column 'id' 16777217 became 16777216." in note
    assert read(content, ["id"], "int32")[0] == [[1], [16777217]]
    for bad, dtype in [("0.5", "int32"), ("-1", "uint8"), ("256", "uint8"), (2**53 + 1, "int64")]:
        with pytest.raises(UsageError, match=f"line 2, column 'a', .* cannot be read as {dtype}"):
            read(f"a\n{bad}\n", dtype=dtype)


def one_column(values):
    return "x\n" + "".join(f"{float(value)!r}\n" for value in values)


@pytest.mark.parametrize(
    ("values", "dtype", "note"),
    [
        ([1700000000.25, 1700000000.5, 1700000000.75], "float32", "equal: in column 'x' 1700000000.5 became"),
        (1.7e9 + 10.5 * np.arange(5000), "float32", "values equal"),
        (1.7e9 + 1e-6 * np.arange(3000), "float32", "values equal"),
        (1.7e9 + np.random.default_rng(0).uniform(0, 3600, 3000), "float32", "values equal"),
        (np.repeat([1700000000.25, 1700000000.5], 2000), "float32", "values equal"),
        ([1000.01, 1000.02, 1000.03], "float16", "values equal"),
        ([1700000001, 1700000002, 1700000003], "float32", "rounds some whole numbers"),
        ([1e-50, 2e-50, 3e-50], "float32", "close to 0: in column 'x' 1e-50 became 0.0"),
        ([0, 0, 0, -1e-50], "float32", "close to 0"),
        ([1e-45, 3e-45], "float32", "close to 0"),
        ([1e-9, 2e-9], "float16", "close to 0"),
    ],
)
def test_a_column_that_the_dtype_flattens_is_named(values, dtype, note):
    (said,) = read(one_column(values), dtype=dtype)[1].notes
    assert note in said
    assert "dtype='float64'" in said
    kept, contents = read(one_column(values), dtype="float64")
    assert (kept, contents.notes) == ([[value] for value in values], [])


@pytest.mark.parametrize(
    "values",
    [
        np.random.default_rng(0).normal(293, 0.05, 100_000),
        100 + np.cumsum(0.01 * np.random.default_rng(0).integers(-3, 4, 5000)),
        [65000.01, 65000.02, 65000.03],
        [0.3, 0.1 + 0.2],
        [0.5, 0.01, 1e-60],
        [0, 0, 0],
    ],
)
def test_ordinary_rounding_gets_no_warning(values):
    assert read(one_column(values), dtype="float32")[1].notes == []


@pytest.mark.parametrize(("value", "dtype"), [(-1e50, "float32"), (70000.5, "float16")])
def test_a_value_that_overflows_is_refused(value, dtype):
    with pytest.raises(UsageError, match=f"line 3, .* cannot be read as {dtype}. Give dtype='float64'"):
        read(one_column([1, value]), dtype=dtype)


@pytest.mark.parametrize("block", [1, 2**20])
@pytest.mark.parametrize("columns", [None, ["a"]])
@pytest.mark.parametrize(
    ("usual", "odd", "label"),
    [
        ("2024-01-0{},x", "Jan Total,", "Jan Total"),
        ("2024-01-0{},x", "2024-01 Average,", "2024-01 Average"),
        ("2024-01-0{},x", "Jan Ergebnis,", "Jan Ergebnis"),
        ("2024-01-0{},x", ",", ""),
        ("2024-01-0{},x", "Total for January,", "Total for January"),
        ("East,shop {}", "East Total,", "East Total"),
        ("East,shop {}", "East,Subtotal", "Subtotal"),
        ("East,shop {}", "Total,", "Total"),
    ],
)
def test_a_subtotal_among_the_data_is_named(usual, odd, label, columns, block):
    rows = [f"{usual.format(1)},1", f"{usual.format(2)},3", f"{odd},4", f"{usual.format(3)},5"]
    values, contents = read("\n".join(["date,kind,a", *rows]), columns, block=block)
    assert values == [[1], [3], [4], [5]]
    assert f"may be totals of others: line 4 ({label!r}). If they are, remove them." in contents.notes[-1]


def test_subtotals_are_named_beside_the_total_that_is_skipped():
    january, february = "2024-01-01,1\n2024-01-02,3\nJan Total,4", "2024-02-01,5\n2024-02-02,5\nFeb Total,10"
    notes = " ".join(read(f"day,a\n{january}\n{february}\nGrand Total,14\n")[1].notes)
    assert "totals of others: line 4 ('Jan Total'), line 7 ('Feb Total')." in notes
    assert "Skipped below the data: line 8 ('Grand Total')." in notes


@pytest.mark.parametrize("block", [1, 2**20])
@pytest.mark.parametrize(
    "content",
    [
        "t,a\nTotalEnergies,1\nSummer,2\nPossum,5\n",
        "t,a\nTotal return,1\nTotal return,2\nTotal return,5\n",
        "t,a\n2024-01-01,1\n2024-01-02,2\n2024-01-03,5\n,8\n",
    ],
)
def test_other_rows_are_not_called_subtotals(content, block):
    values, contents = read(content, block=block)
    assert values == [[1], [2], [5]]
    assert "may be totals" not in " ".join(contents.notes)


@pytest.mark.parametrize(
    ("title", "below"),
    [
        ('"TOA5","st","CR1000","1234"', '"TS","RN","Volts","Deg C"\n"","","Min","Avg"\n'),
        ("Site,Rena,Innlandet,Norway", ""),
    ],
)
def test_a_title_that_may_have_given_the_names_is_named(title, below):
    table = f"TIMESTAMP,RECORD,Batt,T\n{below}2024-01-01 00:00,0,12.5,3.2\n2024-01-01 00:10,1,12.4,3.1\n"
    contents = read(f"{title}\n{table}")[1]
    assert f"{contents.columns[-1]!r}. If line 1 is a title and the names are below it" in contents.notes[-1]
    values, contents = read(table)
    assert (values, contents.columns) == ([[0, 12.5, 3.2], [1, 12.4, 3.1]], ["RECORD", "Batt", "T"])


@given(st.text("0123456789.,+-eE _x", max_size=7) | st.floats(allow_nan=False).map(repr))
@settings(max_examples=300)
def test_a_cell_means_the_same_to_fastnumbers_and_to_us(cell):
    (expected,) = fastnumbers.try_array([cell], on_fail=np.nan)
    assume(not np.isnan(expected) and len(cell.lower().partition("e")[2]) <= 4)
    assert cells.number(cell, ".") == expected == float(cell)


@pytest.mark.parametrize("cell", ["²", "½", "\u0661\u0662", "1_0", "0x10", "nan(1)"])
def test_what_only_python_takes_for_a_number_is_refused(cell):
    with pytest.raises(UsageError, match=r"line 4, column 'b', .* is not a number"):
        read(f"a,b\n1,2.5\n3,4.5\n5,{cell}\n")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
@pytest.mark.parametrize("name", ["b", "Größe", "xÄÖÜÉÈÊ", "xx€", "µ°±§"])
def test_the_encoding_may_show_only_far_down(encoding, name):
    values, contents = read((f"a;{name}\n" + "1,5;2\n" * 12_000 + "2\u00a0000;3 €\n").encode(encoding))
    assert (contents.columns, values[-1]) == (["a", name], [2000, 3])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("start", range(4))
def test_a_wide_character_is_whole_wherever_it_starts(encoding, start):
    name = "x" * start + "終値😀"
    assert read(f"{name},b\n1,2\n".encode(encoding))[1].columns == [name, "b"]


def test_a_number_in_a_second_encoding_is_refused():
    with pytest.raises(UsageError, match=r"line 3, column 'Größe', .* is not a number"):
        read("Größe;b\n1,5;2\n".encode() + "1\u00a0000;2\n".encode("cp1252"))


def test_a_repeated_header_of_years_is_not_data():
    assert read("land,2019,2020\nFR,1.5,2\nland,2019,2020\nDE,3.5,4\n")[0] == [[1.5, 2], [3.5, 4]]


def test_a_cell_that_is_set_aside_may_be_long():
    assert read(f"a,note\n1.5,short\n2.5,{'x' * 200_000}\n")[0] == [[1.5], [2.5]]


@st.composite
def saved(draw):
    """A table of hundredths, its cells as somebody spelled them, and a function that saves those."""
    width = draw(st.integers(1, 4))
    row = st.lists(st.integers(-(10**9), 10**9), min_size=width, max_size=width)
    table = [[value / 100 for value in each] for each in draw(st.lists(row, min_size=3, max_size=8))]
    delimiter, mark = draw(st.sampled_from(",;\t|")), draw(st.sampled_from(".,"))
    thousands = draw(st.sampled_from(["", "'", "\u00a0", ".,".strip(mark)]))
    spelling = str.maketrans({".": mark, ",": thousands})
    rows = [[f"größe {index}" for index in range(width)]]
    rows += [[f"{value:,.2f}".translate(spelling) for value in each] for each in table]
    if date := draw(st.sampled_from(["", "2024-01-{:02}", "{}.1.2024", "Jan {}, 2024"])):
        rows = [[date.format(day) if day else "when", *each] for day, each in enumerate(rows)]
    padding = draw(st.sampled_from([[], [""]]))
    title = draw(st.sampled_from([[], [["Report for 2024"], []], [["Prices; all, daily"], []]]))
    gap = draw(st.sampled_from([[], [[]], [["", ""]]]))
    ending, quoting = draw(st.sampled_from(["\n", "\r\n"])), draw(st.sampled_from([0, csv.QUOTE_ALL]))
    encoding = draw(st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]))

    def save(rows):
        file = io.StringIO()
        writer = csv.writer(file, delimiter=delimiter, lineterminator=ending, quoting=quoting)
        padded = [each + padding for each in rows]
        writer.writerows(title + padded[:2] + (gap if len(padded[0]) > 1 else []) + padded[2:])
        return file.getvalue().encode(encoding)

    return table, rows, save


@given(saved(), st.sampled_from([1, 60, 2**20]))
@settings(max_examples=120)
def test_a_table_reads_the_same_however_it_is_saved(case, block):
    table, rows, save = case
    values, contents = read(save(rows), block=block)
    assert values == table
    assert contents.columns == [name for name in rows[0] if name != "when"]


@given(saved(), st.data())
@settings(max_examples=120)
def test_one_bad_cell_is_found_wherever_it_is(case, data):
    table, rows, save = case
    row, column = data.draw(st.integers(1, len(table))), -data.draw(st.integers(1, len(table[0])))
    rows[row][column] = word = data.draw(st.sampled_from(["oops", "N/A", "12x"]))
    with pytest.raises(UsageError) as raised:
        read(content := save(rows), block=data.draw(st.sampled_from([1, 2**20])))
    lines = content.replace(b"\0", b"").split(b"\n")
    line = next(number for number, each in enumerate(lines, 1) if word.encode() in each)
    assert f"line {line}, column {rows[0][column]!r}" in str(raised.value)
