"""Numbers as a report writes them."""

from greenroom._commands.report.reading.values import as_number
from greenroom._terminal.display import duration, number

ABSENT = "\N{EN DASH}"


def amount(value: object) -> str:
    found = as_number(value)
    return ABSENT if found is None else number(found)


def span(seconds: object) -> str:
    found = as_number(seconds)
    if found is None:
        return ABSENT
    if 0 < found < 0.000_999_5:
        return f"{found * 1e6:.3g} µs"
    return f"{found * 1e3:.3g} ms" if 0 < found < 0.9995 else duration(found)


def percent(share: float) -> str:
    return "<1%" if 0 < share < 0.005 else f"{share:.0%}"
