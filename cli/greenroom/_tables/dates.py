"""What moment the text in one cell stands for."""

import contextlib
import functools
import re
from datetime import UTC, datetime

from greenroom._tables import cells

# By the order of day, month and year. They apply to a date's words and numbers, with spaces between them.
_FORMS = {
    "dmy": ("%d %m %Y", "%d %b %Y", "%d %m %y", "%d %b %y", "%m %Y", "%b %Y"),
    "mdy": ("%m %d %Y", "%b %d %Y", "%m %d %y", "%b %d %y"),
    "ymd": ("%Y %m %d", "%Y %b %d", "%y %m %d", "%y %b %d", "%Y %m", "%Y %b", "%Y%m%d"),
}
_IDLE_WORDS = re.compile(r"(mon|tue|wed|thu|fri|sat|sun)[a-z]*|st|nd|rd|th|of|at|q|t")
_CLOCK = re.compile(
    r"(?<!\d)(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d(?:[.,]\d+)?))? ?(?P<half>[ap]m)?"
    r" ?(?:z|utc|gmt)? ?(?:(?P<sign>[-+])(?P<hours>\d\d?):?(?P<minutes>\d\d)?)?(?P<zone> ?[a-z]{2,4})?$"
)
# Numbers that rise with time: 2024, 202401, 20240131, a spreadsheet's days, and Unix time down to ns.
_COUNT = re.compile(
    r"(18|19|20)\d\d((0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])?)?|[2-5]\d{4}|\d{9}(000)*|[12]\d{9,18}"
)
COUNTED = "number"


def readings(cell: str) -> dict[str, float]:
    """Each way to read the cell, such as "dmy", with a number that rises with time. Empty if it is no date.

    A zone's name is added to the way, since it is no offset: only cells with the same name can be compared.
    """
    text = cell.strip()
    if cells.is_number(text):
        value = cells.number(text, ".") or cells.number(text, ",") or 0
        return {COUNTED: value} if _COUNT.fullmatch(f"{value // 1:.0f}") else {}
    if len(text) > 60:
        return {}
    with contextlib.suppress(ValueError):
        moment = datetime.fromisoformat(text)
        return {"ymd": moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()}
    text = " ".join(text.lower().split())
    if not (clock := _CLOCK.search(text)):
        return _midnights(text)
    days, zone = _midnights(text[: clock.start()]), (clock["zone"] or "").strip()
    return {f"{order} {zone}".strip(): midnight + _seconds(clock) for order, midnight in days.items()}


def is_clock(cell: str) -> bool:
    return bool(_CLOCK.match(cell.strip().lower()))


def _seconds(clock: re.Match[str]) -> float:
    hour = int(clock["hour"]) % 12 + 12 * (clock["half"] == "pm") if clock["half"] else int(clock["hour"])
    offset = (60 * int(clock["hours"] or 0) + int(clock["minutes"] or 0)) * (
        -1 if clock["sign"] == "-" else 1
    )
    return 60 * (60 * hour + int(clock["minute"]) - offset) + float(
        (clock["second"] or "0").replace(",", ".")
    )


@functools.lru_cache(2**15)
def _midnights(day: str) -> dict[str, float]:
    words = [word for word in re.findall(r"[0-9]+|[a-z]+", day) if not _IDLE_WORDS.fullmatch(word)]
    plain = " ".join(word[:3] if word.isalpha() else word for word in words)
    found = {}
    for order, form in _forms_like(re.sub(r"\d", "1", plain)):
        with contextlib.suppress(ValueError):
            found[order] = datetime.strptime(plain, form).replace(tzinfo=UTC).timestamp()
    return found


@functools.lru_cache(2**10)
def _forms_like(ones: str) -> list[tuple[str, str]]:
    """Those that read a date whose digits are all 1. strptime keeps only a few forms compiled."""
    found = []
    for order, forms in _FORMS.items():
        for form in forms:
            with contextlib.suppress(ValueError):
                datetime.strptime(ones, form)
                found.append((order, form))
    return found
