"""Lets a script both define an env and train on it, without `if __name__ == "__main__"`.

Workers import the script to find the env, and the import is stopped where the script would start a run.
That gives the same env only if the globals that it reads come out the same, so that is checked.
"""

import argparse
import dis
import inspect
import json
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from types import CodeType, ModuleType
from typing import Any

from greenroom_core.base.errors import UsageError
from greenroom_core.user_code import env_warnings

ADVICE = (
    "Workers run the script again, without its arguments or its __main__ block, as far as its first "
    "greenroom.train(). Pass what varies as env_args, or move the env to a module of its own."
)
_VARIABLE = "GREENROOM_SCRIPT_GLOBALS"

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


def expectation(factory: object, module: ModuleType) -> dict[str, str]:
    """Environment variables that tell workers what the factory's globals are in this process."""
    names = [*_globals_read(factory, module, set())]
    if isinstance(factory, type) and id(vars(module).get(factory.__name__)) == id(factory):
        own = [kind for kind in factory.__mro__ if kind.__module__ == module.__name__]
        names += [f"{factory.__name__}.{name}" for kind in own for name in vars(kind) if name[0] != "_"]
    values = {name: _fingerprint(_value(module, name)) for name in names}
    return {_VARIABLE: json.dumps([os.path.realpath(module.__file__ or ""), module.__name__, values])}


def check(module: ModuleType) -> None:
    file, name_there, expected = json.loads(os.environ.get(_VARIABLE, "[null, null, {}]"))
    if file != os.path.realpath(getattr(module, "__file__", None) or ""):
        return
    for name, fingerprint in expected.items():
        if fingerprint in (None, _fingerprint(_value(module, name))):
            continue
        if name_there == "__main__" and "." not in name:
            raise UsageError(
                f"The env reads the global `{name}`, which has another value in workers. {ADVICE}"
            )
        # It may be only a count or a cache, which the program's own use of the env has changed.
        env_warnings.warn(
            name,
            f"The env's `{name}` has another value in workers than in your program. They import its file "
            "afresh, and see nothing that was set later. Pass what varies as env_args.",
        )


def _value(module: ModuleType, name: str) -> object:
    """The module itself, for a name that it lacks."""
    found: object = module
    for part in name.split("."):
        found = inspect.getattr_static(found, part, module)
    return found


def _globals_read(user: Any, module: ModuleType, found: set[str]) -> set[str]:
    """By a class or function, and by those of its module that it names."""
    if inspect.isclass(user):
        parts = [
            part
            for kind in user.__mro__
            if kind.__module__ == module.__name__
            for part in vars(kind).values()
        ]
        codes = [getattr(getattr(part, "fget", part), "__code__", None) for part in parts]
    else:
        codes = [getattr(user, "__code__", None)]
    while codes:
        if (code := codes.pop()) is None:
            continue
        codes += [constant for constant in code.co_consts if isinstance(constant, CodeType)]
        operations = list(dis.get_instructions(code))
        written = {
            each.argval for each in operations if each.opname == "STORE_GLOBAL"
        }  # The env's own state.
        for name in {each.argval for each in operations if each.opname == "LOAD_GLOBAL"} - written - found:
            if name in vars(module):
                found.add(name)
                if getattr(vars(module)[name], "__module__", None) == module.__name__:
                    _globals_read(vars(module)[name], module, found)
    return found


def _fingerprint(value: object) -> int | None:
    """None for what is not plain data, and for a list, which is more often a log than a parameter."""
    try:
        plain = vars(value) if isinstance(value, argparse.Namespace) else value
        return None if isinstance(plain, list) else zlib.crc32(json.dumps(plain).encode())
    except (TypeError, ValueError):
        return None
