"""How long one PPO update takes, in Greenroom and in SB3, with no env and no actor.

Both start from a batch on the host. They compute its values and advantages, and take the same gradient steps.
"""

import statistics
import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from greenroom_core.base.machine import keep_freed_memory, usable_cores
from greenroom_core.base.timers import Timers
from greenroom_core.settings.schema import Settings
from greenroom_core.spaces.gym_spaces import to_gym
from greenroom_core.spaces.kinds import Discrete, Spaces
from greenroom_learner.algorithms import table
from greenroom_learner.algorithms.algorithm import Resources
from greenroom_learner.devices import device
from peers.job import Work
from peers.set_ups import set_ups
from support.makers import box, image, random_batch, unheeded
from workloads import TABLE_SHAPE, work_of


class Workload(NamedTuple):
    work: Work
    spaces: Spaces
    memory: str = "none"


class WorkDone(NamedTuple):
    """By the library's own counts."""

    parameters: int
    gradient_steps: int


class Timing(NamedTuple):
    seconds: float
    work: WorkDone


_CARTPOLE, _DEFAULT = Spaces(box(4), Discrete(2)), Work("cartpole", 16, 2048, 256, 10, [64, 64], 0.99, 1e-3)
WORKLOADS = {
    "default": Workload(_DEFAULT, _CARTPOLE),
    "throughput": Workload(work_of("throughput"), _CARTPOLE),
    "table": Workload(work_of("table"), Spaces(box(TABLE_SHAPE[1]), Discrete(3))),
    "pong": Workload(work_of("pong"), Spaces(image(4, 84, 84), Discrete(6))),
    "lstm": Workload(_DEFAULT, _CARTPOLE, "lstm"),
}


def greenroom(workload: Workload, on: str, seconds: float, **way: object) -> Timing:
    """It also copies its whole state to the host, as after each update of a run."""
    keep_freed_memory()
    work, spaces, memory = workload
    names = ("batch_steps", "minibatch_steps", "epochs", "learning_rate")
    ppo = {name: getattr(work, name) for name in names}
    settings = Settings(env="none", ppo=ppo, model={"hidden": work.hidden, "memory": memory}, **way)
    design = settings.architecture(spaces)
    resources = Resources(device.choose(on).name, usable_cores(), Timers())
    updater = table.choose(settings).build(design, resources)
    batch = random_batch(design, work.batch_steps, np.random.default_rng(0))

    def update() -> None:
        updater.update(batch, 0, unheeded)
        updater.state()

    update()  # The first sets everything up.
    state = updater.state()
    parameters = sum(array.size for name, array in state.items() if name.startswith("adam.mean."))
    return Timing(_median(update, seconds), WorkDone(parameters, int(state["adam.steps"])))


def sb3(workload: Workload, on: str, seconds: float) -> Timing:
    """The fastest of its set-ups."""
    from peers.sb3_update import Updates

    work, spaces, _ = workload
    timings = []
    for set_up in set_ups(usable_cores())["sb3"]["throughput" if work.task == "cartpole" else work.task]:
        with Updates(work, set_up, to_gym(spaces.observation), to_gym(spaces.action), on) as updates:
            updates.update()
            done = WorkDone(updates.parameters, updates.gradient_steps)
            timings.append(Timing(_median(updates.update, seconds), done))
    return min(timings)


def _median(update: Callable[[], None], seconds: float) -> float:
    """Each update ends by reading from the device, so none is only queued."""
    times: list[float] = []
    while not times or sum(times) < seconds:
        started = time.perf_counter()
        update()
        times.append(time.perf_counter() - started)
    return statistics.median(times)
