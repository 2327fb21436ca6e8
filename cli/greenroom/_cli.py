"""The command line. Each command imports what it needs when it runs, so that `--help` is instant."""

import json
import logging
import os
import socket
import sys
import textwrap
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

import greenroom
from greenroom import _process
from greenroom_core.errors import GreenroomError, UsageError

app = typer.Typer(
    help="Distributed PPO for Gymnasium envs. Try: greenroom train CartPole-v1 --target-return 475",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
log = logging.getLogger("greenroom")

# Numbers are taken as text, so that 1e6 and 100_000 work here as they do in a settings file.
Target = Annotated[
    str | None,
    Argument(
        metavar="TARGET",
        help="A Gymnasium id, module:Id-v0, module:factory, file.py:factory, sim://host:port or a .toml "
        "file.",
    ),
]
Out = Annotated[str | None, Option(metavar="DIR", help="The run folder. Default: runs/<env>-<time>.")]
Steps = Annotated[str | None, Option(metavar="N", help="Steps to train on, over all actors.")]
TargetReturn = Annotated[str | None, Option(metavar="R", help="Stop once an evaluation reaches this return.")]
Seed = Annotated[str | None, Option(metavar="S", help="The root of every random stream.")]
EnvsPerActor = Annotated[str | None, Option(metavar="N", help="Envs in each actor.")]
Device = Annotated[str | None, Option(metavar="auto|cpu|cuda|mps", help="Where the learner trains.")]
Redis = Annotated[
    str | None,
    Option(
        metavar="URL", envvar="GREENROOM_REDIS", help="Publish weights through this Redis, not over gRPC."
    ),
]
Resume = Annotated[bool, Option("--resume", help="Continue the run in --out, or the latest run of TARGET.")]
ResumeOrNew = Annotated[
    bool,
    Option(
        "--resume-or-new",
        help="--out holds runs: continue the unfinished one with these settings, or start one.",
    ),
]
InitFrom = Annotated[str | None, Option(metavar="RUN", help="Start from that run's policy, to fine-tune it.")]
EnvArg = Annotated[list[str] | None, Option(metavar="K=V", help="A keyword argument for the env.")]
DryRun = Annotated[bool, Option("--dry-run", help="Print the plan and stop.")]
Insecure = Annotated[bool, Option("--insecure", help="Listen beyond loopback without GREENROOM_TOKEN.")]
Metrics = Annotated[
    str | None,
    Option(metavar="ADDR", help="Serve Prometheus metrics at host:port, to anyone who reaches it."),
]
Set = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="Any setting; see `greenroom settings`.")
]
Learner = Annotated[str, Option(metavar="ADDR", help="The learner's host:port.")]
OwnEnv = Annotated[str | None, Option("--env", metavar="ENV", help="Run this env, not the learner's.")]
OwnRedis = Annotated[
    str | None, Option(metavar="URL|none", help="Where to get weights. Default: the learner's Redis.")
]
Processes = Annotated[str, Option(metavar="N|auto", help="How many to run; auto is one per core.")]
Project = Annotated[
    str | None, Option("--project", "-p", metavar="NAME", help="The Compose project, if there are several.")
]
AsJson = Annotated[bool, Option("--json", help="Print one JSON object.")]
Stay = Annotated[bool, Option("--stay", help="When the run is over, wait for the next.")]
Run = Annotated[str, Argument(metavar="RUN", help="A run folder, or latest.")]
Checkpoint = Annotated[str | None, Option(metavar="best|last|STEP|PATH", help="Default: best.")]
EvalEnv = Annotated[
    str | None, Option("--env", metavar="ENV", help="Default: the env that the run scored on.")
]
EvalSeed = Annotated[
    str | None, Option(metavar="S", help="Play other episodes than the run's evaluator did.")
]


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"greenroom {greenroom.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, Option("--version", callback=_show_version, help="Print the version.")] = False,
) -> None:
    pass


@app.command()
def train(
    target: Target = None,
    out: Out = None,
    steps: Steps = None,
    target_return: TargetReturn = None,
    seed: Seed = None,
    actors: Annotated[str | None, Option(metavar="N", help="Actor processes to start.")] = None,
    envs_per_actor: EnvsPerActor = None,
    device: Device = None,
    redis: Redis = None,
    shared: Annotated[bool, Option("--shared", help="One instance of the env serves everybody.")] = False,
    listen: Annotated[str | None, Option(metavar="ADDR", help="Let other actors join at host:port.")] = None,
    insecure: Insecure = False,
    metrics: Metrics = None,
    resume: Resume = False,
    resume_or_new: ResumeOrNew = False,
    init_from: InitFrom = None,
    dry_run: DryRun = False,
    assignments: Set = None,
) -> None:
    """Run a learner, actors and an evaluator on this machine."""
    _run(locals(), local_workers=True)


@app.command()
def learner(
    listen: Annotated[str, Option(metavar="ADDR", help="The host:port where actors and evaluators join.")],
    target: Target = None,
    out: Out = None,
    steps: Steps = None,
    target_return: TargetReturn = None,
    seed: Seed = None,
    envs_per_actor: EnvsPerActor = None,
    device: Device = None,
    redis: Redis = None,
    insecure: Insecure = False,
    metrics: Metrics = None,
    resume: Resume = False,
    resume_or_new: ResumeOrNew = False,
    init_from: InitFrom = None,
    dry_run: DryRun = False,
    assignments: Set = None,
) -> None:
    """Run the learner alone. It never imports the env."""
    _run(locals(), local_workers=False)


def _run(options: dict[str, Any], *, local_workers: bool) -> None:
    _process.limit_numpy_threads()
    from greenroom._launch import launch
    from greenroom._request import Request
    from greenroom_learner.ending import Ending

    shorthands = ("steps", "target_return", "seed", "actors", "envs_per_actor", "device")
    overrides = _overrides(options.pop("assignments"), {key: options.pop(key, None) for key in shorthands})
    overrides |= {"shared": True} if options.pop("shared", False) else {}
    outcome = launch(Request(overrides=overrides, local_workers=local_workers, **options), Ending())
    if outcome.error:
        log.error("Error: %s", outcome.error)
    _process.leave(outcome.exit_status)


def _overrides(assignments: list[str] | None, flags: dict[str, str | None]) -> dict[str, Any]:
    from greenroom_core.settings.load import parse_assignments

    given = [f"{key}={value}" for key, value in flags.items() if value is not None]
    return parse_assignments([*(assignments or []), *given], "--set")


@app.command()
def actor(
    learner: Learner,
    env: OwnEnv = None,
    processes: Processes = "1",
    redis: OwnRedis = None,
    stay: Stay = False,
    source: Annotated[
        str, Option(metavar="NAME", help="The source to feed. Default: one that lacks actors.")
    ] = "",
) -> None:
    """Collect steps for a learner, which names the env."""
    _work("actor", **locals())


@app.command()
def evaluator(
    learner: Learner,
    env: OwnEnv = None,
    processes: Processes = "1",
    redis: OwnRedis = None,
    stay: Stay = False,
) -> None:
    """Score a learner's weights."""
    _work("evaluator", **locals())


def _work(
    role: str, learner: str, env: str | None, processes: str, redis: str | None, stay: bool, source: str = ""
) -> None:
    from greenroom_actor.job import Job
    from greenroom_actor.service import serve
    from greenroom_core.address import Address, read_token
    from greenroom_core.machine import usable_cores

    if processes != "auto" and not (processes.isdecimal() and int(processes) > 0):
        raise UsageError(f"--processes takes a positive number or auto, not {processes!r}.")
    name = f"{role}@{socket.gethostname()}/{os.getpid()}"
    address = str(Address.parse(learner).from_here())
    job = Job(
        role, name, address, read_token(), [str(Path.cwd())], env, _process.redis_url(redis), stay, source
    )
    raise typer.Exit(serve(job, usable_cores() if processes == "auto" else int(processes)))


@app.command()
def simulator(
    listen: Annotated[str, Option(metavar="ADDR", help="The host:port of the handle, sim://ADDR.")],
    env: Annotated[str | None, Argument(metavar="ENV", help="The Python env to host.")] = None,
    instances: Annotated[int, Option(metavar="N", min=1, max=1000, help="How many to start.")] = 1,
    attach: Annotated[
        str | None, Option(metavar="ADDR", help="Let simulators in any language dial in here.")
    ] = None,
    launch: Annotated[
        str | None, Option(metavar="CMD", help="Start this program, and restart it when it dies or hangs.")
    ] = None,
    env_arg: EnvArg = None,
    insecure: Insecure = False,
    metrics: Metrics = None,
    assignments: Set = None,
) -> None:
    """Host a simulator behind a handle."""
    from greenroom._host import host
    from greenroom_core.settings.load import merge, parse_assignments

    given = merge(_overrides(assignments, {}), {"env_args": parse_assignments(env_arg or [], "--env-arg")})
    raise typer.Exit(host(env, listen, instances, attach, launch, given, insecure, metrics))


@app.command()
def bridge() -> None:
    """Print the file that attaches an env from an old Python."""
    from importlib.resources import files

    print(files("greenroom_simulator").joinpath("bridge.py").read_text(encoding="utf-8"), end="")


@app.command()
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
    from greenroom import _status, _status_text, _watch

    def read() -> dict[str, Any]:
        return _status.fetch(where, project)

    if watch:
        raise typer.Exit(_watch.watch(read, as_json=as_json))
    print(json.dumps(read()) if as_json else _status_text.describe(read()))


@app.command()
def scale(
    actors: Annotated[int, Argument(metavar="N", min=0, max=1000, help="How many actor containers to have.")],
    project: Project = None,
    timeout: Annotated[float, Option(metavar="SECONDS", min=0, help="How long they have to join.")] = 600,
) -> None:
    """Set the number of actors in a Compose cluster, and wait until they have joined."""
    from greenroom import _scale

    _scale.scale(actors, project, timeout)


@app.command("eval")
def evaluate(
    run: Run,
    checkpoint: Checkpoint = None,
    episodes: Annotated[str | None, Option(metavar="N", help="Default: the run's eval.episodes.")] = None,
    env: EvalEnv = None,
    env_arg: EnvArg = None,
    seed: EvalSeed = None,
    assignments: Set = None,
    as_json: AsJson = False,
) -> None:
    """Score a checkpoint."""
    from greenroom._score import score

    _process.set_up_logging(stdout=False)
    _print_score(score(run, checkpoint, _eval_overrides(episodes, env, env_arg, seed, assignments)), as_json)


@app.command()
def play(
    run: Run,
    video: Annotated[
        str | None, Option(metavar="FILE", help="Write an .mp4 or a .gif, which needs no display.")
    ] = None,
    checkpoint: Checkpoint = None,
    episodes: Annotated[str | None, Option(metavar="N", help="Default: 1.")] = None,
    env: EvalEnv = None,
    env_arg: EnvArg = None,
    seed: EvalSeed = None,
    assignments: Set = None,
    as_json: AsJson = False,
) -> None:
    """Show a checkpoint's policy in a window, or record it."""
    from greenroom import _play

    _process.set_up_logging(stdout=False)
    overrides = _eval_overrides(episodes, env, env_arg, seed, assignments)
    _print_score(_play.play(run, checkpoint, overrides, video), as_json)


def _eval_overrides(
    episodes: str | None,
    env: str | None,
    env_arg: list[str] | None,
    seed: str | None,
    assignments: list[str] | None,
) -> dict[str, Any]:
    from greenroom_core.settings.load import merge, parse_assignments

    scoring = {"env_args": parse_assignments(env_arg or [], "--env-arg")} | ({"env": env} if env else {})
    return merge(_overrides(assignments, {"eval.episodes": episodes, "seed": seed}), {"eval": scoring})


def _print_score(result: dict[str, Any] | int, as_json: bool) -> None:
    if isinstance(result, int):
        raise typer.Exit(result)
    if as_json:
        print(json.dumps(result))
        return
    if result["episodes"]:  # A window may be closed before the first is over.
        mean, spread = (
            "not finite" if result[k] is None else f"{result[k]:.6g}" for k in ("mean_return", "std_return")
        )
        episodes = f"{result['episodes']} episode" + "s" * (result["episodes"] != 1)
        print(f"Mean return {mean} (standard deviation {spread}) over {episodes}.")
    for key, value in result.get("info", {}).items():
        print(f"Mean {key}: {'absent' if value is None else format(value, '.6g')}")
    print(f"Checkpoint: {result['checkpoint']}, at step {result['env_steps']:,}.")
    if "video" in result:
        print(f"Video: {result['video']}")


@app.command()
def export(
    run: Run,
    onnx: Annotated[str, Option(metavar="FILE", help="The ONNX file to write.")],
    checkpoint: Checkpoint = None,
) -> None:
    """Write a checkpoint's policy as a file that runs without Greenroom."""
    from greenroom import _export

    print(_export.export(run, checkpoint, onnx))


@app.command()
def report(
    runs: Annotated[
        list[str], Argument(metavar="RUN...", help="Run folders, or latest. Several are overlaid.")
    ],
    out: Annotated[
        str | None, Option(metavar="FILE", help="Default: report.html in the first run's folder.")
    ] = None,
) -> None:
    """Write one self-contained HTML page about a run."""
    from greenroom._report import write_report

    print(write_report(runs, out))


@app.command()
def doctor(
    target: Target = None,
    env_arg: EnvArg = None,
    assignments: Set = None,
    profile: Annotated[bool, Option("--profile", help="List the env's slowest lines.")] = False,
    redis: Annotated[
        str | None, Option(metavar="URL", envvar="GREENROOM_REDIS", help="Check this Redis too.")
    ] = None,
) -> None:
    """Check the install, or an env, and say whether its speed is right for this machine."""
    _process.limit_numpy_threads()
    from greenroom import _doctor
    from greenroom_core.settings.load import merge, parse_assignments

    env_args = parse_assignments(env_arg or [], "--env-arg")
    given = merge(_overrides(assignments, {}), {"env_args": env_args} if env_args else {})
    _process.leave(_doctor.examine(target, given, profile=profile, redis=redis))


@app.command()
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


def _explain_strange_option(arguments: list[str]) -> None:
    """Somebody who types --lr or --gamma wants a setting, and should hear more than "no such option"."""
    if arguments[:1] not in (["train"], ["learner"]):
        return
    commands: Any = typer.main.get_command(app)
    known = {"--help", *(name for each in commands.commands["train"].params for name in each.opts)}
    for argument in arguments:
        if (
            (option := argument.partition("=")[0]).startswith("--")
            and len(option) > 2
            and option not in known
        ):
            from greenroom_core.settings.explain import as_option

            if advice := as_option(option):
                raise UsageError(advice)


def main() -> None:
    _process.set_up_logging()
    try:
        _explain_strange_option(sys.argv[1:])
        app(prog_name="greenroom")
    except GreenroomError as error:
        log.error("Error: %s", error)
        _process.leave(error.exit_status)
    except ModuleNotFoundError as error:
        log.error("Error: this command needs the package %s, which is not installed.", error.name)
        _process.leave(UsageError.exit_status)
