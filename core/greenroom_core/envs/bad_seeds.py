"""Gets past a seed with which an env cannot be reset, as when it finds no room for its layout."""

import time
import zlib
from collections.abc import Callable
from typing import TypeVar

from greenroom_core.base.errors import GreenroomError
from greenroom_core.user_code import env_warnings

_MOST_TRIES, _MOST_SECONDS, _REMEMBERED = 20, 5.0, 1000
_SAME_SEED_TRIES = 2  # One failure may have had another cause.
_replaced: dict[int, int] = {}

T = TypeVar("T")


def for_try(seed: int, number: int) -> int:
    """The same in every process, so that all scores play the same episodes."""
    return seed if number < _SAME_SEED_TRIES else zlib.crc32(f"{seed} {number}".encode()) >> 2


def reset(attempt: Callable[[int | None], T], seed: int | None) -> tuple[T, int | None]:
    """Also gives the seed that worked. If none does, it raises what the first try raised."""
    if seed is not None and seed in _replaced:
        return reset(attempt, _replaced[seed])
    errors: list[Exception] = []
    deadline = time.monotonic() + _MOST_SECONDS
    while len(errors) <= _SAME_SEED_TRIES or (len(errors) < _MOST_TRIES and time.monotonic() < deadline):
        tried = None if seed is None else for_try(seed, len(errors))
        try:
            result = attempt(tried)
        except GreenroomError:
            raise
        except Exception as error:
            errors.append(error)
            continue
        if errors:
            note(seed, tried, f"{type(errors[0]).__name__}: {errors[0]}")
        if seed is not None and tried is not None and tried != seed and len(_replaced) < _REMEMBERED:
            _replaced[seed] = tried
        return result, tried
    raise errors[0]


def note(seed: int | None, worked: int | None, cause: str) -> None:
    if worked == seed:
        env_warnings.warn(
            "reset", f"The env's reset() failed ({cause:.300}), and worked when it was tried again."
        )
    else:
        text = f"The env cannot be reset with seed {seed} ({cause:.300}), so seed {worked} takes its place."
        env_warnings.warn(f"seed {seed}", text)
