"""`greenroom status --watch`."""

import contextlib
import json
import sys
import time
from collections.abc import Callable, Iterator

from greenroom._commands.status.fetch import fetch
from greenroom._commands.status.text import describe
from greenroom_core.base.errors import GreenroomError
from greenroom_core.runs.run_folder import STATUS_SECONDS


def watch(where: str | None, project: str | None, *, as_json: bool) -> int:
    """Returns the exit status. A server that has answered once, and then does not, has ended."""
    status = fetch(where, project)
    with contextlib.suppress(BrokenPipeError), _screen(sys.stdout.isatty() and not as_json) as show:
        try:
            while True:
                show(json.dumps(status) if as_json else describe(status) + "\n")
                if status.get("status", "running") not in ("running", "silent"):
                    break
                time.sleep(STATUS_SECONDS)
                status = fetch(where, project)
        except KeyboardInterrupt:
            return 130
        except GreenroomError as error:
            print(f"It has ended, or gone away. {error}", file=sys.stderr)
    return 0


@contextlib.contextmanager
def _screen(redraw: bool) -> Iterator[Callable[[str], None]]:
    if not redraw:
        yield lambda text: print(text, flush=True)
        return
    from rich.text import Text

    from greenroom._terminal.live import redrawn

    with redrawn(transient=False) as show:
        yield lambda text: show(Text(text))
