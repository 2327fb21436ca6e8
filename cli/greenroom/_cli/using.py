"""The commands that use a trained policy."""

import json
from typing import Annotated, Any

import typer
from typer import Option

from greenroom._cli.options import (
    AsJson,
    Checkpoint,
    EnvArg,
    EvalEnv,
    EvalSeed,
    Run,
    Set,
    read_overrides,
)
from greenroom._terminal import command_process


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
    from greenroom._commands.score import score

    command_process.set_up_logging(stdout=False)
    _print_score(score(run, checkpoint, _eval_overrides(episodes, env, env_arg, seed, assignments)), as_json)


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
    from greenroom._commands import play

    command_process.set_up_logging(stdout=False)
    overrides = _eval_overrides(episodes, env, env_arg, seed, assignments)
    _print_score(play.play(run, checkpoint, overrides, video), as_json)


def _eval_overrides(
    episodes: str | None,
    env: str | None,
    env_arg: list[str] | None,
    seed: str | None,
    assignments: list[str] | None,
) -> dict[str, Any]:
    from greenroom_core.settings.load import merge

    scoring = read_overrides(None, {}, env_arg) | ({"env": env} if env else {})
    return merge(read_overrides(assignments, {"eval.episodes": episodes, "seed": seed}), {"eval": scoring})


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


def export(
    run: Run,
    onnx: Annotated[str, Option(metavar="FILE", help="The ONNX file to write.")],
    checkpoint: Checkpoint = None,
) -> None:
    """Write a checkpoint's policy as a file that runs without Greenroom."""
    from greenroom._commands import export

    print(export.export(run, checkpoint, onnx))
