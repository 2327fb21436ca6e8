"""Envs with the habits of real simulators. Workers import this file by its path."""

import multiprocessing  # noqa: TID251 - envs do.
import os
import random
import signal
import socket
import sqlite3
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from zoo import note

HERE = Path.cwd()


class Guess(gym.Env):
    """Pays 1 for the sign of the first number, ten times. It is sound. The others each change one thing."""

    observation_space, action_space = spaces.Box(-np.inf, np.inf, (2,)), spaces.Discrete(2)

    def __init__(self, log=None, delay=0.0, length=10):
        self.log, self.delay, self.length, self.episodes = log, delay, length, 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.t, self.episodes = 0, self.episodes + 1
        return self.next(), {}

    def step(self, action):
        time.sleep(self.delay) if self.delay else None
        reward, self.t = self.reward(action), self.t + 1
        return self.next(), reward, self.t >= self.length, False, {}

    def next(self):
        self.numbers = self.draw().astype(np.float32)
        return self.shown()

    def draw(self):
        return self.np_random.uniform(-1, 1, 2)

    def shown(self):
        return self.numbers

    def reward(self, action):
        return float(action == (self.numbers[0] > 0))


class Valve(Guess):
    """It always shows the same, and writes down each action."""

    action_space = spaces.Box(0, 1, (1,))

    def draw(self):
        return np.ones(2)

    def reward(self, action):
        note(self.log, action=round(float(action[0]), 5))
        return float(action[0])


def valves(log):
    return gym.vector.SyncVectorEnv([lambda length=length: Valve(log, length=length) for length in (2, 5, 9)])


_process = {"clock": 0, "owner": None}


class SharedClock(Guess):
    """All instances in a process drive one clock. A true return is 40."""

    def __init__(self, way="shown", log=None, delay=0.0):
        super().__init__(log, delay)
        self.way = way

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        _process.update(clock=0, owner=self)
        return self.seen(), {}

    def step(self, action):
        time.sleep(self.delay)
        if _process["owner"] is not self and self.way == "hangs":
            time.sleep(3600)
        if _process["owner"] is not self and self.way == "crashes":
            os.abort()
        _process["clock"] += 1
        if _process["clock"] == 40:
            note(self.log, instance=id(self))
        return self.seen(), 1.0, _process["clock"] >= 40, False, {}

    def seen(self):
        noise = random.SystemRandom().random() * (self.way == "noisy")
        return np.float32([_process["clock"] * (self.way != "hidden"), noise])


class Unseeded(Guess):
    """It never repeats itself, and shares nothing."""

    def draw(self):
        return np.float32([random.SystemRandom().choice([-1, 1]), random.SystemRandom().random()])


class WearsOut(Guess):
    def reward(self, action):
        return float(self.episodes <= 2)


class DrawsGlobally(Guess):
    def __init__(self, log=None, delay=0.0):
        super().__init__(log, delay)
        np.random.seed(0)
        random.seed(0)

    def draw(self):
        return np.random.uniform(-1, 1, 2)

    def reward(self, action):
        bonus = random.random()
        if self.episodes == 5 and not self.t:
            note(self.log, draws=[bonus, float(self.numbers[1])])
        return super().reward(action) + bonus


class HasADatabase(Guess):
    """SQLite refuses any thread but the one that connected."""

    def __init__(self, log=None, waits_from=0, delay=0.003):
        super().__init__(log)
        self.database, self.steps, self.waits_from, self.wait = (
            sqlite3.connect(":memory:"),
            0,
            waits_from,
            delay,
        )

    def next(self):
        self.database.execute("select 1")
        self.steps += 1
        time.sleep(self.wait * (self.steps > self.waits_from))
        return super().next()

    def close(self):
        self.database.close()
        note(self.log, steps=self.steps, main=threading.current_thread() is threading.main_thread())


class SetsAnAlarm(Guess):
    def __init__(self, log):
        super().__init__(log, delay=0.003)
        signal.signal(signal.SIGALRM, signal.SIG_IGN)
        note(log, event="built")


class StartsHelpers(Guess):
    def reset(self, **arguments):
        program = subprocess.Popen(["sleep", "60"], preexec_fn=os.setsid)
        forked = multiprocessing.get_context("fork").Process(target=time.sleep, args=(60,))
        forked.start()
        forked.terminate()
        program.terminate()
        forked.join(30)
        note(self.log, statuses=[program.wait(30), forked.exitcode])
        return super().reset(**arguments)


class ReadsItsPay(Guess):
    def __init__(self, path="pay.txt"):
        super().__init__()
        self.pay = float(Path(path).read_text())

    def reward(self, action):
        return self.pay


class TimesAFile(gym.wrappers.TransformReward):
    def __init__(self, env, path):
        super().__init__(env, float(Path(path).read_text()).__mul__)


class Cramped(Guess):
    def reset(self, *, seed=None, options=None):
        if seed is not None and seed % 3 == 0:
            raise ValueError("no room for the agent")
        return super().reset(seed=seed)


class Overheats(Guess):
    def step(self, action):
        raise RuntimeError("too \x1b[31mhot\x1b[0m \x1b]0;title\x07\x1b[2J")


class Gappy(Guess):
    """Its second number, or its reward, is NaN in some steps of some episodes, or of all."""

    def __init__(self, first, last, length, episodes=None, what="observation", delay=0.0):
        super().__init__(delay=delay, length=length)
        self.steps, self.bad_episodes, self.what = range(first, last + 1), episodes, what

    def spoiled(self, what):
        chosen = self.bad_episodes is None or self.episodes in self.bad_episodes
        return np.nan if what == self.what and chosen and self.t in self.steps else 1

    def shown(self):
        return self.numbers * np.float32([1, self.spoiled("observation")])

    def reward(self, action):
        return self.spoiled("reward")


class Measured(Guess):
    observation_space = spaces.Box(-np.inf, np.inf, (10,), np.float64)

    def __init__(self, unit=1.0, origin=0.0, spare=0.0):
        super().__init__()
        self.unit, self.origin, self.spare = unit, origin, spare

    def shown(self):
        return np.array([*(self.origin + self.unit * self.numbers.astype(float)), *[self.spare] * 8])


class Thruster(gym.Env):
    """Pays for pushing a point to 0. No useful push is over 1, whatever the bounds."""

    observation_space = spaces.Box(-5, 5, (1,))

    def __init__(self, low=-200.0, high=200.0):
        self.action_space = spaces.Box(low, high, (1,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.x = self.np_random.uniform(-1, 1, 1).astype(np.float32)
        return self.x, {}

    def step(self, action):
        return self.x, -abs(float(self.x[0] + action[0])), True, False, {}


class LookAlikes(Guess):
    """Two rooms look the same and have opposite doors, so only a policy that samples gets out."""

    def draw(self):
        return np.zeros(2)

    def step(self, action):
        self.t += int(action == self.t)
        return self.next(), -1.0, self.t == 2, False, {}


class ManyStates(Guess):
    observation_space = spaces.Discrete(10**6)

    def shown(self):
        return 0


class TakesOnlyASeed(Guess):
    def reset(self, seed=None):
        return super().reset(seed=seed)


class TakesNothing(Guess):
    def reset(self):
        return super().reset()


gym.register("TakesOnlyASeed-v0", TakesOnlyASeed, max_episode_steps=50)


class Untouchable:
    def __repr__(self):
        raise AssertionError("nobody asked for this")

    __bool__ = __len__ = __eq__ = __repr__


class FromAFrame(Guess):
    def __init__(self):
        import pandas

        super().__init__()
        self.frame = pandas.DataFrame({"date": ["2020-01-01"], "a": [0.0], "b": [0.0]})
        self.info = {"frame": self.frame, "column": self.frame["a"], "odd": Untouchable()}
        self.info["itself"] = self.info

    def shown(self):
        row = self.frame.iloc[0].copy()
        row.iloc[1:] = self.numbers.tolist()
        return row.iloc[1:]

    def step(self, action):
        return *super().step(action)[:4], self.info if self.t % 2 else self.frame


class Configured(Guess):
    def __init__(self, config):
        super().__init__(length=config["length"])
        note(config["log"], place=[config.worker_index, config.vector_index])


class Homemade(gym.vector.VectorEnv):
    """Declares no autoreset mode. Its episodes have three steps, and its info has one number for all."""

    num_envs, metadata = 2, {}
    single_observation_space, single_action_space = spaces.Box(0, 9, (1,)), spaces.Discrete(2)

    def __init__(self, way):
        self.way = way

    def reset(self, *, seed=None, options=None):
        self.t = 0
        return np.zeros((2, 1), np.float32), {}

    def step(self, actions):
        self.t, info = self.t + 1, {"wind": 7.0}
        over, only_resets = self.t == 3, self.t == 4
        if over and self.way not in ("next", "hidden"):
            info[self.way] = np.full((2, 1), 3, np.float32)
        self.t *= not (only_resets or (over and self.way != "next"))
        seen = np.full((2, 1), self.t, np.float32)
        return seen, np.full(2, float(not only_resets)), np.zeros(2, bool), np.full(2, over), info


class UsesAScratchBuffer(Guess):
    """While it waits for its solver, the process's one buffer, or its folder, must stay as it was."""

    def __init__(self, way, draws=False):
        super().__init__()
        self.way, self.draws, self.folder = way, draws, Path(tempfile.mkdtemp(dir=HERE)).resolve()

    def draw(self):
        return np.random.uniform(-1, 1, 2) if self.draws else super().draw()

    def reward(self, action):
        _process["owner"] = self
        os.chdir(self.folder)
        time.sleep(0.05)
        return float(_process["owner"] is self if self.way == "buffer" else Path.cwd() == self.folder)


class KeepsItsStateInAFile(Guess):
    def __init__(self, index=0, own=False):
        super().__init__()
        self.file = Path(f"state-{index * own}.txt")

    def next(self):
        draft = Path(f"draft-{os.getpid()}-{id(self)}")
        draft.write_text(str(int(self.file.read_text()) + 1 if self.t else 0))
        draft.replace(self.file)
        return np.float32([int(self.file.read_text()), 0])

    def reward(self, action):
        return 1.0


class LosesItsLicenceOnce(Guess):
    def __init__(self, index):
        super().__init__()
        self.fails = index == 1

    def reward(self, action):
        if self.fails:
            self.fails = False
            raise TimeoutError("the licence server did not answer")
        return 1.0


class FailsToConverge(Guess):
    """Once in so many steps of its life."""

    steps = 0

    def reward(self, action):
        self.steps += 1
        if self.steps == 150:
            raise ArithmeticError("no convergence")
        return 1.0


class FailsInAScore(Guess):
    def reset(self, *, seed=None, options=None):
        self.fails = bool(options) and seed % 2 == 0
        return super().reset(seed=seed)

    def reward(self, action):
        return 1 / (not self.fails)


class Listens(Guess):
    def __init__(self, port):
        super().__init__()
        self.socket = socket.create_server(("127.0.0.1", port))


class DrawsItsMap(Guess):
    def __init__(self, delay=0.0):
        super().__init__(delay=delay)
        self.pay = np.random.random()

    def reward(self, action):
        return self.pay


class PaysItsDraw(Guess):
    def __init__(self, log=None):
        super().__init__(log)
        self.seed(0)

    def seed(self, seed):
        self.generator = np.random.default_rng(seed)

    def reset(self, **_):
        return super().reset()

    def draw(self):
        return self.generator.uniform(-1, 1, 2)

    def reward(self, action):
        return float(self.numbers[1])


class IgnoresItsSeed(PaysItsDraw):
    def seed(self, seed):
        self.generator = getattr(self, "generator", np.random.default_rng(0))


def forks(log):
    return gym.vector.AsyncVectorEnv([lambda: DrawsGlobally(log)] * 3)


class StartsADaemon(Guess):
    def __init__(self, log):
        super().__init__()
        start = "import subprocess as s; print(s.Popen(['sleep', '600'], stdout=-3, start_new_session=1).pid)"
        note(log, daemon=int(subprocess.check_output([sys.executable, "-c", start])))


class Market(Guess):
    def __init__(self, index="SPX"):
        super().__init__()
        assert index == "SPX"


class Clock(Measured):
    observation_space = spaces.Box(-np.inf, np.inf, (10,), np.float32)


class FromARow(Guess):
    observation_space = spaces.Dict({name: spaces.Box(-1, 1, ()) for name in "ab"})

    def shown(self):
        import pandas

        return pandas.Series(self.numbers, list("ab"))
