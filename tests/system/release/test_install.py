"""Greenroom works when installed outside the checkout: from a wheel, from source, and without torch."""

import json
import re
import runpy
import shutil
import sys
import sysconfig
from pathlib import Path

import pytest

from greenroom_core.network.native import library
from support.checkout import clone
from support.dialled import Dialled
from support.processes import EXOTIC, NO_EVAL, QUICK, ROOT, SAC, SHORT, sets

ENGINE = "in C and NumPy." if library.load() else "in NumPy."
GET_TORCH = "needs torch, which is not installed here. Install it with: pip install torch"
platform_tag = runpy.run_path(ROOT / "hatch_build.py")["platform_tag"]


class Venv:
    """Its commands find no program outside it, and so no compiler."""

    def __init__(self, shell, name, *options):
        self._shell, self.path = shell, shell.cwd / name
        self.site = Path(sysconfig.get_path("purelib", vars={"base": str(self.path)}))
        shell.program(sys.executable, "-m", "venv", *options, self.path).finish()

    def start(self, program, *arguments):
        alone = {"PATH": str(self.path / "bin"), "CC": "", "PYTHONPATH": ""}
        return self._shell.program(self.path / "bin" / program, *arguments, env=alone)

    @property
    def libraries(self):
        return list(self.site.glob("greenroom_core/network/native/*.so"))


def test_a_wheel_an_sdist_and_a_git_url_install_and_train_without_a_compiler(shell):
    copy = clone(shell.cwd / "copy")
    shell.program(sys.executable, "-m", "build", "--no-isolation", "--outdir", shell.cwd, copy).finish()
    (wheel,), (sdist,) = shell.cwd.glob("*.whl"), shell.cwd.glob("*.tar.gz")  # The first is from the second.
    tag = wheel.stem.rpartition("-")[2]
    assert re.fullmatch(r"any|(manylinux|musllinux|macosx)_\d+_\d+_x86_64", tag)  # As an index demands.
    if library.SUPPORTED and sys.platform == "linux":
        audit = shell.program(sys.executable, "-m", "auditwheel", "show", "--json", wheel).finish()
        assert json.loads(audit)["overall_tag"] == tag

    venvs = {}
    for name, package in (("wheel", wheel), ("sdist", sdist), ("git", f"git+{copy.as_uri()}")):
        # The dependencies are borrowed, to spare a download of torch. Our editable install does not come
        # along: Python reads no .pth files in a folder that a .pth file adds.
        venv = venvs[name] = Venv(shell, name, "--without-pip")
        (venv.site / "borrowed.pth").write_text(str(Path(pytest.__file__).parent.parent))
        (venv.path / "bin" / "git").symlink_to(shutil.which("git"))
        options = (
            "--no-deps",
            "--no-build-isolation",
            "--ignore-installed",
            "--no-compile",
            "--no-cache-dir",
        )
        venv.start("python", "-m", "pip", "install", *options, package).finish()
    shutil.rmtree(copy)

    (metadata,) = venvs["wheel"].site.glob("greenroom-*.dist-info/METADATA")
    assert re.search(r"^Requires-Dist: torch>=[\d.]+$", metadata.read_text(), re.MULTILINE)
    (description,) = venvs["sdist"].site.glob("greenroom-*.dist-info/WHEEL")
    assert "Tag: py3-none-any" in description.read_text()
    assert len(venvs["wheel"].libraries) == library.SUPPORTED
    files = [
        {path.relative_to(venv.site) for path in venv.site.glob("*/**/*.*") if path not in venv.libraries}
        for venv in venvs.values()
    ]
    assert Path("greenroom/py.typed") in files[0]
    assert files[0] == files[1] == files[2]
    for name, engine in (("wheel", ENGINE), ("sdist", "in NumPy.")):
        train = venvs[name].start("greenroom", "train", "CartPole-v1", *SHORT, "--out", f"run-{name}")
        assert engine in train.finish()
        assert shell.results(f"run-{name}")["eval_return"] > 0


def test_the_light_install_trains_acts_hosts_and_serves_and_says_what_needs_torch(shell):
    page = (ROOT / "docs/getting-started/installing.md").read_text()
    command = re.search(r"`(.+)` \| the same Greenroom, without torch", page)[1]
    copy, venv = clone(shell.cwd / "copy"), Venv(shell, "venv")
    demo = shell.program("make", "--dry-run", "demo", cwd=copy, env={"MAKEFLAGS": ""}).finish()
    assert re.findall(r"--editable (\S+)", demo) == command.split()[-1:]
    tested = {"PIP_CONSTRAINT": str(ROOT / "constraints.txt"), "PIP_COMPILE": "0"}
    shell.program("sh", "-c", f". ../venv/bin/activate && {command}", env=tested, cwd=copy).finish()
    shutil.rmtree(copy)
    assert not list(venv.site.glob("torch*"))

    def greenroom(*arguments):
        return venv.start("greenroom", *arguments)

    def refusal(*arguments):
        output = greenroom(*arguments).finish(2)
        assert "Traceback" not in output
        return output

    # The learner, an actor, a simulator host and the server, each from the light install.
    host = greenroom("simulator", "CartPole-v1", "--listen", "127.0.0.1:0")
    options = (*QUICK, *NO_EVAL, "--steps", 300, "--listen", "127.0.0.1:0")
    learner = greenroom("learner", host.handle, *options, "--out", "run")
    greenroom("actor", "--learner", learner.address).finish()
    assert ENGINE in learner.finish()
    assert shell.results()["env_steps"] >= 300
    with Dialled(greenroom("serve", "run", "--attach", "127.0.0.1:0")) as simulator:
        spaces = {"observation_space": {"type": "box", "shape": [4]}}
        assert simulator.ask({"protocol": 1, **spaces, "action_space": {"type": "discrete", "n": 2}})["reset"]
        assert simulator.ask({"obs": [0, 0, 0.1, 0]})["action"] in (0, 1)

    module = sets(model__module=f"{EXOTIC}:encoder")
    with_torch = shell.learner(f"{EXOTIC}:Puzzle", *module, *NO_EVAL, out="module")
    assert f"encoder, {GET_TORCH}" in refusal("actor", "--learner", with_torch.address)
    with_torch.kill()
    assert f"a memory {GET_TORCH}" in refusal("train", "CartPole-v1", *sets(model__memory="lstm"))
    assert f"on cuda {GET_TORCH}" in refusal("train", "CartPole-v1", "--device", "cuda")
    assert f"images {GET_TORCH}" in refusal("train", f"{EXOTIC}:Catch", *NO_EVAL)
    assert f"drones.py {GET_TORCH}" in refusal("train", ROOT / "examples/drones.py:Drones", *NO_EVAL)
    assert re.search(r"`report`: pip install 'matplotlib>=[\d.]+'$", refusal("report", "run"))
    for each in venv.libraries:
        each.unlink()
    assert f"C code, SAC {GET_TORCH}" in refusal("train", "Pendulum-v1", *SAC)
    assert not list(shell.cwd.glob("runs/*"))
    assert re.fullmatch(r"greenroom \d\S+\n", greenroom("--version").finish())


GLIBC = ["linux_x86_64", *(f"manylinux_2_{minor}_x86_64" for minor in range(36, 4, -1))]
MUSL = ["linux_x86_64", "musllinux_1_2_x86_64", "musllinux_1_1_x86_64"]


@pytest.mark.parametrize(
    ("named", "accepted", "tag"),
    [
        ("libc.so.6 GLIBC_2.2.5 GLIBC_2.14", GLIBC, "manylinux_2_17_x86_64"),
        ("libm.so.6 libc.so.6 GLIBC_2.27 GLIBC_2.3", GLIBC, "manylinux_2_27_x86_64"),
        ("libc.so.6 GLIBC_2.14 GLIBC_ABI_DT_RELR", GLIBC, "manylinux_2_36_x86_64"),
        ("libasan.so.8 libc.so.6 GLIBC_2.14", GLIBC, "linux_x86_64"),
        ("libc.so.6 GLIBC_2.38", GLIBC, "linux_x86_64"),
        ("libc.musl-x86_64.so.1", MUSL, "musllinux_1_2_x86_64"),
        (
            "/usr/lib/libSystem.B.dylib",
            ["macosx_14_0_x86_64", "macosx_14_0_universal2"],
            "macosx_14_0_x86_64",
        ),
    ],
)
def test_a_wheels_tag_promises_no_more_than_its_library_keeps(named, accepted, tag):
    assert platform_tag("\0".join(["", *named.split(), ""]).encode(), accepted) == tag
