"""The defaults of an env that would otherwise go minutes without an update or a score."""

import math
from typing import TypeVar

from greenroom_core.settings.ppo import EARLY_MINIBATCHES, PpoSettings
from greenroom_core.settings.schema import Settings
from greenroom_core.settings.sections import Section

S = TypeVar("S", bound=Section)

FEW_EPISODES = 3
_BATCH_SECONDS = 10.0
# Small batches tie continuous actions to the first habit that pays. So those get them only to spare a long
# wait, or in a run that would otherwise have few updates.
_CONTINUOUS_BATCH_SECONDS, _SHORT_RUN_BATCHES = 300.0, 8
_SMALLEST_BATCH = 64
_SLOW_ACTOR_RATE = 200
# Under this many steps a second, even a CNN's learner on two cores keeps up with so many epochs.
_IDLE_LEARNER_RATE, _MANY_EPOCHS = 50, 20


def suit(
    settings: Settings, steps_per_second: float, actor_steps_per_second: float, *, continuous: bool = False
) -> Settings:
    """Changes only what the user did not give. `continuous` is whether any part of an action is."""
    ppo, scoring = settings.ppo, settings.eval
    if steps_per_second * _BATCH_SECONDS < ppo.batch_steps and "batch_steps" not in ppo.model_fields_set:
        short = settings.steps <= _SHORT_RUN_BATCHES * ppo.batch_steps
        seconds = _CONTINUOUS_BATCH_SECONDS if continuous and not short else _BATCH_SECONDS
        early = _early_batch(ppo, min(steps_per_second * seconds, settings.steps / 2))
        if early < ppo.batch_steps:
            ppo = with_defaults(ppo, early_batch_steps=early)
        if steps_per_second < _IDLE_LEARNER_RATE:
            ppo = with_defaults(ppo, epochs=_MANY_EPOCHS)
    if 0 < actor_steps_per_second < _SLOW_ACTOR_RATE and settings.eval_env == settings.env:
        scoring = with_defaults(scoring, episodes=FEW_EPISODES)
    return settings.model_copy(update={"ppo": ppo, "eval": scoring})


def _early_batch(ppo: PpoSettings, wanted: float) -> int:
    """A power of two, unless a larger batch is needed to keep the minibatch that the user gave."""
    batch: int = 2 ** round(math.log2(max(_SMALLEST_BATCH, wanted)))
    return max(batch, EARLY_MINIBATCHES * ppo.minibatch_steps * ("minibatch_steps" in ppo.model_fields_set))


def with_defaults(section: S, **defaults: int) -> S:
    return section.model_copy(update={k: v for k, v in defaults.items() if k not in section.model_fields_set})
