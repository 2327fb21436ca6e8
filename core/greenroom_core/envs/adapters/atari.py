"""Atari games with DeepMind's preprocessing, on ale-py's native vector env.

Its own `episodic_life` restarts the game at each lost life, and its `reward_clipping` hides the score. So
both stay off, and the actor does those two things from `info["lives"]` and the raw rewards.
"""

import importlib
import inspect
import re
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv

from greenroom_core.base.errors import UsageError

_OURS = {
    "episodic_life": "the setting episodic_life",
    "life_loss_info": "the setting episodic_life",
    "reward_clipping": "the setting clip_rewards",
}
_FROM_THE_ID = ("game", "repeat_action_probability", "full_action_space", "max_num_frames_per_episode")
_SCREEN = {"grayscale": False, "img_height": 210, "img_width": 160, "stack_num": 1}
_CONSOLE_FPS = 60


def register(name: str) -> None:
    """Gymnasium knows the games only once ale-py is imported."""
    surely = re.search(r"(^|:)ALE/|^\w+NoFrameskip-v\d$", name)
    if surely or (re.fullmatch(r"\w+-v[04]", name) and name not in gym.registry):  # Such as Pong-v4.
        try:
            importlib.import_module("ale_py")
        except ModuleNotFoundError:
            if surely:
                raise UsageError(f"{name} needs ale-py. Install it, or Greenroom's extra `atari`.") from None


def is_game(target: object) -> bool:
    return str(getattr(target, "entry_point", "")).startswith("ale_py")


def make_vector(
    spec: gym.envs.registration.EnvSpec, envs: int, args: dict[str, Any], time_limit: int | None
) -> VectorEnv[Any, Any, Any]:
    native: Any = importlib.import_module("ale_py.vector_env").AtariVectorEnv
    accepted = inspect.signature(native).parameters.keys() - {"game", "num_envs", "batch_size", *_OURS}
    for key in sorted(args.keys() - accepted):
        advice = f"Use {_OURS[key]}." if key in _OURS else f"It takes: {', '.join(sorted(accepted))}."
        raise UsageError(f"env_args.{key} does not fit {spec.id} with atari_frames. {advice}")
    # One thread, as in every actor: more cores are used by more actors.
    options = (
        {key: spec.kwargs[key] for key in _FROM_THE_ID if key in spec.kwargs} | {"num_threads": 1} | args
    )
    if time_limit:
        options["max_num_frames_per_episode"] = time_limit * options.get("frameskip", 4)
    vector: VectorEnv[Any, Any, Any] = native(num_envs=envs, reward_clipping=False, **options)
    return vector


class Single(gym.Env[Any, Any]):
    """One game, for a simulator's host and for wrappers, with the very frames of the vector form.

    That form keeps its screen to itself. So to render, a twin that does not preprocess is given the same
    seeds and actions, and plays the same game.
    """

    def __init__(
        self, spec: gym.envs.registration.EnvSpec, args: dict[str, Any], time_limit: int | None
    ) -> None:
        args = dict(args)
        self.render_mode = args.pop("render_mode") if args.get("render_mode") == "rgb_array" else None
        self._vector = vector = make_vector(spec, 1, args, time_limit)
        self._twin = make_vector(spec, 1, args | _SCREEN, time_limit) if self.render_mode else None
        self._screen: Any = None
        self.metadata = {
            "render_modes": [self.render_mode] if self.render_mode else [],
            "render_fps": _CONSOLE_FPS / args.get("frameskip", 4),
        }
        self.observation_space, self.action_space = (
            vector.single_observation_space,
            vector.single_action_space,
        )
        if getattr(vector, "autoreset_mode", None) is AutoresetMode.SAME_STEP:
            raise UsageError("A single Atari env cannot take env_args.autoreset_mode.")

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        seed = int(self.np_random.integers(2**31 - 1)) if seed is None else seed
        seen, info = self._vector.reset(seed=seed)
        if self._twin:
            self._screen = self._twin.reset(seed=seed)[0][0, 0]
        return seen[0], {key: value[0] for key, value in info.items()}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        seen, reward, ended, cut, info = self._vector.step(np.asarray(action)[None])
        if self._twin:
            self._screen = self._twin.step(np.asarray(action)[None])[0][0, 0]
        return (
            seen[0],
            float(reward[0]),
            bool(ended[0]),
            bool(cut[0]),
            {k: value[0] for k, value in info.items()},
        )

    def render(self) -> Any:
        return self._screen

    def close(self) -> None:
        self._vector.close()
        if self._twin:
            self._twin.close()
