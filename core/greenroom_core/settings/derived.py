"""Which of a run's recorded settings the user never gave, so that a resume may work them out anew."""

from collections.abc import Iterable, Mapping
from typing import Any

from greenroom_core.settings.ppo import PpoSettings
from greenroom_core.settings.schema import Settings

SIZES = ("ppo.batch_steps", "ppo.minibatch_steps")  # Each one's default depends on the other.
FITTED = (*SIZES, "ppo.early_batch_steps")
_KEYS = (*(f"ppo.{name}" for name in PpoSettings.model_fields), "eval.episodes")


def value(layer: Mapping[str, Any], key: str) -> Any:
    section, name = key.split(".")
    return table.get(name) if isinstance(table := layer.get(section), Mapping) else None


def keys(given: Mapping[str, Any]) -> list[str]:
    return [key for key in _KEYS if value(given, key) is None]


def values(settings: Settings, keys: Iterable[str]) -> dict[str, Any]:
    everything = settings.model_dump()
    return {key: value(everything, key) for key in keys}


def without(layer: Mapping[str, Any], keys: Iterable[str]) -> dict[str, Any]:
    rest = dict(layer)
    for section, name in (key.split(".") for key in keys):
        rest[section] = {key: each for key, each in rest[section].items() if key != name}
    return rest
