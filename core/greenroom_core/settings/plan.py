"""What a run is about to do, in words."""

import math

from greenroom_core.settings.schema import Settings


def count(number: int, noun: str) -> str:
    plural = noun + ("es" if noun.endswith("tch") else "s")
    return f"{number:,} {noun if number == 1 else plural}"


def describe(settings: Settings, *, local_actors: bool) -> list[tuple[str, str]]:
    """A heading and a paragraph for each part of the plan."""
    updates = math.ceil(settings.steps / settings.ppo.batch_steps)
    goal = f"Train on {settings.env} for {count(settings.steps, 'step')}, about {count(updates, 'update')}"
    if settings.target_return is not None:
        goal += f", or until an evaluation reaches {settings.target_return:g}"
    return [
        ("Goal", f"{goal}. Seed {settings.seed}."),
        ("Batch", _batch(settings, settings.actors if local_actors else None)),
        ("Update", _update(settings)),
        ("Actors", _overlap(settings.ppo.max_lag)),
        ("Scoring", _scoring(settings)),
    ]


def _batch(settings: Settings, actors: int | None) -> str:
    batch, each = settings.ppo.batch_steps, settings.most_envs_per_actor
    unless = "" if settings.envs_per_actor else ", or fewer if the env proves slow or large"
    if actors:
        envs = actors * each
        source = (
            f"{count(envs, 'env')} ({count(actors, 'actor')} x {each}{unless}), "
            f"about {count(math.ceil(batch / envs), 'step')} each"
        )
    else:
        source = f"all actors that join, however many ({count(each, 'env')} each{unless})"
    return (
        f"An update takes {count(batch, 'step')} from {source}. A batch runs across episode ends: "
        "it holds many short episodes, or a part of a long one."
    )


def _update(settings: Settings) -> str:
    ppo = settings.ppo
    minibatches = ppo.batch_steps // ppo.minibatch_steps
    return (
        f"The batch is shuffled into {count(minibatches, 'minibatch')} of "
        f"{count(ppo.batch_steps // minibatches, 'step')}, for {count(ppo.epochs, 'epoch')}: "
        f"{count(minibatches * ppo.epochs, 'gradient step')}."
    )


def _overlap(max_lag: int) -> str:
    if max_lag == 0:
        return "They wait during each update, as in synchronous PPO."
    return f"They collect during an update, with its newest weights, at most {count(max_lag, 'batch')} ahead."


def _scoring(settings: Settings) -> str:
    scoring = settings.eval
    if scoring.actors == 0:
        return "Off."
    when = (
        f"every {count(scoring.every_steps, 'step')}"
        if scoring.every_steps
        else f"for {scoring.share:.0%} of its time"
    )
    kind = "greedy" if scoring.deterministic else "sampled"
    where = f" on {scoring.env}" if scoring.env else ""
    return f"An evaluator plays {count(scoring.episodes, kind + ' episode')}{where} per score, {when}."
