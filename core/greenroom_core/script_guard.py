"""Lets a script both define an env and train on it, without `if __name__ == "__main__"`.

Workers import the script to find the env. The import is stopped where the script would start a run.
"""

from collections.abc import Iterator
from contextlib import contextmanager

_importing = False


class ReachedTraining(BaseException):
    """Not an Exception, so that the script's own handlers let it pass."""


@contextmanager
def importing() -> Iterator[None]:
    global _importing
    _importing = True
    try:
        yield
    finally:
        _importing = False


def stop_if_importing() -> None:
    if _importing:
        raise ReachedTraining
