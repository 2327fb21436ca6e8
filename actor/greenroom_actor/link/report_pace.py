"""When a worker next reports its timers. A state machine: it is told the time, and does no I/O."""

_FIRST_SECONDS, _USUAL_SECONDS = 0.05, 1.0  # Soon at first, so that a short run has a verdict too.
_GROWTH = 1.5


class ReportPace:
    def __init__(self) -> None:
        self._last, self._pause, self._least = 0.0, _USUAL_SECONDS, 0.0

    @property
    def due(self) -> float:
        return self._last + max(self._pause, self._least)

    def work_began(self) -> None:
        self._pause = _FIRST_SECONDS

    def asked(self, seconds: float) -> None:
        """The learner wants no shorter pauses than that."""
        self._least = seconds

    def reported(self, now: float) -> None:
        self._last, self._pause = now, min(self._pause * _GROWTH, _USUAL_SECONDS)
