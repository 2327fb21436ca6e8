"""CartPole without its velocities, which only a policy with memory can work out:

greenroom train examples/blind_cartpole.py:make --set model.memory=lstm --target-return 475
"""

from typing import Any

import gymnasium as gym


def make() -> gym.Env[Any, Any]:
    positions = gym.spaces.Box(-5, 5, (2,))
    return gym.wrappers.TransformObservation(gym.make("CartPole-v1"), lambda seen: seen[::2], positions)
