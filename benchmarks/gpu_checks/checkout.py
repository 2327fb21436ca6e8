"""This checkout's code, and the packages that it needs."""

import importlib.metadata
import re
import tomllib
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
_PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
SOURCES = [
    str((ROOT / package).parent)
    for package in _PROJECT["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]
]
INDISPENSABLE = {"numpy", "psutil", "torch"}  # Without any other, some part may still give its rows.


def missing_packages() -> list[tuple[list[str], str]]:
    """In groups, each with what needs it."""
    greenrooms = [re.split(r"[^\w.-]", each)[0] for each in _PROJECT["project"]["dependencies"]]
    wanted = [
        (greenrooms, "which Greenroom depends on"),
        (["hypothesis"], "which the tests and the comparisons of updates import"),
        (["pytest"], "which runs the tests"),
        (["stable-baselines3"], "whose speed would stand beside Greenroom's"),
    ]
    groups = (([name for name in names if not _installed(name)], use) for names, use in wanted)
    return [(names, use) for names, use in groups if names]


def _installed(name: str) -> bool:
    return any(importlib.metadata.distributions(name=name))
