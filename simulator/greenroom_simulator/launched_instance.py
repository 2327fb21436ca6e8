"""The process of one instance that the host starts: it runs the user's program, the user's env, or both."""

import contextlib
import logging
import os
import subprocess
import threading
import time
from collections.abc import Iterator
from typing import Any

from gymnasium.vector import VectorEnv

from greenroom_core.base.errors import GreenroomError, UsageError
from greenroom_core.base.installed import blaming_missing_torch
from greenroom_core.base.machine import wake_promptly
from greenroom_core.envs import contract, global_generators
from greenroom_core.envs.batched_env import BatchedEnv
from greenroom_core.envs.forms import AgentStep, Env, World, spaces_of
from greenroom_core.envs.maker import EnvMaker
from greenroom_core.protocol.messages import EnvRecipe, checksums
from greenroom_core.spaces import packing
from greenroom_core.spaces.gym_spaces import to_gym
from greenroom_core.spaces.kinds import Box
from greenroom_core.supervision import child
from greenroom_core.supervision.activity import Activity, Call
from greenroom_core.supervision.child_watch import describe_exit
from greenroom_core.user_code import env_code, env_warnings
from greenroom_simulator import bridge
from greenroom_simulator.served_batch import ServedBatch

_EXIT_SECONDS = 10.0

log = logging.getLogger("greenroom")


_serious: dict[str, str] = {}  # The env's warnings that its users must hear too, by topic.


def _warn(topic: str, text: str) -> None:
    log.warning("%s", text)
    if topic.startswith(env_warnings.SERIOUS):
        _serious[topic] = text


def _warnings() -> dict[str, Any]:
    return {env_warnings.IN_INFO: dict(_serious)} if _serious else {}


class _Watched:
    """The env as the bridge sees it: every call is timed from outside, and held to Gymnasium's contract."""

    def __init__(self, env: Env, activity: Activity) -> None:
        self._env, self._activity, self._space = env, activity, spaces_of(env).observation
        self.observation_space, self.action_space = env.observation_space, env.action_space
        self.render_mode, self.metadata = env.render_mode, env.metadata
        self._mask_method = contract.mask_method(env)

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, Any]:
        seen, info = contract.reset(self._env, seed, options, self._activity)
        return self._checked(seen), contract.with_mask(info, self._mask_method) | _warnings()

    def step(self, action: Any) -> tuple[Any, ...]:
        seen, reward, *flags, info = contract.step(self._env, action, self._activity)
        self._activity.add_steps(1)
        if any(flags):
            self._activity.finish_something()
        return (
            self._checked(seen),
            contract.reward(reward),
            *flags,
            contract.with_mask(info, self._mask_method),
        )

    def _checked(self, seen: Any) -> Any:
        stored = contract.observation(seen, self._space)
        return stored if isinstance(self._space, Box) else packing.unpack(self._space, stored)

    def render(self) -> Any:
        self._activity.enter(Call.STEP)
        picture: Any = self._env.render()
        self._activity.leave()
        return picture


class _WatchedWorld:
    """A world of agents, likewise. It gives the bridge whole lines."""

    many_agents = True

    def __init__(self, world: World, activity: Activity) -> None:
        self._world, self._activity = world, activity
        self.observation_space, self.action_space = map(
            to_gym, (world.spaces.observation, world.spaces.action)
        )

    def reset(self, seed: int | None, options: dict[str, Any] | None) -> dict[str, Any]:
        line = self._line(self._world.reset(seed, options, self._activity))
        return line | {"info": _warnings()} if _serious else line

    def step(self, actions: dict[str, Any]) -> dict[str, Any]:
        self._activity.add_steps(1)
        report = self._world.step(actions, self._activity)
        if self._world.over or any(each.terminated or each.truncated for each in report.values()):
            self._activity.finish_something()
        return self._line(report)

    def _line(self, report: dict[str, AgentStep]) -> dict[str, Any]:
        space, agents = self._world.spaces.observation, {}
        for agent, each in report.items():
            agents[agent] = entry = each._asdict()
            entry["obs"] = packing.unpack(space, entry.pop("observation"))
        return {"agents": agents, "truncated": self._world.over}


def work(job: dict[str, Any], activity: Activity) -> int:
    activity.set_limits(**job["timeouts"])
    with _program(job, activity) if job["launch"] else contextlib.nullcontext():
        if job["recipe"] is None:
            while not child.leaving():
                time.sleep(0.05)
            return child.START_AFRESH
        env_warnings.redirect(_warn)
        env = _build(job, activity)
        watched: Any
        if isinstance(env, BatchedEnv):
            watched = ServedBatch(env, activity)
        else:
            watched = _WatchedWorld(env, activity) if isinstance(env, World) else _Watched(env, activity)
        watched.source_checksums = checksums(env_code.fingerprints(job["recipe"]["name"], job["env_folders"]))
        threading.Thread(target=_send_heartbeats, args=(activity,), name="heartbeat", daemon=True).start()
        wake_promptly()
        try:
            bridge.serve(watched, job["attach"], job["token"])
        except bridge.Refused as refusal:
            raise GreenroomError(f"The host dropped the env: {refusal}") from None
        finally:
            contract.close(env, activity)
    return child.START_AFRESH


def _send_heartbeats(activity: Activity) -> None:
    """From a thread, since the env's own waits for the host between calls."""
    while True:
        activity.heartbeat()
        time.sleep(1)


def _build(job: dict[str, Any], activity: Activity) -> Env | World | BatchedEnv:
    activity.enter(Call.START)
    index, said = job["index"], False
    global_generators.seed(job["seed"] + index)
    maker = EnvMaker(
        EnvRecipe.from_json(job["recipe"]), job["env_folders"], worker=index + 1, first_index=index
    )
    global_generators.seed(job["seed"] + index)  # The env's module may have seeded them itself.
    while True:
        try:
            with blaming_missing_torch(maker.name):
                env = maker.make(index)
            break
        except Exception as error:
            if isinstance(error, UsageError) or not job["launch"] or child.leaving():
                raise
            if not said:  # A vendor's client fails until the program that it talks to is up.
                log.warning(
                    "The env failed, and is tried again while the program starts:\n%s",
                    child.users_traceback(error),
                )
                said = True
            time.sleep(0.5)
    activity.leave()
    if isinstance(env, BatchedEnv):
        return env
    if isinstance(env, VectorEnv):
        raise UsageError(
            f"{maker.name} is a vector env. Host a single env, with --instances for more of them."
        )
    return env


@contextlib.contextmanager
def _program(job: dict[str, Any], activity: Activity) -> Iterator[None]:
    """Runs the command. If it exits, so does this process, and the supervisor starts both again."""
    told = {
        "GREENROOM_ATTACH": job["attach"],
        "GREENROOM_SIM_TOKEN": job["token"],
        "GREENROOM_INDEX": str(job["index"]),
    }
    try:
        program = subprocess.Popen(job["launch"], env=job["environment"] | told)
    except OSError as error:
        raise UsageError(f"Cannot launch {job['launch']}: {error.strerror}.") from None
    ending = threading.Event()

    def watch() -> None:
        status = program.wait()
        if not (ending.wait(0.2) or child.leaving()):  # A program that is told to close may be the quicker.
            activity.error_text = f"The program {describe_exit(status)}"
            os._exit(child.FAILED)

    threading.Thread(target=watch, name="program", daemon=True).start()
    try:
        yield
    finally:
        ending.set()
        activity.enter(Call.CLOSE)
        with contextlib.suppress(subprocess.TimeoutExpired):
            program.wait(0 if job["recipe"] else 1)  # One that attached has been sent {"close": true}.
        program.terminate()
        with contextlib.suppress(subprocess.TimeoutExpired):
            program.wait(_EXIT_SECONDS)


if __name__ == "__main__":
    child.run(work)
