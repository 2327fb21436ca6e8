"""A PettingZoo parallel env, whose agents share one policy and may come and go."""

from collections.abc import Mapping
from typing import Any

import gymnasium as gym

from greenroom_core.base.arrays import Array
from greenroom_core.base.errors import BrokenContract, UsageError
from greenroom_core.envs import contract
from greenroom_core.envs.action_dtypes import as_declared, is_narrow
from greenroom_core.envs.adapters.adapter import Adapter
from greenroom_core.envs.forms import AgentStep, World
from greenroom_core.spaces.gym_spaces import from_gym
from greenroom_core.spaces.kinds import Spaces
from greenroom_core.supervision.activity import Activity


class PettingZooAdapter(Adapter):
    def takes(self, built: object) -> bool:
        """By its shape, so that PettingZoo need not be imported."""
        return not isinstance(built, gym.Env) and callable(getattr(built, "observation_space", None))

    def finish(self, wrapped: object, time_limit: int | None) -> World:
        return _ParallelWorld(wrapped, time_limit)


class _ParallelWorld(World):
    def __init__(self, env: Any, time_limit: int | None) -> None:
        if hasattr(env, "agent_iter"):
            raise UsageError(
                "This PettingZoo env takes turns, and Greenroom needs one whose agents act together. Name "
                "its parallel_env, if it has one. For a board game, write a gymnasium.Env that plays the "
                "opponent."
            )
        if not (agents := list(getattr(env, "possible_agents", None) or ())):
            env.reset()
            agents = list(env.agents)
        if not agents:
            raise UsageError("The PettingZoo env has no agents.")
        self._first = agents[0]
        super().__init__(env, _spaces_of(env, self._first), time_limit)
        self._narrow = is_narrow(env.action_space(self._first))
        self._ids: dict[str, Any] = {}  # By name, for the agents that act next.
        self._last: dict[str, Array] = {}
        self._steps = 0
        for agent in agents:
            self._check(agent)

    def _check(self, agent: Any) -> None:
        if difference := _spaces_of(self.env, agent).difference(self.spaces):
            difference = difference.replace("the run's", f"those of {self._first!r}")
            raise UsageError(f"All agents share one policy, but {agent!r} differs: {difference}.")

    def reset(
        self, seed: int | None, options: Any, activity: Activity, slot: int = 0
    ) -> dict[str, AgentStep]:
        self._ids, self._last, self._steps = {}, {}, 0
        seen, infos = contract.reset(self.env, seed, options, activity, slot)
        if not self.env.agents:
            raise BrokenContract("The env has no agents after reset().")
        return self._report(seen, {}, {}, {}, infos)

    def step(self, actions: dict[str, Any], activity: Activity, slot: int = 0) -> dict[str, AgentStep]:
        self._steps += 1
        by_id = {self._ids[name]: action for name, action in actions.items()}
        if self._narrow:
            by_id = {agent: as_declared(self.env.action_space(agent), each) for agent, each in by_id.items()}
        return self._report(*contract.step(self.env, by_id, activity, slot))

    def _report(self, seen: Any, rewards: Any, ended: Any, cut: Any, infos: Any) -> dict[str, AgentStep]:
        alive = {str(agent): agent for agent in self.env.agents}
        out_of_time = self._steps == self.max_episode_steps
        report = {}
        for name, agent in (self._ids | alive).items():
            terminated = bool(ended.get(agent))
            # One that has gone without a flag was cut off, for all that is known.
            truncated = not terminated and (bool(cut.get(agent)) or name not in alive or out_of_time)
            if agent in seen:
                what = f"observation for {agent!r}"
                self._last[name] = contract.observation(
                    seen[agent], self.spaces.observation, what=what
                ).copy()
            elif not (name in self._last and (terminated or truncated)):
                raise BrokenContract(f"The env gave no observation for its agent {agent!r}.")
            reward, info = contract.reward(rewards.get(agent, 0.0)), infos.get(agent)
            report[name] = AgentStep(
                self._last[name], reward, terminated, truncated, info if isinstance(info, Mapping) else {}
            )
        self._ids = {
            name: alive[name] for name, each in report.items() if not (each.terminated or each.truncated)
        }
        self._last = {name: self._last[name] for name in self._ids}
        self.over = not self._ids
        return report


def _spaces_of(env: Any, agent: Any) -> Spaces:
    names = ("observation_space", "action_space")
    return Spaces(*(from_gym(getattr(env, name)(agent), f"{name}({agent!r})") for name in names))
