import sys

import gymnasium as gym
import numpy as np
import pytest

from greenroom_core.base.errors import UsageError
from greenroom_core.envs.forms import spaces_of
from greenroom_core.envs.maker import EnvMaker
from greenroom_core.protocol.messages import EnvRecipe

CODE = """
import gymnasium as gym
from neighbour import LENGTH
def make(index, scale=1):
    env = gym.make("CartPole-v1", max_episode_steps=LENGTH)
    env.told = index * scale
    return env
class Counter(gym.Env):
    # It reuses the buffer of its observation, and holds actions to their space.
    observation_space = gym.spaces.Box(0, 9, (1,))
    action_space = gym.spaces.Dict(turn=gym.spaces.Tuple([gym.spaces.Discrete(3, start=-1, dtype="int8")]))
    def __init__(self):
        self.seen = self.observation_space.sample()
    def reset(self, seed=None, options=None):
        self.seen[:] = 0
        return self.seen, {}
    def step(self, action):
        self.seen += 1
        return self.seen, float(self.action_space.contains(action)), False, self.seen[0] == 2, {}
def counters():
    return gym.vector.SyncVectorEnv([Counter] * 2, autoreset_mode="SameStep")
def wrong():
    return "env"
gym.register("Mine-v0", lambda: gym.make("Acrobot-v1").unwrapped)
"""


@pytest.fixture
def maker(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "mine.py").write_text(CODE)
    (tmp_path / "neighbour.py").write_text("LENGTH = 7")
    yield lambda name, *recipe: EnvMaker(EnvRecipe(name, *recipe), ["/nonexistent", str(tmp_path)])
    gym.registry.pop("Mine-v0", None)
    for name in ("mine", "neighbour", "user_env"):
        sys.modules.pop(name, None)


@pytest.mark.parametrize("name", ["mine:make", "mine.py:make"])
def test_a_factory_gets_its_index_and_arguments(maker, name):
    assert maker(name, "scale = 10").make(3).told == 30


@pytest.mark.parametrize(
    ("name", "actions"),
    [
        ("CartPole-v1", 2),
        ("CartPole", 2),
        ("mine:Mine", 3),
        ("Pong-v4", 6),
        ("mine:Mine-v0", 3),
        ("mine.py:Mine-v0", 3),
    ],
)
def test_ids(maker, name, actions):
    assert spaces_of(maker(name).make(0)).action.n == actions


@pytest.mark.parametrize("name", ["CartPole-v1", "mine:make"])
def test_a_time_limit(maker, name):
    env = maker(name, "", 2).make(0)
    env.reset(seed=0)
    assert [env.step(0)[3] for _ in range(2)] == [False, True]


def test_an_action_has_the_dtype_that_its_space_declares(maker):
    single, vector = maker("mine:Counter").make(0), maker("mine:counters").make(0)
    single.reset(), vector.reset()
    assert single.step({"turn": (np.int64(-1),)})[1] == 1
    assert vector.step({"turn": (np.array([-1, 1]),)})[1].tolist() == [1, 1]


def test_the_last_observation_outlives_a_reset_in_the_same_step(maker):
    vector = maker("mine:counters").make(0)
    vector.reset()
    seen, *_, info = [vector.step({"turn": (np.zeros(2, int),)}) for _ in range(2)][-1]
    assert (seen.tolist(), np.stack(info["final_obs"]).tolist()) == ([[0], [0]], [[2], [2]])


@pytest.mark.parametrize(
    ("recipe", "complaint"),
    [
        (["CartPol-v1"], "Did you mean: `CartPole`"),
        (["nowhere:make"], "no module 'nowhere'"),
        (["absent.py:make"], "no file .*absent.py"),
        (["mine.py"], "mine.py:NAME"),
        (["mine.py:mak"], "Did you mean make?"),
        (["mine.py:wrong"], "gave a str"),
        (["mine.py:make", "scal = 2"], "'scal'. It takes: index, scale"),
        (["mine.py:make", "steps = 2"], "steps is a setting.*above the first"),
        (["Hopper-v3"], "Hopper-v3 cannot be built here: .*gymnasium-robotics"),
        (["CartPole-v1", "mass = 2"], "env_args do not fit"),
        (["zoo:Chatty"], r"observation_space\['radio'\]\[1\] is Text"),
    ],
)
def test_a_mistake_is_named(maker, recipe, complaint):
    with pytest.raises(UsageError, match=complaint):
        spaces_of(maker(*recipe).make(0))
