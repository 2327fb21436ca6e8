"""Envs with nested spaces, masks, pictures and memory, and other things that users bring."""

import gymnasium as gym
import numpy as np
from gymnasium import spaces


class Puzzle(gym.Env):
    """Everything at once. Each of its four tasks pays up to 1, in the second and last step of an episode.

    A cue that is shown only in the first step must be repeated, a bright half of the picture named, a number
    matched, and the best allowed choice made. It raises on any action that is not allowed.
    """

    observation_space = spaces.Dict(
        eye=spaces.Box(0, 255, (8, 8, 1), np.uint8),
        body=spaces.Dict(cue=spaces.Discrete(3, start=-1), dial=spaces.Box(0, 100, (1,), np.float64)),
        flags=spaces.Tuple([spaces.MultiBinary(2), spaces.MultiDiscrete([[2, 3], [2, 2]])]),
    )
    action_space = spaces.Dict(
        answers=spaces.MultiDiscrete([2, 2]),
        rest=spaces.Tuple([spaces.Discrete(3, start=5), spaces.Box(0, 100, (1,))]),
    )

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cue, self.side, self.banned = self.np_random.integers([2, 2, 3])
        self.dial, self.t = self.np_random.uniform(20, 80), 0
        return self.look(), {"action_mask": self.mask()}

    def mask(self):
        return {"answers": (np.ones(2, np.int8),) * 2, "rest": (np.int8(np.arange(3) != self.banned), None)}

    def look(self):
        eye = self.np_random.integers(0, 50, (8, 8, 1), np.uint8)
        eye[:, 4 * self.side : 4 * self.side + 4] += 200
        body = {"dial": [self.dial], "cue": -1 if self.t else self.cue}
        seen = [("flags", ([0, 1], np.ones((2, 2), int))), ("eye", eye), ("body", body)]
        return dict(seen[:: -1 if self.t else 1])

    def step(self, action):
        assert self.action_space.contains(action), action
        (cue, side), (choice, dial) = action["answers"], action["rest"]
        assert choice - 5 != self.banned
        self.t += 1
        earned = {
            "cue": cue == self.cue,
            "side": side == self.side,
            "choice": choice - 5 == (1 if self.banned == 2 else 2),
            "dial": 1 - abs(dial[0] - self.dial) / 100,
        }
        over = self.t == 2
        info = {"action_mask": self.mask()} | ({"earned": earned} if over else {})
        return self.look(), over * sum(map(float, earned.values())), over, False, info


class Picky(gym.Env):
    """Two of 1,400 actions are allowed. With `empty_at`, once none is."""

    action_space = spaces.Discrete(1400)

    def __init__(self, way="info", empty_at=None):
        self.way, self.empty_at, self.steps = way, empty_at, 0
        self.mask = np.zeros(1400, np.int8)  # It is reused.
        self.observation_space = spaces.Box(0, 1, (1,))
        if way == "key":
            self.observation_space = spaces.Dict(
                x=self.observation_space, action_mask=spaces.MultiBinary(1400)
            )
        if way == "method":
            self.action_masks = lambda: self.mask == 1

    def look(self):
        self.mask[:] = 0
        self.mask[self.np_random.choice(1400, 2, replace=False)] = self.steps != self.empty_at
        x = np.zeros(1, np.float32)
        return {"x": x, "action_mask": self.mask} if self.way == "key" else x, {
            "action_mask": self.mask
        } if self.way == "info" else {}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.t = 0
        return self.look()

    def step(self, action):
        assert self.mask[action], "an illegal action"
        self.t, self.steps = self.t + 1, self.steps + 1
        seen, info = self.look()
        return seen, 1.0, self.np_random.random() < 0.3, False, info


class Catch(gym.Env):
    """A paddle must be under a falling ball, and sees only pixels. A random policy gets about -0.6."""

    action_space = spaces.Discrete(3)

    def __init__(self, channels_first=False):
        self.axes = (2, 0, 1) if channels_first else (0, 1, 2)
        self.observation_space = spaces.Box(
            0, 255, np.zeros((20, 20, 3)).transpose(self.axes).shape, np.uint8
        )

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.ball, self.paddle, self.height = self.np_random.integers(5), 2, 0
        return self.look(), {}

    def look(self):
        cells = np.zeros((5, 5, 3), np.uint8)
        cells[self.height, self.ball, 0] = cells[4, self.paddle, 1] = 255
        return cells.repeat(4, 0).repeat(4, 1).transpose(self.axes)

    def step(self, action):
        self.paddle, self.height = np.clip(self.paddle + action - 1, 0, 4), self.height + 1
        over = self.height == 4
        return self.look(), over * (1.0 if self.paddle == self.ball else -1.0), over, False, {}


class Lives(gym.Env):
    """Pays 5 a step, and loses one of its three lives every second step."""

    observation_space, action_space = spaces.Box(0, 6, (1,)), spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        self.t = 0
        return [0], {"lives": 3}

    def step(self, action):
        self.t += 1
        return [self.t], 5.0, self.t == 6, False, {"lives": 3 - self.t // 2, "t": self.t}


class Scaled(gym.RewardWrapper):
    def __init__(self, env, by=10):
        super().__init__(env)
        self.by = by

    def reward(self, reward):
        return self.by * reward


def encoder(observation_space, width=16):
    """For Puzzle. Its buffer, frozen layer and dropout must all leave actors and learner agreed."""
    import torch
    from torch import nn

    class Encoder(nn.Module):
        def __init__(self):
            super().__init__()
            assert observation_space == Puzzle.observation_space
            self.register_buffer("projection", torch.randn(64, 8) / 4)
            self.frozen = nn.Linear(8, 8).requires_grad_(False)
            self.mix = nn.Sequential(nn.LazyLinear(width), nn.Dropout(0.5), nn.Tanh())

        def forward(self, seen):
            eye = self.frozen(seen["eye"].flatten(1) @ self.projection)
            return self.mix(torch.cat([eye, seen["body"]["cue"], seen["body"]["dial"]], 1))

    return Encoder()


class Relay:
    """A PettingZoo env. Runner n starts at step n, runs for three, and is paid for repeating its cue.

    Odd runners vanish without a last observation.
    """

    def __init__(self, runners=5):
        self.possible_agents, self.rng = list(range(runners)), np.random.default_rng()

    def observation_space(self, agent):
        return spaces.Dict(cue=spaces.Discrete(2), action_mask=spaces.MultiBinary(3))

    def action_space(self, agent):
        return spaces.Discrete(3)

    def look(self):
        self.agents = [agent for agent in self.possible_agents if agent <= self.t < agent + 3]
        self.cues = {agent: int(self.rng.integers(2)) for agent in self.possible_agents}
        return {agent: {"cue": cue, "action_mask": [1, 1, 0]} for agent, cue in self.cues.items()}

    def reset(self, seed=None, options=None):
        self.rng, self.t = self.rng if seed is None else np.random.default_rng(seed), 0
        seen = self.look()
        return {agent: seen[agent] for agent in self.agents}, {}

    def step(self, actions):
        assert sorted(actions) == self.agents
        assert 2 not in actions.values()
        rewards = {agent: float(action == self.cues[agent]) for agent, action in actions.items()}
        self.t += 1
        seen = self.look()
        shown = {agent: seen[agent] for agent in {*self.agents, *(a for a in actions if a % 2 == 0)}}
        ended = {agent: agent not in self.agents for agent in actions}
        return shown, rewards, ended, dict.fromkeys(actions, False), {agent: {"pace": 2} for agent in actions}

    def close(self):
        pass
