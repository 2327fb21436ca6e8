"""A second algorithm, whole in one file: REINFORCE for a linear policy on a Discrete observation.

Run as a script, it registers itself and is the `greenroom` command.
"""

import math
from typing import Literal

import numpy as np
from pydantic import Field

from greenroom_core.settings.sections import AlgorithmSettings
from greenroom_learner.algorithms.algorithm import Algorithm, Description, Figure, Updater
from greenroom_learner.experience.credit import BatchPlan
from greenroom_learner.networks.initial import acting_tensors


class ReinforceSettings(AlgorithmSettings):
    steps_per_update: int = Field(default=128, description="Steps per update.")
    step_size: float = Field(default=5.0, description="How far an update moves the weights.")


class Reinforce(Algorithm):
    figures = (Figure("updates_made", "Updates made by REINFORCE"),)

    @property
    def usual_batches(self):
        return BatchPlan(self.settings.reinforce.steps_per_update, max_lag=0)

    def describe(self):
        updates = math.ceil(self.settings.steps / self.usual_batches.batch_steps)
        return Description(updates, "One step of REINFORCE.")

    def refusal(self, architecture):
        return "REINFORCE needs model.hidden = []." if architecture.hidden else ""

    def warnings(self, architecture, *, resumed):
        return [FirstUpdate()]

    def build(self, architecture, resources):
        return ReinforceUpdater(self.settings, architecture)


class FirstUpdate:
    def read(self, figures, batch, run_fraction):
        return ["REINFORCE has no critic."] * (figures["updates_made"] == 1)


class ReinforceUpdater(Updater):
    def __init__(self, settings, architecture):
        self._step_size, self._first = settings.reinforce.step_size, architecture.spaces.observation.start
        self._policy, self._updates = acting_tensors(architecture, settings.seed), 0

    def plan_batch(self, settings, env_steps):
        return Reinforce(settings).usual_batches

    def update(self, batch, run_fraction, on_progress):
        weight, bias = self._policy["policy.0.weight"], self._policy["policy.0.bias"]
        seen = np.eye(weight.shape[1])[batch.observations - self._first]
        odds = np.exp(seen @ weight.T + bias)
        score = np.eye(len(bias))[batch.actions] - odds / odds.sum(1, keepdims=True)
        gradient = (score * (batch.rewards - batch.rewards.mean())[:, None]).T @ seen / batch.steps
        self._policy = self._policy | {"policy.0.weight": np.float32(weight + self._step_size * gradient)}
        self._updates += 1
        return {"updates_made": self._updates}

    def policy(self):
        return self._policy

    def state(self):
        return self._policy | {"reinforce.updates": np.array(self._updates)}

    def restore(self, state):
        self.start_from(state)
        self._updates = int(state["reinforce.updates"])

    def start_from(self, state):
        self._policy = {name: state[name] for name in self._policy}


def register():
    """As an algorithm's author would edit `Settings` and the table."""
    from greenroom_core.settings import schema

    class Settings(schema.Settings):
        algorithm: Literal["ppo", "reinforce"] = "ppo"
        reinforce: ReinforceSettings = ReinforceSettings()

    from greenroom_core.settings import derived, load
    from greenroom_learner.algorithms.table import ALGORITHMS

    load.Settings = derived.Settings = Settings
    ALGORITHMS["reinforce"] = Reinforce


if __name__ == "__main__":
    from greenroom._cli import main

    register()
    main()
