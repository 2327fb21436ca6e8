"""`greenroom report`: one self-contained HTML page about one run or several."""

import importlib.util
from pathlib import Path

from greenroom._commands.report import destination
from greenroom._commands.report.reading.run import read_runs
from greenroom_core.base.errors import UsageError
from greenroom_core.runs.run_folder import open_run


def write_report(runs: list[str], out: str | None) -> Path:
    """Returns the path that it wrote: `out`, or report.html in the first run's folder."""
    folders = [open_run(name) for name in runs]
    path = destination.choose(folders, out)
    if importlib.util.find_spec("matplotlib") is None:
        raise UsageError(
            "A report needs matplotlib, which comes with the extra `report`: pip install 'greenroom[report]'"
        )
    from greenroom._commands.report import page

    destination.write(path, page.render(read_runs(folders)))
    return path
