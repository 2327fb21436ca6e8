"""Atari games with DeepMind's preprocessing, on ale-py's native vector env.

Its own `episodic_life` restarts the game at each lost life, and its `reward_clipping` hides the score. So
both stay off, and the actor does those two things from `info["lives"]` and the raw rewards.
"""

import importlib
import inspect
import re
from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec
from gymnasium.vector import AutoresetMode

from greenroom_core.base.errors import UsageError
from greenroom_core.base.installed import how_to_add
from greenroom_core.envs import registry
from greenroom_core.envs.adapters.adapter import Adapter, Builder
from greenroom_core.envs.arguments import Position
from greenroom_core.envs.forms import Env, Vector
from greenroom_core.protocol.messages import EnvRecipe

_OURS = {
    "episodic_life": "the setting episodic_life",
    "life_loss_info": "the setting episodic_life",
    "reward_clipping": "the setting clip_rewards",
}
_FROM_THE_ID = ("game", "repeat_action_probability", "full_action_space", "max_num_frames_per_episode")
_SCREEN = {"grayscale": False, "img_height": 210, "img_width": 160, "stack_num": 1}
_CONSOLE_FPS = 60


class AtariAdapter(Adapter):
    def find(self, recipe: EnvRecipe, folders: Sequence[str]) -> Builder | None:
        """Without `atari_frames`, a game is an id like any other."""
        _register_games(recipe.name)
        if not recipe.atari_frames:
            return None
        spec = registry.look_up(recipe.name, folders)
        return (
            _GameBuilder(spec, recipe.max_episode_steps)
            if str(spec.entry_point).startswith("ale_py")
            else None
        )


def _register_games(name: str) -> None:
    """Gymnasium knows the games only once ale-py is imported."""
    surely = re.search(r"(^|:)ALE/|^\w+NoFrameskip-v\d$", name)
    if surely or (re.fullmatch(r"\w+-v[04]", name) and name not in gym.registry):  # Such as Pong-v4.
        try:
            importlib.import_module("ale_py")
        except ModuleNotFoundError:
            if surely:
                raise UsageError(
                    f"{name} needs ale-py. Install Greenroom's extra `atari`: {how_to_add('atari')}"
                ) from None


class _GameBuilder(Builder):
    limits_episodes = True

    def __init__(self, spec: EnvSpec, time_limit: int | None) -> None:
        self._spec, self._time_limit = spec, time_limit

    def build(self, args: dict[str, Any], position: Position) -> Env:
        return _Game(self, args)

    def takes_pictures_mode(self) -> bool:
        return True

    def build_vector(self, args: dict[str, Any], envs: int) -> Vector:
        native: Any = importlib.import_module("ale_py.vector_env").AtariVectorEnv
        accepted = inspect.signature(native).parameters.keys() - {"game", "num_envs", "batch_size", *_OURS}
        for key in sorted(args.keys() - accepted):
            advice = f"Use {_OURS[key]}." if key in _OURS else f"It takes: {', '.join(sorted(accepted))}."
            raise UsageError(f"env_args.{key} does not fit {self._spec.id} with atari_frames. {advice}")
        # One thread, as in every actor: more cores are used by more actors.
        options = (
            {key: self._spec.kwargs[key] for key in _FROM_THE_ID if key in self._spec.kwargs}
            | {"num_threads": 1}
            | args
        )
        if self._time_limit:
            options["max_num_frames_per_episode"] = self._time_limit * options.get("frameskip", 4)
        vector: Vector = native(num_envs=envs, reward_clipping=False, **options)
        return vector


class _Game(gym.Env[Any, Any]):
    """One game, for a simulator's host and for wrappers, with the very frames of the vector form.

    That form keeps its screen to itself. So to render, a twin that does not preprocess is given the same
    seeds and actions, and plays the same game.
    """

    def __init__(self, builder: _GameBuilder, args: dict[str, Any]) -> None:
        args = dict(args)
        self.render_mode = args.pop("render_mode") if args.get("render_mode") == "rgb_array" else None
        self._vector = vector = builder.build_vector(args, 1)
        self._twin = builder.build_vector(args | _SCREEN, 1) if self.render_mode else None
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
