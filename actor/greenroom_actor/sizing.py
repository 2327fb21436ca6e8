"""Builds a worker's envs. Unless told how many, it builds one, times it, and only then decides on more."""

import itertools
import logging
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import gymnasium as gym
import numpy as np
import psutil
from gymnasium.vector import VectorEnv

from greenroom_actor.handle_pool import HandlePool
from greenroom_actor.lanes import in_background
from greenroom_actor.list_pool import ListPool
from greenroom_actor.local_world import LocalWorld
from greenroom_actor.pool import Pool, close_all
from greenroom_actor.vector_pool import VectorPool
from greenroom_core import contract
from greenroom_core.address import is_handle, read_simulator_token
from greenroom_core.envs import AnyEnv, Env, EnvMaker, spaces_of
from greenroom_core.errors import UsageError
from greenroom_core.handle import Handle
from greenroom_core.handle_env import HandleEnv
from greenroom_core.messages import EnvRecipe, Shaping
from greenroom_core.sampling import at_random
from greenroom_core.sim_messages import Description
from greenroom_core.supervision.pulse import Call, Pulse
from greenroom_core.world import World

# Past this a further env adds nothing: inference, which more envs share, is already a trifle.
_VECTOR_STEP_SECONDS = 0.02
_BUILD_SECONDS = 5.0
_MEMORY_SHARE = 0.1
_PROBE_STEPS = 8

log = logging.getLogger("greenroom")


@dataclass(frozen=True)
class Order:
    recipe: EnvRecipe
    folders: Sequence[str]
    envs: int  # At most this many, unless `exact`.
    exact: bool
    first_index: int = 0
    seed: int = 0
    stepping: str = "auto"
    simulator_token: str | None = None
    patience: float = float("inf")  # For a host that cannot be reached.
    shaping: Shaping = field(default_factory=Shaping)
    scoring: bool = False  # A round is played in one world.


def build_pool(order: Order, pulse: Pulse, meanwhile: Callable[[], None] = lambda: time.sleep(0.02)) -> Pool:
    """`meanwhile` is called, and may raise, while a handle's simulator is awaited."""
    pool = _build_any(order, pulse, meanwhile)
    pool.heed(order.shaping)
    return pool


def connect(order: Order, meanwhile: Callable[[], None]) -> tuple[Handle, Description]:
    """Waits until the order's host has a simulator."""
    token = read_simulator_token() if order.simulator_token is None else order.simulator_token
    handle = Handle(order.recipe.name, token)
    handle.patience = order.patience
    try:
        return handle, in_background(handle.describe, meanwhile)
    except BaseException:
        handle.close()
        raise


def pool_of_worlds(first: World, others: list[World], pulse: Pulse) -> Pool:
    worlds, described = LocalWorld(first, pulse, others), Description(first.spaces, agents=True)
    return HandlePool(worlds, described, 1 + len(others), exact=True, max_steps=first.max_episode_steps)


def _build_any(order: Order, pulse: Pulse, meanwhile: Callable[[], None]) -> Pool:
    factory: Callable[[], Env] | None = None
    if is_handle(order.recipe.name):
        handle, found = connect(order, meanwhile)
        if not order.recipe.wrappers:
            return HandlePool(
                handle, found, order.envs, exact=order.exact, max_steps=order.recipe.max_episode_steps
            )
        handles = itertools.chain([handle], iter(handle.another, None))

        factory = lambda: HandleEnv(next(handles))  # noqa: E731

    built: list[AnyEnv] = []
    try:
        return _build(order, pulse, built, factory)
    except BaseException:
        close_all(built, pulse)
        raise


def _build(order: Order, pulse: Pulse, built: list[AnyEnv], factory: Callable[[], Env] | None) -> Pool:
    def add() -> AnyEnv:
        pulse.enter(Call.START)
        try:
            built.append(maker.make(order.first_index + len(built)))
        finally:
            pulse.leave()
        return built[-1]

    pulse.enter(Call.START)
    maker, memory = EnvMaker(order.recipe, order.folders, factory), psutil.Process().memory_info
    started, memory_before = time.monotonic(), memory().rss
    first = add()
    if isinstance(first, VectorEnv):
        return VectorPool(first, pulse)
    if isinstance(first, World):
        while len(built) < (order.envs if order.exact and not order.scoring else 1):
            add()
        return pool_of_worlds(first, [world for world in built[1:] if isinstance(world, World)], pulse)
    spaces, envs = spaces_of(first), order.envs
    pulse.enter(Call.START)
    native = None if order.stepping == "independent" else maker.make_native_vector(envs, spaces)
    pulse.leave()
    if native:
        contract.close(built.pop(), pulse)
        built.append(native)
        return VectorPool(native, pulse)

    if not order.exact:
        building = time.monotonic() - started
        worthwhile = isinstance(first.unwrapped, HandleEnv) or int(
            _VECTOR_STEP_SECONDS / _time_step(first, order, pulse)
        )
        envs, started = max(1, min(envs, worthwhile)), time.monotonic() - building
    room = _MEMORY_SHARE * psutil.virtual_memory().available
    while len(built) < envs:
        with_another = (len(built) + 1) / len(built)
        too_slow = (time.monotonic() - started) * with_another > _BUILD_SECONDS
        too_large = (memory().rss - memory_before) * with_another > room
        if not order.exact and (too_slow or too_large):
            break
        try:
            another = add()
        except Exception as error:
            if order.exact:
                raise
            log.warning(
                "Going on with %d of this env, since another failed: %r. If there can be only one, use "
                "--shared.",
                len(built),
                error,
            )
            break
        if difference := spaces_of(another).difference(spaces):
            raise UsageError(f"Instances of {maker.name} differ from each other: {difference}.")
    return ListPool([env for env in built if isinstance(env, gym.Env)], pulse, order.stepping)


def _time_step(env: Env, order: Order, pulse: Pulse) -> float:
    """What a step costs the other envs: the median of a few, or of the first two if they are slow."""
    clock = time.perf_counter if order.stepping == "together" else time.process_time
    pool, rng = ListPool([env], pulse, "together"), np.random.default_rng(order.seed)
    pool.heed(order.shaping)
    pool.begin(order.seed % 2**31)
    seconds: list[float] = []
    deadline = time.monotonic() + 0.1
    while len(seconds) < 2 or (len(seconds) < _PROBE_STEPS and time.monotonic() < deadline):
        envs = pool.ready()
        actions, started = (
            at_random(pool.spaces.action, 1, pool.banned(envs, pool.observations), rng),
            clock(),
        )
        pool.step(envs, actions)
        seconds.append(clock() - started)
    return max(sorted(seconds)[(len(seconds) - 1) // 2], 1e-9)
