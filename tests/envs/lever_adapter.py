"""A made-up kind of simulator, as one file of `envs/adapters` would bring it.

The simulator knows nothing of Gymnasium. In each of its booths a lamp is lit, and pulling the lever under the
lamp pays 1. A game is 8 pulls. It is named as `levers://BOOTHS`, or comes from a factory: one booth becomes
a Gymnasium env, and more become a vector env, or with `agents` a world.
"""

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from greenroom_core.envs import contract
from greenroom_core.envs.adapters.adapter import Adapter
from greenroom_core.envs.adapters.factory import FactoryBuilder
from greenroom_core.envs.forms import AgentStep, World, spaces_of

PULLS = 8
LAMPS, LEVERS = gym.spaces.Box(0, 1, (3,)), gym.spaces.Discrete(3)


class Arcade:
    def __init__(self, booths=1, agents=False):
        self.booths, self.agents, self._rng = booths, agents, np.random.default_rng(0)

    def insert_coin(self, seed):
        self._rng, self.pulls = self._rng if seed is None else np.random.default_rng(seed), 0
        return self._light()

    def pull(self, levers):
        self.pulls += 1
        paid = (np.asarray(levers) == self._lit).astype(float)
        return self._light(), paid

    def _light(self):
        self._lit = self._rng.integers(3, size=self.booths)
        return np.eye(3, dtype=np.float32)[self._lit]


class LeverAdapter(Adapter):
    def find(self, recipe, folders):
        scheme, _, booths = recipe.name.partition("://")
        if scheme != "levers":
            return None
        return FactoryBuilder(recipe.name, lambda agents=False: Arcade(int(booths), agents))

    def takes(self, built):
        return isinstance(built, Arcade)

    def convert(self, built):
        return built if built.agents else _Booths(built) if built.booths > 1 else _Booth(built)

    def finish(self, wrapped, time_limit):
        return _Players(_Booths(wrapped), time_limit)


class _Booth(gym.Env):
    observation_space, action_space = LAMPS, LEVERS

    def __init__(self, arcade):
        self._arcade = arcade

    def reset(self, *, seed=None, options=None):
        return self._arcade.insert_coin(seed)[0], {}

    def step(self, action):
        lamps, paid = self._arcade.pull([action])
        return lamps[0], paid[0], self._arcade.pulls == PULLS, False, {}


class _Booths(VectorEnv):
    single_observation_space, single_action_space = LAMPS, LEVERS

    def __init__(self, arcade):
        self._arcade, self.num_envs = arcade, arcade.booths
        self.metadata = {"autoreset_mode": AutoresetMode.SAME_STEP}
        self.observation_space, self.action_space = (batch_space(s, self.num_envs) for s in (LAMPS, LEVERS))

    def reset(self, *, seed=None, options=None):
        return self._arcade.insert_coin(seed), {}

    def step(self, actions):
        lamps, paid = self._arcade.pull(actions)
        over = np.full(self.num_envs, self._arcade.pulls == PULLS)
        return self._arcade.insert_coin(None) if over.all() else lamps, paid, over, over & False, {}


class _Players(World):
    def __init__(self, booths, time_limit):
        super().__init__(booths, spaces_of(booths), time_limit)
        self._names = [f"player {number}" for number in range(booths.num_envs)]

    def reset(self, seed, options, activity, slot=0):
        lamps, _ = contract.reset(self.env, seed, options, activity, slot)
        self.over, self._steps = False, 0
        return self._report(lamps, np.zeros(len(lamps)), ended=False)

    def step(self, actions, activity, slot=0):
        lamps, paid, ended, *_ = contract.step(self.env, [actions[n] for n in self._names], activity, slot)
        self._steps += 1
        self.over = bool(ended.all()) or self._steps == self.max_episode_steps
        return self._report(lamps, paid, ended=bool(ended.all()))

    def _report(self, lamps, paid, ended):
        return {
            name: AgentStep(seen, float(reward), ended, self.over and not ended, {})
            for name, seen, reward in zip(self._names, lamps, paid, strict=True)
        }
