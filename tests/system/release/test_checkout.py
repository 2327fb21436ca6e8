"""A checkout with core.autocrlf=true, as on Windows."""

from support.checkout import clone, files
from support.processes import ROOT


def changed(checkout):
    return {name for name in files(checkout) if (checkout / name).read_bytes() != (ROOT / name).read_bytes()}


def test_it_changes_no_byte(tmp_path):
    assert changed(clone(tmp_path / "ours", windows=True)) == set()
    unguarded = clone(tmp_path / "unguarded", windows=True, without=[".gitattributes"])
    assert {"deploy/redis/start.sh", "deploy/images.sh", ".ci/run", "Makefile"} <= changed(unguarded)
