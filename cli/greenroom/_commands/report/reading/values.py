"""Takes values out of JSON that another release wrote, or a hand edited: what does not fit is absent."""

from typing import Any

_LARGEST = 1e100  # Beyond it, the arithmetic of an axis overflows.


def as_number(value: object) -> float | None:
    if isinstance(value, int | float) and not isinstance(value, bool) and abs(value) <= _LARGEST:
        return float(value)
    return None


def as_text(value: object) -> str:
    return value if isinstance(value, str) else ""


def as_dict(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def as_list(value: object) -> list[Any]:
    return value if isinstance(value, list) else []
