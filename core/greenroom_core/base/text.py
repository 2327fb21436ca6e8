"""Text from and for people: files that they save, counted nouns, and output made safe for a terminal."""

import json
import logging
import re
from pathlib import Path

_COLOURS = re.compile(r"\x1b\[[0-9;]*m")
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def read_unicode(path: Path) -> str:
    """A file in UTF-8, UTF-16 or UTF-32, with or without a byte-order mark. Raises UnicodeDecodeError.

    JSON's rule is exact for text that starts with ASCII. charset-normalizer weighs how much each reading
    looks like a language, and so takes some random tokens for Chinese.
    """
    data = path.read_bytes()
    return data.decode(json.detect_encoding(data))


def printable(text: str) -> str:
    """Without colours, and with every other control character but tabs and line breaks spelt out."""
    return _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], _COLOURS.sub("", text.replace("\r\n", "\n")))


class PrintableFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return printable(super().format(record))


def count(number: int, noun: str) -> str:
    plural = noun + ("es" if noun.endswith(("tch", "ss")) else "s")
    return f"{number:,} {noun if number == 1 else plural}"
