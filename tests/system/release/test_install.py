"""Greenroom trains when installed outside the checkout."""

import shutil
import sys
import sysconfig
from pathlib import Path

import pytest

from greenroom_core.network.native import library
from support.checkout import clone
from support.processes import QUICK


@pytest.mark.parametrize("way", ["wheel", "git"])
def test_an_installed_copy_trains(shell, way):
    def run(*command):
        return shell.program(*command).finish()

    copy, venv = clone(shell.cwd / "copy"), shell.cwd / "venv"
    if way == "wheel":  # By way of the sdist.
        run(sys.executable, "-m", "build", "--no-isolation", "--outdir", shell.cwd, copy)
        (package,) = shell.cwd.glob("*.whl")
    else:
        package = f"git+{copy.as_uri()}"

    # The dependencies are borrowed, to spare a download of torch. Our editable install does not come along:
    # Python reads no .pth files in a folder that a .pth file adds.
    run(sys.executable, "-m", "venv", "--without-pip", venv)
    python, site = venv / "bin" / "python", Path(sysconfig.get_path("purelib", vars={"base": str(venv)}))
    (site / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    run(python, "-m", "pip", "install", "--no-deps", "--no-build-isolation", "--ignore-installed", package)
    shutil.rmtree(copy)

    assert str(site) in run(python, "-c", "import greenroom_core; print(greenroom_core.__file__)")
    assert (site / "greenroom" / "py.typed").exists()
    run(venv / "bin" / "greenroom", "train", "CartPole-v1", *QUICK, "--steps", "1000", "--out", "run")
    assert shell.results()["eval_return"] > 0
    assert len(list(site.glob("greenroom_core/network/native/*.so"))) == library.SUPPORTED
