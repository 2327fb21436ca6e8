"""Installs packages from conda-forge, with no conda: conda_env.py FOLDER PACKAGE..."""

import asyncio
import os
import sys
import tempfile
from pathlib import Path

import rattler


async def install(folder: str, packages: list[str]) -> None:
    with tempfile.TemporaryDirectory() as cache:
        records = await rattler.solve(
            ["conda-forge"],
            packages,
            gateway=rattler.Gateway(cache_dir=Path(cache, "index")),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(
            records, Path(folder).absolute(), cache_dir=Path(cache, "packages"), show_progress=False
        )


asyncio.run(install(sys.argv[1], sys.argv[2:]))
os._exit(0)  # rattler's threads can crash an interpreter that is shutting down.
