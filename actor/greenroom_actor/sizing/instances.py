"""The instances that a worker has built. Unless their number is exact, time and memory limit it."""

import contextlib
import logging
import time

import psutil

from greenroom_actor.pools.instance import Instance, NeedsMainThread, close_all
from greenroom_actor.sizing.env_request import EnvRequest
from greenroom_core.base import limits
from greenroom_core.base.errors import UsageError
from greenroom_core.envs import global_generators
from greenroom_core.envs.forms import AnyEnv
from greenroom_core.envs.maker import EnvMaker
from greenroom_core.supervision.activity import Activity

_BUILD_SECONDS = 5.0
_MEMORY_SHARE = 0.1

log = logging.getLogger("greenroom")


class Instances:
    def __init__(self, request: EnvRequest, activity: Activity) -> None:
        self.built: list[Instance] = []
        self.build_seconds = 0.0
        self._request, self._activity = request, activity

    def add_first(self, maker: EnvMaker, *, threaded: bool) -> Instance:
        """The maker has imported the env, so the memory that is taken from now on is the instances' own."""
        self._maker, self._memory_before = maker, _memory()
        return self.add(threaded=threaded)

    def add(self, *, threaded: bool) -> Instance:
        number, request = len(self.built), self._request

        def build() -> AnyEnv:
            # The env's module may have seeded them itself. No score may depend on how many are built.
            global_generators.seed(request.seed + (0 if request.scoring else number))
            return self._maker.make(request.first_index + number)

        started = time.monotonic()
        self.built.append(Instance(build, self._activity, threaded=threaded))
        self.build_seconds += time.monotonic() - started
        return self.built[-1]

    def has_room(self) -> bool:
        with_another = (len(self.built) + 1) / len(self.built)
        return self._request.exact or (
            self.build_seconds * with_another <= _BUILD_SECONDS
            and (_memory() - self._memory_before) * with_another <= _spare_memory()
        )

    def try_to_add(self, *, threaded: bool) -> bool:
        """False if it fails, and the worker can go on with those that it has."""
        try:
            self.add(threaded=threaded)
        except Exception as error:
            if threaded and len(self.built) == 1 and self._builds_on_this_thread():
                raise NeedsMainThread(error) from None
            if self._request.exact:
                raise
            log.warning(
                "Going on with %d of this env, since another failed: %r. If there can be only one, use "
                "--shared.",
                len(self.built),
                error,
            )
            return False
        return True

    def close(self) -> None:
        close_all(self.built, self._activity)
        self.built = []

    def _builds_on_this_thread(self) -> bool:
        with contextlib.suppress(Exception):
            return bool(self.add(threaded=False))
        return False


def check_threads(envs: int) -> None:
    if envs > limits.THREADED_ENVS:
        raise UsageError(
            f"Envs that wait get a thread each, and an actor has at most {limits.THREADED_ENVS:,}, not "
            f"{envs:,}. Lower envs_per_actor, and start more actors."
        )


def processes_that_fit() -> int:
    """Of this one's size."""
    return int(_spare_memory() / _memory())


def _memory() -> int:
    return psutil.Process().memory_info().rss


def _spare_memory() -> float:
    return _MEMORY_SHARE * psutil.virtual_memory().available
