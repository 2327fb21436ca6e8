"""How the host names the folders that a learner's container has mounted. docker-compose.yml says."""

import os
import posixpath
from pathlib import Path


def of_run(path: Path) -> str:
    runs = os.environ.get("GREENROOM_HOST_RUNS")
    return posixpath.join(runs, path.name) if runs and path.parent == Path("/runs") else str(path)


def of_project() -> list[str]:
    """As a run's manifest records a folder: absolute, or from the run. Empty if that cannot be told."""
    runs, project = (os.environ.get(f"GREENROOM_HOST_{name}", "") for name in ("RUNS", "PROJECT"))
    if posixpath.isabs(project):
        return [project]
    if not (runs and project) or posixpath.isabs(runs):
        return []
    compose_folder = "/any" * 32  # Both are relative to it.
    return [posixpath.relpath(f"{compose_folder}/{project}", f"{compose_folder}/{runs}/run")]
