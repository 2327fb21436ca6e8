"""Builds a worker's envs: one at first, and more once the policy has tried and timed that one."""

import contextlib
import itertools
import logging
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import psutil
from gymnasium.vector import VectorEnv

from greenroom_actor.pools.handle_pool import HandlePool
from greenroom_actor.pools.instance import Instance, NeedsMainThread, close_all
from greenroom_actor.pools.list_pool import ListPool
from greenroom_actor.pools.local_world import LocalWorld
from greenroom_actor.pools.pool import Pool
from greenroom_actor.pools.threads import MainThread, in_background
from greenroom_actor.pools.vector_pool import VectorPool
from greenroom_actor.sizing.sharing_trial import SharingTrial, Timing, about_file
from greenroom_core.base import limits
from greenroom_core.base.address import is_handle, read_simulator_token
from greenroom_core.base.errors import GreenroomError, UsageError
from greenroom_core.envs import global_generators
from greenroom_core.envs.adapters.pettingzoo_env import World
from greenroom_core.envs.handle import Handle
from greenroom_core.envs.handle_env import HandleEnv
from greenroom_core.envs.maker import Env, EnvMaker, spaces_of
from greenroom_core.network.policy import ActingPolicy
from greenroom_core.protocol.messages import EnvRecipe, Shaping, SourceFile
from greenroom_core.protocol.sim_messages import Description
from greenroom_core.supervision import child
from greenroom_core.supervision.activity import Activity, Call
from greenroom_core.user_code import env_code, env_warnings

# Past this a further env adds nothing: inference, which more envs share, is already a trifle.
_VECTOR_STEP_SECONDS = 0.02
_BUILD_SECONDS = 5.0
_MEMORY_SHARE = 0.1
# Beside a second instance, a call has hung if it takes this long, and this many times what it took alone.
_TRIAL_SECONDS, _TRIAL_FACTOR = 5.0, 10

T = TypeVar("T")

log = logging.getLogger("greenroom")


@dataclass(frozen=True)
class EnvRequest:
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
    one_per_process: bool | None = None
    alone: bool = False  # This process has one instance, whatever `envs` says.
    worker_index: int = 0


def connect(request: EnvRequest, meanwhile: Callable[[], None]) -> tuple[Handle, Description]:
    """Waits until the request's host has a simulator."""
    token = read_simulator_token() if request.simulator_token is None else request.simulator_token
    handle = Handle(request.recipe.name, token)
    handle.patience = request.patience
    try:
        return handle, in_background(handle.describe, meanwhile)
    except BaseException:
        handle.close()
        raise


def pool_of_worlds(first: World | Instance, others: list[Instance], activity: Activity) -> Pool:
    world = Instance.of(first, activity).env
    worlds, described = LocalWorld(first, activity, others), Description(world.spaces, agents=True)
    return HandlePool(worlds, described, 1 + len(others), exact=True, max_steps=world.max_episode_steps)


@contextlib.contextmanager
def on_trial(activity: Activity, timing: Timing, build_seconds: float) -> Iterator[None]:
    """Instances that disturb each other may well hang, which must not take the usual time to show."""
    alone = (build_seconds, timing.reset, timing.slowest_step)
    with activity.lower_limits(*(_TRIAL_SECONDS + _TRIAL_FACTOR * seconds for seconds in alone)):
        yield


def _check_threads(envs: int) -> None:
    if envs > limits.THREADED_ENVS:
        raise UsageError(
            f"Envs that wait get a thread each, and an actor has at most {limits.THREADED_ENVS:,}, not "
            f"{envs:,}. Lower envs_per_actor, and start more actors."
        )


class WorkerEnvs:
    """`meanwhile` is called, and may raise, while a handle's simulator is awaited.

    If the env needs a process for each instance, this sets `activity.processes`, and the process must end.
    """

    pool: Pool

    def __init__(
        self,
        request: EnvRequest,
        activity: Activity,
        meanwhile: Callable[[], None] = lambda: time.sleep(0.02),
    ) -> None:
        self._request, self._activity, self.exact = request, activity, request.exact
        self.growing = False  # `grow` may build more.
        self.vector = False  # Of the user's own making, so it decides its size.
        self._code: tuple[SourceFile, ...] = ()
        self.file = ""
        self._instances: list[Instance] = []
        self._main: MainThread | None = None
        try:
            self._use(self._first_pool(meanwhile))
        except BaseException:
            close_all(self._instances, activity)
            raise

    @property
    def code(self) -> tuple[SourceFile, ...]:
        return (*self._code, *self.pool.code)

    def drive(self, work: Callable[[], T]) -> T:
        """For work that steps the pool. If its envs have a thread each, the first one's is the caller's."""
        return self._main.lend(work) if self._main else work()

    def close(self) -> None:
        self.pool.close()
        close_all(self._instances, self._activity)

    def _use(self, pool: Pool) -> None:
        self.pool = pool
        pool.configure(self._request.shaping)

    def _first_pool(self, meanwhile: Callable[[], None]) -> Pool:
        request, activity = self._request, self._activity
        factory: Callable[[], Env] | None = None
        if is_handle(request.recipe.name):
            handle, found = connect(request, meanwhile)
            if not request.recipe.wrappers:
                limit = request.recipe.max_episode_steps
                return HandlePool(handle, found, request.envs, exact=request.exact, max_steps=limit)
            handles = itertools.chain([handle], iter(handle.another, None))
            factory = lambda: HandleEnv(next(handles))  # noqa: E731
        global_generators.seed(request.seed)
        activity.enter(Call.START)
        self._maker = EnvMaker(
            request.recipe, request.folders, factory, worker=(request.worker_index, request.first_index)
        )
        self._build_seconds, self._memory_before = 0.0, psutil.Process().memory_info().rss
        one = request.alone or request.one_per_process
        first = self._add(threaded=bool(factory))
        self._code = env_code.fingerprints(request.recipe.name, request.folders)
        self.file = env_code.file_of(request.recipe.name, request.folders)
        if isinstance(first.env, VectorEnv):
            self.vector = True
            return VectorPool(self._instances.pop().env, activity)
        if isinstance(first.env, World):
            self.growing = request.exact and request.envs > 1 and not (request.scoring or request.alone)
            return self._pool_of([first])
        if isinstance(first.env.unwrapped, HandleEnv):
            _check_threads(request.envs)
            while len(self._instances) < (request.envs if request.exact else 1):
                self._add(threaded=True)
            return ListPool(self._instances, activity)
        activity.enter(Call.START)
        native = (
            None
            if request.stepping == "independent" or one
            else self._maker.make_native_vector(request.envs, spaces_of(first.env))
        )
        activity.leave()
        if native:
            close_all([self._instances.pop()], activity)
            return VectorPool(native, activity)
        self.growing = request.envs > 1 and not request.alone and not (one and request.scoring)
        return self._pool_of([first])

    def _add(self, *, threaded: bool) -> Instance:
        number, request = len(self._instances), self._request

        def build() -> Any:
            # The env's module may have seeded them itself. No score may depend on how many are built.
            global_generators.seed(request.seed + (0 if request.scoring else number))
            return self._maker.make(request.first_index + number)

        started = time.monotonic()
        self._instances.append(Instance(build, self._activity, threaded=threaded))
        self._build_seconds += time.monotonic() - started
        return self._instances[-1]

    def _pool_of(self, instances: list[Instance], stepping: str = "together") -> Pool:
        if isinstance(instances[0].env, World):
            return pool_of_worlds(instances[0], instances[1:], self._activity)
        return ListPool(instances, self._activity, stepping)

    def grow(
        self,
        policy: ActingPolicy,
        seed: int,
        options: Any = None,
        *,
        sampled: bool = True,
        most: int = limits.ENVS,
    ) -> None:
        """Only the policy's actions reach the env. The episodes in progress are lost."""
        request, first, self.growing = self._request, self._instances[0], False
        if request.exact and request.one_per_process is False and request.stepping != "auto":
            self._add_the_rest(
                request.envs, threaded=request.stepping == "independent" or bool(self.pool.worlds)
            )
            return
        trial = SharingTrial(policy, seed, options, sampled=sampled)
        timing = trial.time_alone(self._alone(first))
        cost = timing.step if request.stepping == "together" else timing.computing
        wanted = (
            request.envs
            if request.exact
            else min(request.envs, most, int(_VECTOR_STEP_SECONDS / max(cost, 1e-9)))
        )
        # Its episodes would depend on each other's draws, so no two scores would play the same ones.
        if wanted < 2 or (request.scoring and not request.exact and global_generators.drawn_from()):
            return
        processes = self._processes(timing)
        if request.one_per_process:
            self._activity.processes = processes * (processes > 1)
            return
        world = isinstance(first.env, World)
        threaded = world or request.stepping == "independent" or (request.stepping == "auto" and timing.waits)
        _check_threads(wanted * threaded)
        if not self._may_add():
            return
        with self._failure_means_processes(processes):
            self._try_second(trial, timing, threaded=threaded)
        self._add_the_rest(wanted if len(self._instances) > 1 else 1, threaded=threaded)

    def _add_the_rest(self, wanted: int, *, threaded: bool) -> None:
        _check_threads(wanted * threaded)
        while len(self._instances) < wanted and self._may_add() and self._another(threaded=threaded):
            child.leave_if_told()
        for each in self._instances[1:]:
            if difference := spaces_of(each.env).difference(self.pool.spaces):
                raise UsageError(f"Instances of {self._maker.name} differ from each other: {difference}.")
        if threaded and len(self._instances) > 1:
            self._main = self._instances[0].thread = MainThread()
        infos = self.pool.infos
        self._use(self._pool_of(self._instances, "auto" if self._request.stepping == "auto" else "together"))
        self.pool.infos = infos

    def _try_second(self, trial: SharingTrial, timing: Timing, *, threaded: bool) -> None:
        if self._request.one_per_process is False:
            self._another(threaded=threaded)
            return
        with on_trial(self._activity, timing, self._build_seconds):
            if not self._another(threaded=threaded):
                return
            try:
                disturbed, file = self._compare(trial, threaded=threaded)
            except UsageError:
                raise
            except Exception:  # Once may be chance.
                trial.take_another_seed()
                disturbed, file = self._compare(trial, threaded=threaded)
        if file and disturbed:
            raise UsageError(about_file(file))
        if file:
            env_warnings.warn("shared file", about_file(file))
        if disturbed:
            raise GreenroomError("The same episode went another way while a second instance was stepping.")

    def _compare(self, trial: SharingTrial, *, threaded: bool) -> tuple[bool, Path | None]:
        """Whether the two instances disturb each other, and a file that they share."""
        first, second = map(self._alone, self._instances)
        if second.spaces.difference(first.spaces):
            return False, None
        file, disturbed = trial.shared_file(second), True
        with contextlib.suppress(*[Exception] * bool(file)):  # As when one finds it half written.
            disturbed = trial.disturbed(first, second, at_once=threaded)
        if not (disturbed or self._request.scoring) and trial.copies(first):
            env_warnings.warn(
                "copies",
                "The env ignores the seed that reset() is given, and all its instances draw the same "
                "random numbers. For more variety, seed its generator in reset().",
            )
        return disturbed, file

    @contextlib.contextmanager
    def _failure_means_processes(self, processes: int) -> Iterator[None]:
        """Whatever fails, hangs or crashes meanwhile is put down to the second instance, or to the thread."""
        trying = self._request.one_per_process is None
        self._activity.processes = processes * trying
        try:
            yield
        except NeedsMainThread:
            self._activity.processes = processes
            raise
        except (KeyboardInterrupt, UsageError):
            self._activity.processes = 0
            raise
        self._activity.processes = 0

    def _alone(self, instance: Instance) -> Pool:
        pool = self._pool_of([instance])
        pool.configure(self._request.shaping)
        return pool

    def _processes(self, timing: Timing) -> int:
        """Actors already take the cores, so more processes help only an env that waits."""
        request = self._request
        if request.scoring or not (request.exact or timing.waits):
            return 1
        fitting = _MEMORY_SHARE * psutil.virtual_memory().available / psutil.Process().memory_info().rss
        return request.envs if request.exact else max(1, min(request.envs, int(fitting)))

    def _may_add(self) -> bool:
        with_another = (len(self._instances) + 1) / len(self._instances)
        memory = psutil.Process().memory_info().rss - self._memory_before
        room = _MEMORY_SHARE * psutil.virtual_memory().available
        return self._request.exact or (
            self._build_seconds * with_another <= _BUILD_SECONDS and memory * with_another <= room
        )

    def _another(self, *, threaded: bool) -> bool:
        try:
            self._add(threaded=threaded)
        except Exception as error:
            if threaded and len(self._instances) == 1 and self._builds_here():
                raise NeedsMainThread(error) from None
            if self._request.exact:
                raise
            log.warning(
                "Going on with %d of this env, since another failed: %r. If there can be only one, use "
                "--shared.",
                len(self._instances),
                error,
            )
            return False
        return True

    def _builds_here(self) -> bool:
        with contextlib.suppress(Exception):
            return bool(self._add(threaded=False))
        return False
