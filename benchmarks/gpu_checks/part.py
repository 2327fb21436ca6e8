"""The process of one part. It writes its rows to a file, one line of JSON each, as they come."""

import faulthandler
import importlib
import json
import os
import signal
import traceback
from collections.abc import Callable
from pathlib import Path

from gpu_checks.report import FAILED, NOT_RUN, UNFINISHED, Row

Finding = tuple[str, str]  # An outcome, and what was found.
Checks = dict[str, Callable[[], Finding]]


def failure(error: Exception) -> Finding:
    traceback.print_exception(error)
    if isinstance(error, ModuleNotFoundError):
        return NOT_RUN, f"This Python lacks the module {error.name}."
    kind = "" if isinstance(error, AssertionError) else f"{type(error).__name__}: "
    return FAILED, kind + str(error).strip().split("\n")[0]


def main(job: str) -> None:
    name, source, arguments, options, path = json.loads(job)
    faulthandler.register(signal.SIGUSR1, os.dup(2))  # A copy, since pytest may redirect the original.

    def write(row: Row) -> None:
        with Path(path).open("a") as file:
            print(json.dumps(row), file=file)

    module, function = source.split(":")
    try:
        checks: Checks = getattr(importlib.import_module(module), function)(*arguments, **options)
    except Exception as error:
        write(Row(f"The part `{name}`", *failure(error)))
        return
    for title in checks:
        write(Row(title, UNFINISHED, ""))
    for title, check in checks.items():
        try:
            write(Row(title, *check()))
        except Exception as error:
            write(Row(title, *failure(error)))
