"""The commands that say what is going on."""

import gc
import json
import textwrap
from typing import Annotated

import typer
from typer import Argument, Option

from greenroom._cli.options import (
    Algorithm,
    AsJson,
    EnvArg,
    Insecure,
    Project,
    Set,
    Target,
    read_overrides,
)
from greenroom._terminal import command_process
from greenroom_core.base.errors import UsageError


def status(
    where: Annotated[
        str | None,
        Argument(
            metavar="ADDR|RUN", help="A learner, a run or sim://host:port. Default: whatever runs here."
        ),
    ] = None,
    project: Project = None,
    as_json: AsJson = False,
    watch: Annotated[
        bool, Option("--watch", help="Show it anew every two seconds, until the run ends.")
    ] = False,
) -> None:
    """Show who is connected, their rates, where the time goes, and what would help."""
    command_process.limit_numpy_threads()
    if not watch:
        gc.disable()  # Its time goes to imports, which leave no garbage.
    from greenroom._commands.status import fetch, text

    if watch:
        from greenroom._commands.status import watching

        raise typer.Exit(watching.watch(where, project, as_json=as_json))
    found = fetch.fetch(where, project)
    print(json.dumps(found) if as_json else text.describe(found), flush=True)
    command_process.leave(0)


def report(
    runs: Annotated[
        list[str], Argument(metavar="RUN...", help="Run folders, or latest. Several are overlaid.")
    ],
    out: Annotated[
        str | None, Option(metavar="FILE", help="Default: report.html in the first run's folder.")
    ] = None,
    serve: Annotated[
        str | None,
        Option(
            metavar="ADDR", help="Serve it at host:port as a page that updates itself, and write no file."
        ),
    ] = None,
    insecure: Insecure = False,
) -> None:
    """Write one self-contained HTML page about a run, or serve it live."""
    if serve is not None and out is not None:
        raise UsageError("--serve writes no file. Leave out either it or --out.")
    if serve is None and insecure:
        raise UsageError("--insecure is for a live page, so name its address too: --serve HOST:PORT")
    if serve is not None:
        command_process.limit_numpy_threads()
        from greenroom._commands.report.live import command

        command_process.leave(command.serve(runs, serve, insecure=insecure))
    from greenroom._commands.report import write_report

    print(write_report(runs, out))


def doctor(
    target: Target = None,
    algorithm: Algorithm = None,
    env_arg: EnvArg = None,
    assignments: Set = None,
    profile: Annotated[bool, Option("--profile", help="List the env's slowest lines.")] = False,
    redis: Annotated[
        str | None, Option(metavar="URL", envvar="GREENROOM_REDIS", help="Check this Redis too.")
    ] = None,
) -> None:
    """Check the install, or an env, and say whether its speed is right for this machine."""
    command_process.limit_numpy_threads()
    from greenroom._commands import doctor

    given = read_overrides(assignments, {"algorithm": algorithm}, env_arg)
    command_process.leave(doctor.examine(target, given, profile=profile, redis=redis))


def settings(
    word: Annotated[
        str | None, Argument(metavar="WORD", help="A setting's name, here or in another library.")
    ] = None,
) -> None:
    """Explain every setting, by any library's name for it."""
    from greenroom_core.settings import explain

    for entry in explain.search(word) if word else explain.entries():
        print(f"{entry.key} = {entry.default}" if entry.default else entry.key)
        print(textwrap.fill(entry.description, 100, initial_indent="    ", subsequent_indent="    "))
        for other in entry.foreign:
            print(textwrap.fill(other.describe(), 100, initial_indent="    - ", subsequent_indent="      "))
        print()
