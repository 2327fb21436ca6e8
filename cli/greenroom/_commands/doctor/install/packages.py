"""Which packages are installed. None of them is imported."""

import platform
import re
from importlib import metadata
from importlib.util import find_spec

import greenroom
from greenroom_actor.jobs.check_env.findings import Finding
from greenroom_core.base import installed
from greenroom_core.network.native import library

_SHOWN = ("numpy", "gymnasium", "torch", "grpcio", "protobuf")
_DISPENSABLE = {"torch": "a GPU, a CNN, memory or your own module", "docker": "`greenroom scale`"}
_EXTRAS = {
    "atari": ("ale_py",),
    "box2d": ("Box2D",),
    "fmu": ("fmpy",),
    "minari": ("minari", "h5py"),
    "mlflow": ("mlflow",),
    "mujoco": ("mujoco",),
    "onnx": ("onnx", "onnxruntime", "onnxscript"),
    "pettingzoo": ("pettingzoo",),
    "report": ("matplotlib",),
    "sumo": ("sumo_rl", "libsumo"),
    "tables": ("pyarrow",),
    "unity": ("PIL",),
    "video": ("av", "pygame"),
    "wandb": ("wandb",),
}


def version(package: str) -> str | None:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return None


def check_compiled() -> Finding:
    if library.load():
        return Finding("ok", "C code", "In use: it runs the built-in networks on the CPU.")
    slower = "so the built-in networks run more slowly."
    if library.SUPPORTED and not library.path().exists():
        return Finding("warn", "C code", f"Not built, {slower} Install a C compiler, and reinstall.")
    return Finding("note", "C code", f"It needs x86-64 with AVX2, and not Windows, {slower}")


def check() -> list[Finding]:
    versions = [f"greenroom {greenroom.__version__}", f"Python {platform.python_version()}"]
    versions += [f"{name} {found}" for name in _SHOWN if (found := version(name))]
    findings = [
        Finding("ok", "Versions", f"{', '.join(versions)}, on {platform.system()} {platform.machine()}.")
    ]
    package = installed.package()
    declared = (metadata.requires(package) or []) if version(package) else _SHOWN
    for name in (re.split(r"[^\w.-]", each)[0] for each in declared if ";" not in each):
        if not version(name):
            need = f", and {_DISPENSABLE[name]} needs it" if name in _DISPENSABLE else ""
            text = f"{name} is missing{need}: pip install {name}"
            findings.append(Finding("warn" if need else "FAIL", "Packages", text))
    if package == installed.LIGHT and not installed.has_torch():
        text = f"This light install has no torch. For {_DISPENSABLE['torch']}:\npip install torch"
        findings.append(Finding("note", "Packages", text))
    if missing := [extra for extra, modules in _EXTRAS.items() if not all(map(find_spec, modules))]:
        text = f"Not installed: {', '.join(missing)}. To add {missing[0]}:\n"
        text += installed.how_to_add(missing[0])
        return [*findings, Finding("note", "Extras", text)]
    return [*findings, Finding("ok", "Extras", "All are installed.")]
