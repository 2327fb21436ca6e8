"""A part of the terminal that is redrawn in place, while other lines pass above it."""

import contextlib
from collections.abc import Callable, Iterator

from rich.console import Console, RenderableType
from rich.live import Live


@contextlib.contextmanager
def redrawn(*, transient: bool) -> Iterator[Callable[[RenderableType], None]]:
    """Yields what replaces its content."""
    live = Live(console=Console(soft_wrap=False), auto_refresh=False, transient=transient)
    live.start()
    try:
        live.console.show_cursor(True)  # Or Ctrl-Z, or a kill, would leave the shell without one.
        yield lambda content: live.update(content, refresh=True)
    finally:
        with contextlib.suppress(OSError):  # The terminal may have been closed.
            live.stop()
