"""One instance of an env, set up to be watched: a pool to play in, and a camera on it."""

import contextlib
import ctypes.util
import math
import os
import sys
from collections.abc import Callable
from typing import Any

import gymnasium as gym
from gymnasium.vector import VectorEnv

from greenroom_actor.pools.choose import pool_for, pool_for_handle
from greenroom_actor.pools.instance import close_all
from greenroom_actor.pools.pool import Pool
from greenroom_actor.sizing.env_request import EnvRequest
from greenroom_actor.video import pictures
from greenroom_core.base.arrays import Array
from greenroom_core.base.errors import GreenroomError, UsageError
from greenroom_core.envs import global_generators, rendering
from greenroom_core.envs.forms import AnyEnv
from greenroom_core.envs.handle import Handle
from greenroom_core.envs.rendering import PICTURES
from greenroom_core.network.architecture import Architecture
from greenroom_core.protocol.messages import SourceFile
from greenroom_core.protocol.sim_messages import Picture
from greenroom_core.supervision.activity import Activity, Call
from greenroom_core.supervision.child import users_traceback
from greenroom_core.user_code import env_code

_USUAL_FPS = 30.0
_FPS_RANGE = (0.1, 1000.0)
_LOCAL_ADVICE = (
    "Give it a render() that returns an RGB array. If a factory makes it, let that take render_mode, and "
    "pass it on."
)
_HOSTED_ADVICE = f"If it can render, host it with --env-arg render_mode={PICTURES}."


def prepare_renderers() -> None:
    """Call it before an env is imported, which is when they read these. What the user has set stays."""
    defaults = {"PYGAME_HIDE_SUPPORT_PROMPT": "1", "SDL_AUDIODRIVER": "dummy"}
    if sys.platform == "linux" and not (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
        defaults["XDG_RUNTIME_DIR"] = os.devnull  # Or SDL's search for Wayland prints an error.
        found = (name.lower() for name in ("OSMesa", "EGL") if ctypes.util.find_library(name))
        if "MUJOCO_GL" not in os.environ and (library := next(found, None)):
            defaults["MUJOCO_GL"] = library  # Its own default needs a display.
    for name, value in defaults.items():
        os.environ.setdefault(name, value)


class FilmedEnv:
    """`meanwhile` is called, and may raise, while a handle's simulator is awaited.

    With `beside_scoring`, the env takes the index after those of the request.
    """

    pool: Pool

    def __init__(
        self,
        request: EnvRequest,
        architecture: Architecture,
        activity: Activity,
        meanwhile: Callable[[], None],
        *,
        beside_scoring: bool = False,
    ) -> None:
        self.file, self.code = "", tuple[SourceFile, ...]()
        self._name, self._activity = request.recipe.name, activity
        self.fps, self.many_agents, self.keeps_last_state = _USUAL_FPS, False, True
        self._render: Callable[[], Any] | None = None
        self._advice, self._has_rendered = _LOCAL_ADVICE, False
        with contextlib.ExitStack() as undo:
            handle = request.connect(meanwhile)
            if handle:
                undo.callback(handle.close)
            if handle and not request.recipe.wrappers:
                self._use_handle(handle, request)
            else:
                activity.enter(Call.START)
                maker = request.maker(handle, pictures=True)
                global_generators.seed(request.seed)
                env = maker.make(request.first_index + request.envs * beside_scoring)
                self.file = env_code.file_of(self._name, request.folders)
                self.code = env_code.fingerprints(self._name, request.folders)
                activity.leave()
                undo.callback(close_all, [env], activity)
                self._use_env(env)
            self.pool.configure(request.shaping)
            if difference := self.pool.spaces.difference(architecture.spaces):
                raise UsageError(f"{self._name} does not fit this policy: {difference}.")
            self._observed = pictures.observed(self.pool.spaces.observation, architecture.images)
            if not (self._render or self._observed):  # Better said now than after a wait for a lease.
                raise self._nothing_to_show()
            undo.pop_all()

    def picture(self) -> Array | None:
        """Call it while the pool is not busy. None if there is no picture just now."""
        if self._render:
            picture = pictures.rendered(self._call(self._render))
            self._has_rendered |= picture is not None
            if self._has_rendered:
                return picture
            self._render = None
        if not self._observed:
            raise self._nothing_to_show()
        acting = self.pool.ready()
        return self._observed(self.pool.observations[acting[0]]) if len(acting) else None

    def close(self) -> None:
        self.pool.close()

    def _use_handle(self, handle: Handle, request: EnvRequest) -> None:
        def render() -> Array | None:
            return reply.pixels if isinstance(reply := handle.render(), Picture) else None

        found = handle.describe()
        self.pool = pool_for_handle(handle, request.recipe.max_episode_steps)
        self._render, self._advice = render if found.render_mode == PICTURES else None, _HOSTED_ADVICE
        self.fps, self.many_agents = _fps(found.render_fps), found.agents

    def _use_env(self, env: AnyEnv) -> None:
        self.pool = pool_for([env], self._activity)
        self._render, self.fps = rendering.renderer_of(env), _fps(rendering.declared_fps(env))
        self.many_agents = bool(self.pool.worlds)
        self.keeps_last_state = not isinstance(env, VectorEnv)  # That may have begun the next episode.
        if self.pool.leased:
            self._render = self._render if getattr(env, "render_mode", None) == PICTURES else None
            self._advice = _HOSTED_ADVICE

    def _call(self, render: Callable[[], Any]) -> Any:
        if not self.pool.leased:  # A host times its simulator itself.
            self._activity.enter(Call.STEP)
        try:
            return render()
        except NotImplementedError:
            return None
        except (gym.error.DependencyNotInstalled, ImportError) as error:
            raise UsageError(f"{self._name} needs another package to render: {error}") from None
        except GreenroomError:
            raise
        except Exception as error:
            if self._has_rendered:
                raise
            # No restart would cure it: the usual cause is a renderer that wants a display or OpenGL.
            raise UsageError(f"{self._name} cannot render here:\n{users_traceback(error)}") from None
        finally:
            self._activity.leave()

    def _nothing_to_show(self) -> UsageError:
        return UsageError(
            f"There is nothing to show: {self._name} renders no picture, and its observation is not an "
            f"image. {self._advice}"
        )


def _fps(declared: Any) -> float:
    with contextlib.suppress(TypeError, ValueError):
        if 0 < float(declared) < math.inf:
            return min(max(float(declared), _FPS_RANGE[0]), _FPS_RANGE[1])
    return _USUAL_FPS
