"""Compiles the networks' passes while a wheel is built. Without a compiler the wheel is pure Python."""

import runpy
import sysconfig
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class CompileMlp(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        core = Path(self.root, "core")
        built = runpy.run_path(str(core / "greenroom_core/network/native/library.py"))["build"]()
        if built and version != "editable":
            platform = sysconfig.get_platform().replace("-", "_").replace(".", "_")
            build_data["force_include"][str(built)] = str(built.relative_to(core))
            build_data.update(pure_python=False, tag=f"py3-none-{platform}")
