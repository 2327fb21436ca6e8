"""Compiles the networks' passes while a wheel is built. Without a compiler the wheel is pure Python."""

import re
import runpy
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from packaging.tags import platform_tags

_OLDEST_GLIBC = 17  # That is 2.17. NumPy's wheels need at least as much.
_OF_GLIBC = {b"libc.so.6", b"libm.so.6", b"libpthread.so.0", b"ld-linux-x86-64.so.2"}
_OF_MUSL = {b"libc.musl-x86_64.so.1"}


def platform_tag(library: bytes, accepted: Sequence[str]) -> str:
    """Where this library loads. `accepted` has the tags that this machine installs, the most exact first.

    A library names in plain text the other libraries that it needs, and the versions of glibc's functions.
    """
    needed = set(re.findall(rb"(?<=\0)(?:lib|ld-)[\w.+-]*\.so[\d.]*(?=\0)", library))
    versions = set(re.findall(rb"(?<=\0)GLIBC_([\w.]+)(?=\0)", library))
    if needed and needed <= _OF_GLIBC and all(each.startswith(b"2.") for each in versions):
        wanted = f"manylinux_2_{max([_OLDEST_GLIBC, *(int(each.split(b'.')[1]) for each in versions)])}_"
    elif needed and needed <= _OF_GLIBC:  # It needs a feature that has no number, so this very glibc.
        wanted = "manylinux_"
    elif needed == _OF_MUSL:
        wanted = "musllinux_"
    else:  # On Linux that is this machine's own tag, which an index refuses. On macOS it is this release's.
        wanted = "linux_"
    return next((tag for tag in accepted if tag.startswith(wanted)), accepted[0])


class CompileMlp(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        core = Path(self.root, "core")
        library = runpy.run_path(str(core / "greenroom_core/network/native/library.py"))
        if version == "editable":
            if not library["load"]():  # Otherwise the checkout has one that was built from this source.
                library["build"]()
        elif built := library["build"]():
            platform = platform_tag(built.read_bytes(), list(platform_tags()))
            build_data["force_include"][str(built)] = str(built.relative_to(core))
            build_data.update(pure_python=False, tag=f"py3-none-{platform}")
