"""How a run ends. Any thread, or a signal handler, may end it; the first to do so is believed."""

from dataclasses import dataclass

from greenroom_core.errors import GreenroomError

FINISHED, TARGET_REACHED, INTERRUPTED, FAILED = "finished", "target_reached", "interrupted", "failed"


@dataclass(frozen=True)
class Verdict:
    status: str
    exit_status: int = 0
    error: str | None = None


class Ended(Exception):
    """Unwinds the training thread."""


class Ending:
    def __init__(self) -> None:
        self._verdicts: list[Verdict] = []  # An append is atomic, and a signal handler can take no lock.

    @property
    def verdict(self) -> Verdict | None:
        return self._verdicts[0] if self._verdicts else None

    def end(self, status: str, exit_status: int = 0) -> None:
        self._verdicts.append(Verdict(status, exit_status))

    def fail(self, error: GreenroomError) -> None:
        self._verdicts.append(Verdict(FAILED, error.exit_status, str(error)))

    def check(self) -> None:
        if self._verdicts:
            raise Ended
