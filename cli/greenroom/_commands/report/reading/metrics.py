"""Reads metrics.jsonl, in bounded memory however long it is."""

import json
import re
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from greenroom._commands.report.reading.values import as_dict, as_number
from greenroom_core.base.errors import UsageError

_MOST_LINES = 20_000  # Of one kind.
_KIND = re.compile(rb'"kind":\s*"(update|eval)"')


@dataclass(frozen=True)
class Lines:
    """The lines of one kind, in order of steps: all of them, or one in `stride` and the last."""

    kept: list[dict[str, Any]]
    stride: int

    def column(self, *path: str) -> list[float | None]:
        return [as_number(_find(line, path)) for line in self.kept]

    def keys(self, *path: str) -> list[str]:
        """Those that any line has under `path`."""
        return list(dict.fromkeys(key for line in self.kept for key in as_dict(_find(line, path))))


def read_metrics(path: Path) -> tuple[Lines, Lines]:
    """The updates and the evaluations."""
    samples = {b"update": _Sample(), b"eval": _Sample()}
    try:
        with path.open("rb") as file:
            for text in file:
                # Parsing is most of the cost, so only the lines that are kept get parsed.
                if kind := _KIND.search(text):
                    samples[kind[1]].add(text)
    except FileNotFoundError:
        pass  # There has been no update yet.
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None
    return samples[b"update"].lines(), samples[b"eval"].lines()


class _Sample:
    """Evenly spaced lines of a stream whose length is not known."""

    def __init__(self) -> None:
        self._texts: list[bytes] = []
        self._tail: deque[bytes] = deque(maxlen=2)  # Two, since the last may be cut short.
        self._seen, self._stride = 0, 1

    def add(self, text: bytes) -> None:
        self._tail.append(text)
        if self._seen % self._stride == 0:
            self._texts.append(text)
            if len(self._texts) > _MOST_LINES:
                # An odd stride does not fall into step with a figure that alternates, as lag can.
                self._texts, self._stride = self._texts[::3], self._stride * 3
        self._seen += 1

    def lines(self) -> Lines:
        texts = [*self._texts, *(text for text in self._tail if text not in self._texts[-2:])]
        # Several evaluators can finish out of order.
        whole = sorted(_parsed(texts), key=lambda line: line["env_steps"])
        return Lines(whole, self._stride)


def _parsed(texts: Iterable[bytes]) -> Iterator[dict[str, Any]]:
    for text in texts:
        try:
            line = as_dict(json.loads(text))
        except ValueError:  # A kill, or a write in progress, cuts a line short.
            continue
        if as_number(line.get("env_steps")) is not None:
            yield line


def _find(value: object, path: Iterable[str]) -> object:
    for key in path:
        value = as_dict(value).get(key)
    return value
