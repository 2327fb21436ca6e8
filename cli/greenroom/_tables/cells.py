"""What the text in one cell means."""

import functools
import math
import re
from collections.abc import Iterable

MARKS = ".,"  # The decimal marks. Whichever a file does not use may separate thousands.

_MISSING = re.compile(r"|[-–—.?]+|[+-]?nan|na|n/a|n\.a\.|<na>|nat|null|none|\\n|#n/a|#[a-z/0]+[!?]", re.I)  # noqa: RUF001
_WORDS = {"true": 1.0, "false": 0.0} | {
    sign + word: float(sign + word) for sign in ("", "+", "-") for word in ("inf", "infinity")
}
# Minus signs, the spaces and apostrophes that separate thousands, and marks that cannot be seen.
_PLAIN = str.maketrans("\u2212\u2013\u00a0\u202f\u2009\u2019", "--   '", "\ufeff\u200b\u200e\u200f")
_PLAIN |= {ord(plain) + 0xFEE0: ord(plain) for plain in "0123456789.,+-%"}  # Their full-width forms.
_CURRENCY = "[$€£¥₹]"


def _pattern(mark: str, other: str) -> re.Pattern[str]:
    grouped = rf"[1-9]\d{{0,2}}(?P<gap>[{other} '])\d{{3}}(?:(?P=gap)\d{{3}})*"
    indian = rf"[1-9]\d?(?:[{other}]\d\d)+[{other}]\d{{3}}" if other == "," else "(?!)"
    fraction = r"\.\d*" if mark == "." else r",\d+"
    return re.compile(
        rf"(?P<before>[-+(]?{_CURRENCY}? ?|{_CURRENCY} ?[-(])(?=[{mark}]?\d)"
        rf"(?P<whole>{grouped}|{indian}|\d*)(?P<fraction>{fraction})?(?:[eE](?P<exponent>[-+]?\d{{1,4}}))?"
        rf" ?(?:(?P<percent>%)|{_CURRENCY})?(?P<after>[-)]?)",
        re.ASCII,
    )


_NUMBER = {".": _pattern(".", ","), ",": _pattern(",", ".")}


def number(cell: str, mark: str) -> float | None:
    """The cell's value in a file with this decimal mark, or None if it is no number there."""
    text = cell.translate(_PLAIN).strip()
    if text.startswith(("'", '="')):  # How spreadsheets are told to leave digits alone.
        text = text.lstrip("=").strip("'\"")
    if not (found := _NUMBER[mark].fullmatch(text)):
        return _WORDS.get(text.lower())
    signs = found["before"].strip("$€£¥₹ ") + found["after"]
    if signs not in ("", "+", "-", "()"):
        return None
    whole, fraction = re.sub(r"\D", "", found["whole"]), (found["fraction"] or ".")[1:]
    exponent = int(found["exponent"] or 0) - 2 * bool(found["percent"])
    return math.copysign(float(f"{whole}.{fraction}e{exponent}"), 1 if signs in "+" else -1)


def is_number(cell: str) -> bool:
    return _marks_that_fit(cell) != ""


def is_missing(cell: str) -> bool:
    return bool(_MISSING.fullmatch(cell.strip()))


def is_word(cell: str) -> bool:
    return not is_number(cell) and not is_missing(cell)


def is_integer(cell: str) -> bool:
    return bool(re.fullmatch(r"-?[0-9]{1,19}", cell.strip()))


def is_ambiguous(cell: str) -> bool:
    """As 1,234 and 1.234 are."""
    return _marks_that_fit(cell) == MARKS and number(cell, ".") != number(cell, ",")


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The mark that most of these cells prove, if any does."""
    fits = [_marks_that_fit(cell) for cell in cells]
    mark = max(MARKS, key=fits.count)
    return mark if mark in fits else None


_ONE_DIGIT = bytes.maketrans(b"23456789", b"11111111")


def shape(cell: str) -> str:
    """The cell with 1 for every digit but 0. It is the same kind of cell, and a table has few shapes."""
    return cell.encode().translate(_ONE_DIGIT).decode()  # Quicker than str.translate.


def _marks_that_fit(cell: str) -> str:
    return _marks_for_shape(shape(cell)) if len(cell) < 400 else ""


@functools.lru_cache(2**14)
def _marks_for_shape(shape: str) -> str:
    return "".join(mark for mark in MARKS if number(shape, mark) is not None)
