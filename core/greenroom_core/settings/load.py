"""Reads settings from files and command lines, and says what is wrong with them."""

import codecs
import datetime
import math
import os
import re
import secrets
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import tomli_w
from pydantic import ValidationError
from pydantic_core import ErrorDetails

from greenroom_core.address import is_handle
from greenroom_core.errors import UsageError
from greenroom_core.machine import usable_cores
from greenroom_core.settings import presets
from greenroom_core.settings.explain import unknown_key
from greenroom_core.settings.schema import Settings
from greenroom_core.settings.sections import Section

Layer = dict[str, Any]
S = TypeVar("S", bound=Section)

_BATCH_SECONDS = 10.0
_SMALLEST_BATCH = 64
_SLOW_ACTOR_RATE = 200
_FEW_EPISODES = 3


def read_file(path: Path) -> Layer:
    try:
        data = path.read_bytes()
        utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        text = data.decode("utf-16" if utf16 else "utf-8-sig")
        return tomllib.loads(text)
    except OSError as error:
        raise UsageError(f"Cannot read the settings file {path}: {error.strerror}.") from None
    except UnicodeError as error:
        raise UsageError(f"{path} is not UTF-8 text ({error}). Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        number = re.search(r"at line (\d+)", str(error))
        line = text.split("\n")[int(number[1]) - 1].strip() if number else ""
        hint = "\nPut a path with backslashes in 'single quotes'." if "\\" in line else ""
        raise UsageError(f"{path} is not valid TOML: {error}\n  {line}{hint}".rstrip()) from None


def parse_assignments(assignments: Iterable[str], option: str) -> Layer:
    """Reads KEY=VALUE pairs. A key may be dotted, and a value is TOML or else a bare string."""
    layer: Layer = {}
    for assignment in assignments:
        key, equals, text = (part.strip() for part in assignment.partition("="))
        if not equals or not all(key.split(".")):
            raise UsageError(f"{option} takes KEY=VALUE, but got {assignment!r}.")
        try:
            value = tomllib.loads(f"value = {text}")["value"]
        except tomllib.TOMLDecodeError:
            # Python's spelling of a boolean: as a string, "False" would reach an env as true.
            value = {"True": True, "False": False}.get(text, text)
        for part in reversed(key.split(".")):
            value = {part: value}
        layer = merge(layer, value)
    return layer


def merge(*layers: Mapping[str, Any]) -> Layer:
    """Later layers win, key by key."""
    merged: Layer = {}
    for layer in layers:
        for key, value in layer.items():
            both_tables = isinstance(value, Mapping) and isinstance(merged.get(key), Mapping)
            merged[key] = merge(merged[key], value) if both_tables else value
    return merged


def with_preset(given: Layer) -> Layer:
    """For a new run. What a run has recorded holds its preset's values already."""
    name = presets.choose(given)
    preset = presets.PRESETS.get(name, {}) if isinstance(name, str) else {}
    if not preset:
        return given
    merged = merge(preset, given, {"preset": name})
    ppo = given.get("ppo")
    batch = ppo.get("batch_steps") if isinstance(ppo, dict) and "minibatch_steps" not in ppo else None
    if isinstance(batch, int | float) and 1 <= batch < preset["ppo"]["minibatch_steps"]:
        merged["ppo"] = merged["ppo"] | {"minibatch_steps": math.ceil(batch)}
    return merged


def to_toml(layer: Mapping[str, Any]) -> str:
    """For settings given in Python, where None stands for the default."""

    def plain(value: Any, key: str) -> Any:
        if isinstance(value, Mapping):
            free_form = key.endswith(("env_args", "reset_options", "module_args")) or ".env_args." in key
            kept = {name: item for name, item in value.items() if item is not None or free_form}
            return {name: plain(item, f"{key}.{name}") for name, item in kept.items()}
        if isinstance(value, list | tuple):
            return [plain(item, key) for item in value]
        if isinstance(value, os.PathLike):
            return os.fspath(value)
        value = value.tolist() if isinstance(value, np.generic) else value
        if not isinstance(value, bool | int | float | str | datetime.date | datetime.time):
            raise UsageError(
                f"{key[1:]} = {repr(value)[:60]} cannot be sent to other processes. Use numbers, strings, "
                "booleans, lists and dicts, and build anything else inside the env's factory."
            )
        return value

    try:
        return tomli_w.dumps(plain(layer, ""))
    except TypeError:
        raise UsageError("The keys of a dict in the settings must be strings.") from None


def validate(layer: Mapping[str, Any]) -> Settings:
    try:
        return Settings.model_validate(layer)
    except ValidationError as error:
        raise UsageError("\n".join(_describe(problem) for problem in error.errors())) from None


def resolve(settings: Settings, *, local_actors: bool) -> Settings:
    """Fills in the defaults that depend on chance or on the machine."""
    chosen: Layer = {}
    if settings.seed is None:
        chosen["seed"] = secrets.randbelow(10**6)
    if settings.actors is None and local_actors and settings.env:
        leased = settings.shared or is_handle(settings.env)
        chosen["actors"] = 1 if leased else min(4, max(1, usable_cores() - 1))
    if settings.scores_by_lease:
        chosen["eval"] = _with_defaults(settings.eval, episodes=_FEW_EPISODES)
    return settings.model_copy(update=chosen)


def suit_to_slow_env(settings: Settings, steps_per_second: float, actor_steps_per_second: float) -> Settings:
    """Lowers the defaults that would leave a slow env for minutes without an update or a score."""
    ppo, scoring = settings.ppo, settings.eval
    batch = 2 ** round(
        math.log2(max(_SMALLEST_BATCH, min(steps_per_second * _BATCH_SECONDS, settings.steps / 2)))
    )
    if steps_per_second * _BATCH_SECONDS < ppo.batch_steps and "batch_steps" not in ppo.model_fields_set:
        ppo = _with_defaults(ppo, minibatch_steps=min(ppo.minibatch_steps, max(32, batch // 4)))
        ppo = _with_defaults(ppo, batch_steps=max(min(batch, ppo.batch_steps), ppo.minibatch_steps))
    if 0 < actor_steps_per_second < _SLOW_ACTOR_RATE and settings.eval_env == settings.env:
        scoring = _with_defaults(scoring, episodes=_FEW_EPISODES)
    return settings.model_copy(update={"ppo": ppo, "eval": scoring})


def _with_defaults(section: S, **defaults: int) -> S:
    return section.model_copy(update={k: v for k, v in defaults.items() if k not in section.model_fields_set})


def _describe(problem: ErrorDetails) -> str:
    key, value = ".".join(map(str, problem["loc"])), problem["input"]
    match problem["type"]:
        case "extra_forbidden":
            return unknown_key(key, value)
        case "missing":
            return f"{key} is missing."
        case "model_type":
            return f"{key} is a section, not a value. `greenroom settings {key}` lists what is in it."
        case "tuple_type":
            reason = (
                "each should be a [[sources]] table"
                if key == "sources"
                else "it should be a list, in square brackets"
                if key in ("wrappers", "log_info")
                else "it should be a list, such as [64, 64]"
            )
        case "string_pattern_mismatch":
            reason = (
                "it should be auto, cpu, cuda, cuda:N or mps"
                if key == "device"
                else "use letters, digits, _ . and -"
            )
        case _:
            reason = re.sub("^Input", "it", problem["msg"].removeprefix("Value error, "))
    if isinstance(value, Mapping):
        return f"{key}: {reason}." if key else f"{reason.rstrip('.')}."
    return f"{key} = {value!r} cannot be used: {reason}."
