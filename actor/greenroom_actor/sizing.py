"""Builds a worker's envs. Unless told how many, it builds one, times it, and only then decides on more."""

import time

import psutil
from gymnasium.vector import VectorEnv

from greenroom_actor import contract
from greenroom_actor.pools import ListPool, Pool, VectorPool, close_all
from greenroom_core.envs import AnyEnv, Env, EnvMaker, spaces_of
from greenroom_core.errors import UsageError
from greenroom_core.supervision.pulse import Call, Pulse

# Past this a further env adds nothing: inference, which more envs share, is already a trifle.
_VECTOR_STEP_SECONDS = 0.02
_BUILD_SECONDS = 5.0
_MEMORY_SHARE = 0.1
_PROBE_STEPS = 8


def build_pool(maker: EnvMaker, envs: int, *, exact: bool, first_index: int, pulse: Pulse) -> Pool:
    built: list[AnyEnv] = []
    try:
        return _build(maker, envs, exact, first_index, pulse, built)
    except BaseException:
        close_all(built, pulse)
        raise


def _build(
    maker: EnvMaker, envs: int, exact: bool, first_index: int, pulse: Pulse, built: list[AnyEnv]
) -> Pool:
    def add() -> AnyEnv:
        pulse.enter(Call.START)
        built.append(maker.make(first_index + len(built)))
        pulse.leave()
        return built[-1]

    memory = psutil.Process().memory_info
    started, memory_before = time.monotonic(), memory().rss
    first = add()
    if isinstance(first, VectorEnv):
        return VectorPool(first, pulse)
    spaces = spaces_of(first)
    pulse.enter(Call.START)
    native = maker.make_native_vector(envs, spaces)
    pulse.leave()
    if native:
        contract.close(built.pop(), pulse)
        built.append(native)
        return VectorPool(native, pulse)

    if not exact:
        envs = max(1, min(envs, int(_VECTOR_STEP_SECONDS / _time_step(first, pulse))))
    room = _MEMORY_SHARE * psutil.virtual_memory().available
    while len(built) < envs:
        with_another = (len(built) + 1) / len(built)
        too_slow = (time.monotonic() - started) * with_another > _BUILD_SECONDS
        too_large = (memory().rss - memory_before) * with_another > room
        if not exact and (too_slow or too_large):
            break
        if difference := spaces_of(add()).difference(spaces):
            raise UsageError(f"Instances of {maker.name} differ from each other: {difference}.")
    return ListPool([env for env in built if not isinstance(env, VectorEnv)], pulse)


def _time_step(env: Env, pulse: Pulse) -> float:
    """The median of a few steps; of the first two, if they are slow."""
    pool = ListPool([env], pulse)
    pool.begin(0)
    env.action_space.seed(0)
    seconds: list[float] = []
    while len(seconds) < 2 or (len(seconds) < _PROBE_STEPS and sum(seconds[1:]) < 0.1):
        action = env.action_space.sample()
        started = time.perf_counter()
        _, _, terminated, truncated, _ = contract.step(env, action, pulse)
        seconds.append(time.perf_counter() - started)
        if terminated or truncated:
            pool.begin(0)
    return max(sorted(seconds)[(len(seconds) - 1) // 2], 1e-9)
