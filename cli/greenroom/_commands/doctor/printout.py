"""Prints findings as they come, and counts the bad ones."""

import logging
import textwrap
from collections import Counter

from greenroom_actor.jobs.check_env.findings import Finding
from greenroom_core.base.text import count

_WIDTH, _MARGIN = 110, 19

log = logging.getLogger("greenroom")


class Printout:
    def __init__(self) -> None:
        self._levels: Counter[str] = Counter()

    def show(self, *findings: Finding) -> None:
        """Only a text's first line is wrapped. The others are tracebacks, tables and commands."""
        for finding in findings:
            self._levels[finding.level] += 1
            first, *rest = finding.text.split("\n")
            lines = textwrap.wrap(first, _WIDTH - _MARGIN, break_long_words=False, break_on_hyphens=False)
            label = f"{finding.level:<6}{finding.topic}"
            self.say(label.ljust(_MARGIN) + ("\n" + " " * _MARGIN).join(lines + rest))

    def say(self, text: str) -> None:
        log.info("%s", text)

    def conclude(self) -> int:
        broken, warnings = self._levels["FAIL"], self._levels["warn"]
        summary = f"{count(broken, 'check')} failed." if broken else "Nothing is broken."
        self.say(f"\n{summary}" + f" {count(warnings, 'warning')}." * bool(warnings))
        return int(bool(broken))


def duration(seconds: float) -> str:
    unit, scale = ("s", 1.0) if seconds >= 0.9995 else ("ms", 1e3) if seconds >= 9.995e-4 else ("µs", 1e6)
    return f"{seconds * scale:,.0f} {unit}" if seconds * scale >= 100 else f"{seconds * scale:.3g} {unit}"


def size(nbytes: float) -> str:
    if nbytes < 1e6:
        return "under 1 MB"
    return f"{nbytes / 1e9:.1f} GB" if nbytes >= 1e9 else f"{nbytes / 1e6:.0f} MB"


def roughly(number: float) -> str:
    """Two digits, which is all that a short measurement has."""
    return f"{float(f'{number:.2g}'):,.0f}" if number >= 10 else f"{number:.2g}"
