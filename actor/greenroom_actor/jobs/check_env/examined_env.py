"""One instance of any kind of env, in the pool that an actor would put it in."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from gymnasium.vector import VectorEnv

from greenroom_actor.jobs.check_env.call_recorder import CallRecorder
from greenroom_actor.jobs.check_env.findings import Kind
from greenroom_actor.jobs.score import wait
from greenroom_actor.pools.handle_pool import HandlePool
from greenroom_actor.pools.instance import Instance
from greenroom_actor.pools.list_pool import ListPool
from greenroom_actor.pools.local_world import LocalWorld
from greenroom_actor.pools.pool import Pool
from greenroom_actor.pools.threads import in_background
from greenroom_actor.pools.vector_pool import VectorPool
from greenroom_core.base.arrays import Array
from greenroom_core.base.errors import GreenroomError
from greenroom_core.envs import contract
from greenroom_core.envs.adapters.pettingzoo_env import World
from greenroom_core.envs.handle import Handle
from greenroom_core.envs.handle_env import HandleEnv
from greenroom_core.envs.maker import AnyEnv
from greenroom_core.protocol.sim_messages import Description, Reset
from greenroom_core.supervision.activity import Activity

T = TypeVar("T")
LEASE_SECONDS = 30.0  # A run waits for ever, but somebody is watching this.


@dataclass(frozen=True)
class ExaminedEnv:
    kind: Kind
    env: Any  # None for a bare handle.
    pool: Pool
    recorder: CallRecorder
    start: Callable[[int], Array]  # Resets with a seed, and gives the first observations.


def of_env(made: AnyEnv | Instance, activity: Activity) -> ExaminedEnv:
    recorder, instance = CallRecorder(), Instance.of(made, activity)
    env = instance.env
    if isinstance(env, World):
        recorder.attach(env.env)
        world = HandlePool(
            LocalWorld(instance, activity, []),
            Description(env.spaces, agents=True),
            1,
            exact=True,
            max_steps=env.max_episode_steps,
        )

        def start_world(seed: int) -> Array:
            return np.array([each.observation for each in env.reset(seed, None, activity).values()])

        return ExaminedEnv("world", env.env, world, recorder, start_world)
    recorder.attach(env)
    pool = (
        VectorPool(env, activity)
        if isinstance(env, VectorEnv)
        else ListPool([instance], activity, "together")
    )
    rows = (pool.size,) if isinstance(env, VectorEnv) else ()

    def start(seed: int) -> Array:
        seen, _ = contract.reset(env, seed, None, activity)
        return contract.observation(seen, pool.spaces.observation, rows).copy()

    if isinstance(inner := env.unwrapped, HandleEnv):
        name = inner.handle.name
        return ExaminedEnv("handle", env, pool, recorder, lambda seed: leased(name, lambda: start(seed)))
    return ExaminedEnv("vector" if rows else "single", env, pool, recorder, start)


def of_handle(handle: Handle, max_steps: int | None) -> ExaminedEnv:
    recorder = CallRecorder()
    recorder.attach_to_handle(handle)
    pool = HandlePool(handle, handle.describe(), 1, exact=True, max_steps=max_steps)

    def start(seed: int) -> Array:
        return leased(handle.name, lambda: handle.reset(Reset(seed, False)).observations)

    return ExaminedEnv("handle", None, pool, recorder, start)


def leased(name: str, call: Callable[[], T], seconds: float = LEASE_SECONDS) -> T:
    deadline = time.monotonic() + seconds

    def meanwhile() -> None:
        wait()
        if time.monotonic() > deadline:
            raise GreenroomError(
                f"{name} offered no simulator in {math.ceil(seconds)} s: none is attached, or each is "
                f"starting, resetting or leased. See `greenroom status {name}`."
            )

    return in_background(call, meanwhile)
