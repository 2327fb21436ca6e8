"""Greenroom trains when installed outside the checkout."""

import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from greenroom_core.network.native import library
from support.processes import QUICK, ROOT


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_trains(shell, source):
    def run(*command, cwd=None):
        return shell.program(*command, cwd=cwd).finish()

    copy, venv = shell.cwd / "copy", shell.cwd / "venv"
    listed = subprocess.check_output(
        ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"], cwd=ROOT
    )
    for name in filter(lambda name: (ROOT / name).is_file(), listed.decode().split("\0")):
        (copy / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, copy / name)
    if source == "wheel":
        run(
            sys.executable, "-m", "build", "--no-isolation", "--outdir", shell.cwd, copy
        )  # By way of the sdist.
        (package,) = shell.cwd.glob("*.whl")
    else:
        for step in (
            ["init"],
            ["add", "."],
            ["-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "-m", "."],
        ):
            run("git", *step, cwd=copy)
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
