"""The random generators that a whole process shares: `random`, `np.random` and torch's.

Many envs draw from them instead of from `self.np_random`.
"""

import contextlib
import random
import sys
import zlib
from collections.abc import Iterator
from typing import Any

import numpy as np

_last_seed = 0


def seed(number: int) -> None:
    global _last_seed
    _last_seed, mixed = number, zlib.crc32(f"global {number}".encode())
    random.seed(mixed)
    np.random.seed(mixed ^ 1)  # The two are the same algorithm.
    if generator := _torchs():
        generator.manual_seed(mixed ^ 2)


def drawn_from() -> bool:
    """Since they were last seeded."""
    with kept():
        now = _next_draws()
        seed(_last_seed)
        return now != _next_draws()


@contextlib.contextmanager
def kept() -> Iterator[None]:
    """Undoes whatever is drawn or seeded meanwhile."""
    global _last_seed
    torchs = _torchs()
    before = _last_seed, random.getstate(), np.random.get_state(), torchs and torchs.get_state()
    try:
        yield
    finally:
        _last_seed = before[0]
        random.setstate(before[1])
        np.random.set_state(before[2])
        if torchs:
            torchs.set_state(before[3])


def _next_draws() -> tuple[object, ...]:
    torchs = _torchs()
    return random.random(), np.random.random(), torchs and torchs.get_state().numpy().tobytes()


def _torchs() -> Any:
    return getattr(sys.modules.get("torch"), "default_generator", None)
