"""`greenroom doctor TARGET`: each env that a run of it would build."""

import dataclasses
import functools
import json
from pathlib import Path
from typing import Any

from greenroom._commands.doctor import hardware
from greenroom._commands.doctor.env import advice, command, findings_text, learner_speed
from greenroom._commands.doctor.env.examine import examine_in_child
from greenroom._commands.doctor.install import services, speed
from greenroom._commands.doctor.printout import Printout
from greenroom._container import host_paths
from greenroom._launch.target import names_run, read_target
from greenroom_actor.jobs.check_env.findings import EnvFacts, Finding
from greenroom_core.base.address import is_handle
from greenroom_core.base.errors import GreenroomError, UsageError
from greenroom_core.envs.adapters.fmu.adapter import open_model
from greenroom_core.settings import batched, load
from greenroom_core.settings.schema import Settings
from greenroom_core.spaces import action_range, critic_only, space_json
from greenroom_core.spaces.kinds import Spaces
from greenroom_core.user_code.importing import names_fmu
from greenroom_learner.algorithms import table
from greenroom_learner.reporting import other_algorithm

_ELSEWHERE = "A handle's simulator runs in another process. Run --profile where it is, on the env itself."
_speed = functools.cache(speed.measure)  # Once serves all sources.


def examine_envs(
    out: Printout, target: str, given: dict[str, Any], *, profile: bool, redis: str | None
) -> None:
    settings, folders = _read(target, given)
    if refusal := table.choose(settings).early_refusal(ranks=False):
        raise UsageError(refusal)
    if names_fmu(target) and not settings.env_args:
        model = open_model(target, folders)
        from greenroom._commands.doctor.env import fmu  # It needs the extra.

        fmu.describe(out, model, given)
        return
    sources = settings.all_sources
    if profile and all(is_handle(source.env) for source in sources):
        raise UsageError(_ELSEWHERE)
    if redis:
        out.show(services.check_redis(redis))
    recipes = [settings.recipe(source) for source in sources]
    titles = [f"Source {each.name}: {each.env}" if settings.sources else each.env for each in sources]
    if settings.eval.actors and (scored := settings.eval_recipe()) not in recipes:
        recipes.append(scored)
        titles.append(f"For evaluation: {scored.name}")
    first: Spaces | None = None
    for number, (title, recipe) in enumerate(zip(titles, recipes, strict=True)):
        out.say("\n" * bool(number) + title)
        out.show(Finding("note", "Actions", "The doctor now sends it random actions. No other command does."))
        facts = examine_in_child(settings, recipe, folders, profile=profile)
        if not facts.spaces:
            out.show(*facts.findings)
            continue
        spaces = space_json.from_json(json.loads(facts.spaces))
        first = first or spaces
        form = (
            f"A batch of {facts.batched_envs:,} envs"
            if facts.batched_envs
            else findings_text.FORMS[facts.form]
        )
        out.show(
            Finding("ok", "Spaces", f"{form} that shows {spaces.observation} and takes {spaces.action}.")
        )
        out.show(*_about_hidden_keys(settings, facts, spaces))
        if hint := not settings.model.action_range and action_range.hint(spaces.action):
            out.show(Finding("note", "Actions", hint))
        if difference := spaces.difference(first):
            facts.findings.append(
                Finding("FAIL", "Spaces", f"One policy must fit all envs, but {difference}.")
            )
        out.show(*facts.findings, *findings_text.measurements(facts))
        if profile and facts.form == "handle":
            out.show(Finding("note", "Profile", _ELSEWHERE))
        if number < len(sources) and facts.cost and all(each.level != "FAIL" for each in facts.findings):
            out.show(*_recommend(target, given, settings, facts, spaces))


def _about_hidden_keys(settings: Settings, facts: EnvFacts, spaces: Spaces) -> list[Finding]:
    keys = (batched.suit_model(settings, spaces) if facts.batched_envs else settings).model.critic_only
    if keys is None:
        text = critic_only.hint(spaces.observation)
    else:
        text = critic_only.describe(spaces.observation, keys) if keys else ""
    return [Finding("note", "Spaces", text)] if text else []


def _read(target: str, given: dict[str, Any]) -> tuple[Settings, list[str]]:
    if names_run(target):
        raise UsageError(f"{target} is a run. To check its env, name the config.toml in its folder.")
    named = read_target(target, given)
    folders = [*named.folders, str(Path.cwd()), *host_paths.of_project()]
    settings = load.validate(load.with_preset(load.merge(named.settings, given)), named.file)
    return settings, list(dict.fromkeys(folders))


def _recommend(
    target: str, given: dict[str, Any], settings: Settings, facts: EnvFacts, spaces: Spaces
) -> list[Finding]:
    if facts.batched_envs:
        settings = batched.suit_sizes(batched.suit_model(settings, spaces), facts.batched_envs)
    local = max(1, sum(not is_handle(source.env) for source in settings.all_sources))
    advise = functools.partial(
        advice.advise, facts, shared=settings.shared, threads=settings.stepping != "together"
    )
    try:
        machine, usual_envs = hardware.measure(), settings.algorithm_settings.envs
        resources = advice.MachineShare(
            max(1, machine.cores // local), machine.free_memory // local, _speed(), None, 1, usual_envs
        )
        envs_alone = advise(resources)
        rate, threads = learner_speed.measure(settings, spaces, machine.cores, envs_alone.steps_per_second)
    except GreenroomError as error:
        return [Finding("FAIL", "Learner", str(error))]
    resources = dataclasses.replace(resources, learner_rate=rate, learner_threads=threads)
    found = advise(resources)
    usual_rate = envs_alone.steps_per_second
    if facts.cost and facts.cost.waiting > facts.cost.computing:  # What it waits for may not serve so many.
        usual_rate *= min(1, usual_envs / (envs_alone.actors * (envs_alone.envs or 1)))
    hint = other_algorithm.for_slow_env(settings, settings.architecture(spaces), usual_rate)
    return [
        *_about_torch(settings, spaces),
        *[Finding("note", "Algorithm", hint)] * bool(hint),
        _advice(target, given, settings, facts, found, timed=rate is not None),
    ]


def _about_torch(settings: Settings, spaces: Spaces) -> list[Finding]:
    """Only a warning, since the learner may run on another machine."""
    try:
        table.choose(settings).check_torch(settings.architecture(spaces))
    except UsageError as error:
        return [Finding("warn", "Learner", str(error))]
    return []


def _advice(
    target: str,
    given: dict[str, Any],
    settings: Settings,
    facts: EnvFacts,
    found: advice.Advice,
    *,
    timed: bool,
) -> Finding:
    rate = f"{found.range} steps a second"
    text = (
        f"{found.reason} Expect {rate} on an idle machine"
        if timed
        else f"{found.reason} The envs can give {rate}, but this untimed network may allow far fewer"
    )
    if settings.sources:
        where = "" if found.shared else " In its [[sources]] table:"
        return Finding(
            "ok", "Advice", f"{text}, with its share of the cores.{where}\n{command.source_lines(found)}"
        )
    given = given | ({"one_per_process": True} if facts.one_per_process and not found.shared else {})
    line = command.train_command(target, given, found, filed_envs=settings.envs_per_actor is not None)
    return Finding("ok", "Advice", f"{text}.\n{line}")
