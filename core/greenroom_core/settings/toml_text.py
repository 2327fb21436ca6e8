"""A settings file's text: what it holds, and on which line."""

import re
import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from greenroom_core.base.errors import UsageError
from greenroom_core.base.text import read_unicode
from greenroom_core.settings import slips
from greenroom_core.settings.kinds import read_float

Key = Sequence[str | int]
_NOTHING = object()
_SHOWN = 200


class TomlText:
    def __init__(self, path: Path) -> None:
        self._path = path
        try:
            self._lines = re.split(r"\r\n?|\n", read_unicode(path))
        except OSError as error:
            raise UsageError(f"Cannot read the settings file {path}: {error.strerror}.") from None
        except UnicodeDecodeError as error:
            line = error.object.count(b"\n", 0, error.start) + 1
            raise UsageError(f"{path}, line {line}: this is not UTF-8 text. Save it as UTF-8.") from None
        self._tops: dict[int, dict[str, Any] | None] = {}
        try:
            self.values = tomllib.loads("\n".join([*self._lines, ""]), parse_float=read_float)
        except tomllib.TOMLDecodeError as error:
            raise UsageError(self._explain(str(error))) from None

    def value(self, key: Key) -> Any:
        return _look_up(self.values, key)

    def _line(self, key: Key) -> int | None:
        """The parser keeps no positions. So this is the last line above which the key is not yet set."""
        for number, text in reversed(list(enumerate(self._lines, 1))):
            named = any(isinstance(part, str) and part in text for part in key)
            if named and (above := self._above(number)) is not None and _look_up(above, key) is _NOTHING:
                return number
        return None

    def place(self, key: Key) -> str:
        """To put before a sentence about that key."""
        number = self._line(key)
        return f"{self._path}, line {number}: " if number else f"{self._path}: "

    def _above(self, number: int) -> dict[str, Any] | None:
        """What the lines above this one hold, or None if it is inside a value."""
        if number not in self._tops:
            try:
                self._tops[number] = tomllib.loads("\n".join(self._lines[: number - 1]))
            except tomllib.TOMLDecodeError:
                self._tops[number] = None
        return self._tops[number]

    def _explain(self, error: str) -> str:
        cause, _, where = error.rpartition(" (at ")
        found = re.match(r"line (\d+), column (\d+)", where)
        number, column = map(int, found.groups()) if found else (len(self._lines), 1)
        if self._above(number) is None:
            starts = (n for n in range(number - 1, 0, -1) if "=" in self._lines[n - 1])
            start = next((n for n in starts if self._above(n) is not None), number)
            # The parser notices a missing bracket or quote only at the next setting, or at the end.
            if not found or re.match(r"\s*([\w.-]+\s*=|\[+[a-z_.]+\])", self._lines[number - 1]):
                return self._shown(start, "The bracket or quote that opens here is never closed.")
        advice = slips.in_syntax(self._lines[number - 1], column - 1, cause)
        return self._shown(number, advice or f"It is not valid TOML: {cause}, at column {column}.")

    def _shown(self, number: int, advice: str) -> str:
        return f"{self._path}, line {number}: {advice}\n  {self._lines[number - 1].strip()[:_SHOWN]}"


def _look_up(value: Any, key: Key) -> Any:
    for part in key:
        value = dict(enumerate(value)) if isinstance(value, list) else value
        value = value.get(part, _NOTHING) if isinstance(value, dict) else _NOTHING
    return value
