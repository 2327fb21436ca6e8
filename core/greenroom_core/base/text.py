"""Text for people: counted nouns, and what an env or a peer says, made safe for a terminal."""

import logging
import re

_COLOURS = re.compile(r"\x1b\[[0-9;]*m")
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """Without colours, and with every other control character but tabs and line breaks spelt out."""
    return _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], _COLOURS.sub("", text.replace("\r\n", "\n")))


class PrintableFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return printable(super().format(record))


def count(number: int, noun: str) -> str:
    plural = noun + ("es" if noun.endswith(("tch", "ss")) else "s")
    return f"{number:,} {noun if number == 1 else plural}"
