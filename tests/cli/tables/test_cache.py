"""`load_table` and its cache, with real processes."""

import os
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest

import greenroom
from greenroom._tables import cache, entry
from support.processes import alive, wait_until

LOAD = "import greenroom, sys; table = greenroom.load_table('table.csv', cache_dir='cache'); "
# As a sitecustomize, it logs each converter that starts, and holds it for as long as a file `hold` exists.
SPY = """
import os, sys, time
if "greenroom._tables.convert" in sys.orig_argv:
    with open("converters", "a") as file:
        print(os.getpid(), file=file)
    while os.path.exists("hold"):
        time.sleep(0.01)
"""


@pytest.fixture
def source(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    (tmp_path / "table.csv").write_text("day,a,b\nMon,1,2\nTue,3,5\n")
    return tmp_path / "table.csv"


@pytest.fixture
def held(source):
    """The environment for processes whose converters wait."""
    (source.parent / "sitecustomize.py").write_text(SPY)
    (source.parent / "hold").touch()
    (source.parent / "converters").touch()
    yield {"PYTHONPATH": os.pathsep.join([str(source.parent), *sys.path])}
    (source.parent / "hold").unlink(missing_ok=True)


def cached(source):
    return sorted(path for path in (source.parent / "cache").rglob("*.*") if path.is_file())


def converters(source):
    return [int(pid) for pid in (source.parent / "converters").read_text().split()]


def test_a_table_is_mapped_and_says_once_what_it_set_aside(source, monkeypatch):
    said = []
    monkeypatch.setattr("greenroom._tables.table.log.warning", lambda _, note: said.append(note))
    table, again = greenroom.load_table(source), greenroom.load_table(str(source))
    assert isinstance(table, greenroom.Table)
    assert (table.values.tolist(), table.columns, table.set_aside) == ([[1, 2], [3, 5]], ["a", "b"], ["day"])
    assert isinstance(table.values, np.memmap)
    assert (table.values.dtype, table.values.flags.writeable) == (np.float32, False)
    assert [Path(again.values.filename)] == cached(source)
    assert said == [f"{source}: Set aside 'day' (text such as 'Mon')."]


def test_falling_dates_are_named_from_the_cache_too_and_sorting_is_an_entry_of_its_own(source, shell, held):
    source.write_text("day,a\n2024-01-03,3\n2024-01-02,2\n2024-01-01,1\n")
    (source.parent / "hold").unlink()
    for _ in range(2):
        output = shell.program(sys.executable, "-c", LOAD + "print(table.values.ravel())", env=held).finish()
        assert "newest" in output and "sort_by_date=True" in output and "[3. 2. 1.]" in output
    assert len(converters(source)) == 1
    table = greenroom.load_table(source, cache_dir=source.parent / "cache", sort_by_date=True)
    assert (table.values.ravel().tolist(), len(cached(source))) == ([1, 2, 3], 2)


def test_an_entry_of_an_earlier_format_is_replaced(source, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(entry, "FORMAT", entry.FORMAT - 1)
        old = greenroom.load_table(source)
    new = greenroom.load_table(source)
    assert cached(source) == [Path(new.values.filename)] != [Path(old.values.filename)]
    assert new.values.tolist() == old.values.tolist()


def test_an_npy_that_is_right_is_not_copied(source):
    np.save(path := source.with_suffix(".npy"), np.ones((1000, 3), np.float32))
    values = greenroom.load_table(path).values
    assert (Path(values.filename), values.sum(), values.flags.writeable) == (path, 3000, False)
    assert sum(each.stat().st_size for each in cached(source)) < 1000


def test_a_change_is_noticed_and_old_entries_go(source):
    old, other = greenroom.load_table(source), greenroom.load_table(source, columns="b", dtype=np.int16)
    assert (other.values.tolist(), other.values.dtype, len(cached(source))) == ([[2], [5]], np.int16, 2)
    before = source.stat()
    source.write_text(source.read_text().replace("5", "7"))
    os.utime(source, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert greenroom.load_table(source).values[1, 1] == 7
    assert (old.values[1, 1], len(cached(source))) == (5, 1)


def test_a_change_during_the_conversion_is_noticed(source, monkeypatch):
    convert = cache._convert_in_child

    def convert_then_change(*arguments):
        monkeypatch.setattr(cache, "_convert_in_child", convert)
        failure = convert(*arguments)
        source.write_text("a\n9\n")
        return failure

    monkeypatch.setattr(cache, "_convert_in_child", convert_then_change)
    assert greenroom.load_table(source).values.tolist() == [[9]]


def test_a_damaged_entry_is_made_again(source):
    greenroom.load_table(source)
    (path,) = cached(source)
    whole = path.read_bytes()
    for damaged in (whole[:-3], whole[4:]):
        path.write_bytes(damaged)
        assert greenroom.load_table(source).values.tolist() == [[1, 2], [3, 5]]


def test_a_bad_file_leaves_nothing(source):
    source.write_text("a,größe\n1,2\n3,\n")
    with pytest.raises(greenroom.UsageError, match="line 3, column 'größe'"):
        greenroom.load_table(source)
    assert not cached(source)


def test_without_a_home_the_temporary_folder_serves(source, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(source))  # Not even root can make a folder in a file.
    monkeypatch.setenv("HOME", str(source))
    monkeypatch.setattr(tempfile, "tempdir", str(source.parent))
    assert "greenroom-tables-" in str(greenroom.load_table(source).values.filename)
    with pytest.raises(greenroom.UsageError, match="cannot be cached"):
        greenroom.load_table(source, cache_dir=source)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"path": "absent.csv"}, "does not exist"),
        ({"path": "."}, "is not a file"),
        ({"path": [1]}, "not a list"),
        ({"columns": []}, "columns="),
        ({"columns": [True, False]}, "columns="),
        ({"dtype": str}, "dtype="),
        ({"sort_by_date": 0}, "sort_by_date="),
        ({"date_order": "%d/%m"}, "date_order="),
    ],
)
def test_bad_arguments_are_refused(source, arguments, message):
    with pytest.raises(greenroom.UsageError, match=message):
        greenroom.load_table(**{"path": source} | arguments)


def test_of_many_processes_one_converts(source, shell, held):
    script = "import greenroom._tables.table; print('ready', flush=True); " + LOAD
    commands = [
        shell.program(sys.executable, "-c", script + "print(table.values.sum())", env=held) for _ in "123"
    ]
    for command in commands:
        command.wait_for("ready")
    wait_until(lambda: converters(source))
    (source.parent / "hold").unlink()
    assert [command.finish().split()[-1] for command in commands] == ["11.0"] * 3
    assert len(converters(source)) == 1

    loaded = shell.program(sys.executable, "-c", LOAD + "print(*sys.modules)", env=held).finish().split()
    assert not {"pyarrow", "charset_normalizer", "fastnumbers", "greenroom._tables.text"} & set(loaded)
    assert not {"filelock", "torch", "gymnasium"} & set(loaded)
    assert len(converters(source)) == 1


def test_a_killed_conversion_is_not_trusted_and_holds_nobody_up(source, shell, held):
    command = shell.program(sys.executable, "-c", LOAD, env=held)
    (converter,) = wait_until(lambda: converters(source))
    command.process.kill()
    (source.parent / "hold").unlink()
    wait_until(lambda: not alive(converter))
    (partial,) = cached(source)
    partial.write_bytes(b"\0" * 8)
    assert greenroom.load_table(source, cache_dir=source.parent / "cache").values.sum() == 11
    assert [path.suffix for path in cached(source)] == [".table"]
