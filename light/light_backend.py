"""Builds greenroom-light, which is the project in the folder above without its requirement of torch.

An extra can only add requirements, so leaving one out takes a package with another name.
"""

import tomllib
from pathlib import Path
from typing import Any

from hatchling.builders.wheel import WheelBuilder
from packaging.requirements import Requirement

_ROOT = Path(__file__).resolve().parent.parent
_NAME = "greenroom-light"
_BRING_TORCH = ("bench", "dev")  # These extras have Stable-Baselines3.


def build_wheel(wheel_directory: str, config_settings: Any = None, metadata_directory: Any = None) -> str:
    return _build(wheel_directory, "standard")


def build_editable(wheel_directory: str, config_settings: Any = None, metadata_directory: Any = None) -> str:
    return _build(wheel_directory, "editable")


def _build(folder: str, kind: str) -> str:
    config = tomllib.loads((_ROOT / "pyproject.toml").read_text(encoding="utf-8"))
    project = config["project"]
    project["name"] = _NAME
    project["dependencies"] = _lighten(project["dependencies"])
    project["optional-dependencies"] = {
        extra: _lighten(lines)
        for extra, lines in project["optional-dependencies"].items()
        if extra not in _BRING_TORCH
    }
    (wheel,) = WheelBuilder(str(_ROOT), config=config).build(directory=folder, versions=[kind])
    return Path(wheel).name


def _lighten(lines: list[str]) -> list[str]:
    kept = [line for line in lines if Requirement(line).name != "torch"]
    return [line.replace("greenroom[", f"{_NAME}[") for line in kept]
