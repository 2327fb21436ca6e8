"""A PettingZoo world of foragers who share one policy. examples/swarm.toml trains on two of them.

Each forager walks to a flower of its own, and others get in its way. It leaves when it arrives or tires, and
another takes its place a few steps later.
"""

from typing import Any

import gymnasium as gym
import numpy as np
from pettingzoo import ParallelEnv

MOVES = np.array([[0, 0], [1, 0], [-1, 0], [0, 1], [0, -1]]) * 0.1


class Swarm(ParallelEnv):
    metadata = {"name": "swarm"}  # noqa: RUF012

    def __init__(self, foragers: int = 65, stamina: int = 60, day: int = 1000) -> None:
        self.possible_agents = [f"forager_{number}" for number in range(foragers)]
        self.stamina, self.day, self.rng = stamina, day, np.random.default_rng()
        self.spaces = gym.spaces.Box(-4, 4, (4,)), gym.spaces.Discrete(len(MOVES))

    def observation_space(self, agent: str) -> gym.Space[Any]:
        return self.spaces[0]

    def action_space(self, agent: str) -> gym.Space[Any]:
        return self.spaces[1]

    def reset(self, seed: int | None = None, options: Any = None) -> tuple[dict[str, Any], dict[str, Any]]:
        self.rng = self.rng if seed is None else np.random.default_rng(seed)
        self.places, self.flowers = self.rng.uniform(-1, 1, (2, len(self.possible_agents), 2))
        self.ages = np.zeros(len(self.possible_agents), int)  # Below 0 while its place is vacant.
        self.time, self.agents = 0, list(self.possible_agents)
        return dict(zip(self.agents, self.look()[0], strict=True)), {agent: {} for agent in self.agents}

    def look(self) -> tuple[np.ndarray, np.ndarray]:
        """The way to each forager's flower and to its nearest neighbour, and how far that neighbour is."""
        offsets = self.places[None] - self.places[:, None]
        gaps = np.linalg.norm(offsets, axis=2) + 9 * (np.eye(len(offsets)) + (self.ages < 0))
        nearest = offsets[np.arange(len(offsets)), gaps.argmin(1)]
        return np.hstack([self.flowers - self.places, nearest]).astype(np.float32), gaps.min(1)

    def step(self, actions: dict[str, int]) -> tuple[dict[str, Any], ...]:
        acting = self.ages >= 0
        self.places = np.clip(
            self.places + MOVES[[actions.get(agent, 0) for agent in self.possible_agents]], -1, 1
        )
        self.ages, self.time = self.ages + 1, self.time + 1
        born = self.ages == 0
        self.places[born], self.flowers[born] = self.rng.uniform(-1, 1, (2, born.sum(), 2))
        seen, gaps = self.look()
        distances = np.abs(seen[:, :2]).max(1)
        arrived = acting & (distances < 0.1)
        tired = ~arrived & ((self.ages >= self.stamina) | (self.time >= self.day))
        rewards = acting * (arrived - 0.02 * distances - 0.01 * (gaps < 0.05))
        present = (acting | born).nonzero()[0]
        self.ages[arrived | tired] = -self.rng.integers(1, 4, (arrived | tired).sum())
        self.agents = [agent for agent, age in zip(self.possible_agents, self.ages, strict=True) if age >= 0]
        infos = [{"arrived": float(a)} if a or t else {} for a, t in zip(arrived, tired, strict=True)]
        return tuple(
            {self.possible_agents[i]: column[i] for i in present}
            for column in (seen, rewards, arrived, tired, infos)
        )
