"""`greenroom report`: one self-contained HTML page about one run or several."""

import sys
from pathlib import Path

from greenroom._commands.report import destination
from greenroom._commands.report.reading.folders import find_runs, locate
from greenroom._commands.report.reading.run import read_runs
from greenroom._terminal.extras import need_extra
from greenroom_core.base.text import printable


def write_report(runs: list[str], out: str | None) -> Path:
    """Returns the path that it wrote: `out`, or report.html in the first folder that is named.

    The conclusion about several runs goes to standard error, since scripts take the output for the path.
    """
    folders = find_runs(runs)
    path = destination.choose(folders, locate(runs[0]), out)
    need_extra("report", "A report", "matplotlib")
    from greenroom._commands.report import page
    from greenroom._commands.report.comparing.conclusion import conclude
    from greenroom._commands.report.comparing.groups import group_runs

    destination.write(path, page.render(read := read_runs(folders)))
    for statement in conclude(group_runs(read)) if len(read) > 1 else ():
        print(printable("\n  ".join([statement.title, *statement.details])), file=sys.stderr)
    return path
