"""Under `torchrun`, every rank makes each update, on its own part of each minibatch."""

import contextlib
import signal
import tomllib
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from greenroom_core.base.machine import keep_freed_memory, usable_cores
from greenroom_core.base.timers import Timers
from greenroom_core.network.architecture import Architecture
from greenroom_core.settings import load
from greenroom_core.settings.ppo import PpoSettings
from greenroom_core.settings.schema import Settings
from greenroom_learner.algorithms.algorithm import Algorithm, OnProgress, Tensors
from greenroom_learner.algorithms.ppo.build import Cores, build
from greenroom_learner.devices import device
from greenroom_learner.devices.ranks import Ranks
from greenroom_learner.experience.batch import Batch


@contextlib.contextmanager
def leading(ranks: Ranks) -> Iterator[None]:
    try:
        yield
    finally:
        with contextlib.suppress(RuntimeError):  # A follower has died, and the run has said so.
            ranks.tell({"call": "stop"})


def invite(
    ranks: Ranks, settings: Settings, architecture: Architecture, folders: Sequence[str], on: str
) -> None:
    """Has the followers build what the leader is about to."""
    settings = settings.model_copy(update={"device": on.partition(":")[0]})
    ranks.tell(
        {
            "call": "build",
            "settings": settings.to_toml(),
            "network": architecture.to_json(),
            "folders": folders,
        }
    )


class Leader:
    """An algorithm whose every change is made on the other ranks too."""

    def __init__(self, algorithm: Algorithm, ranks: Ranks) -> None:
        self._algorithm, self._ranks = algorithm, ranks

    @property
    def skipped(self) -> float:
        return self._algorithm.skipped

    @property
    def steps_without_signal(self) -> int:
        return self._algorithm.steps_without_signal

    def policy(self) -> Tensors:
        return self._algorithm.policy()

    def state(self) -> Tensors:
        return self._algorithm.state()

    def retune(self, settings: PpoSettings) -> None:
        self._ranks.tell({"call": "retune", "settings": settings.model_dump()})
        self._algorithm.retune(settings)

    def restore(self, state: Tensors) -> None:
        self._ranks.tell({"call": "restore"}, state)
        self._algorithm.restore(state)

    def start_from(self, state: Tensors) -> None:
        self._ranks.tell({"call": "start_from"}, state)
        self._algorithm.start_from(state)

    def update(self, batch: Batch, run_fraction: float, on_progress: OnProgress) -> dict[str, float]:
        """The large columns go from device to device, so only their shapes are sent here."""
        columns = {name: array for name, array in vars(batch).items() if array is not None}
        shapes = {
            name: columns[name].shape
            for name in ("observations", "final_observations", "states")
            if name in columns
        }
        columns |= {name: columns[name][:0] for name in shapes}
        self._ranks.tell({"call": "update", "run_fraction": run_fraction, "shapes": shapes}, columns)

        def progressed(done: float, learnt: float, *, epoch_end: bool) -> None:
            """Followers hear after each step whether to go on, since torchrun kills 30 s after a signal."""
            going_on = False
            try:
                on_progress(done, learnt, epoch_end=epoch_end)
                going_on = True
            finally:
                self._ranks.agree(going_on)

        return self._algorithm.update(batch, run_fraction, progressed)


class _Abandoned(Exception):
    pass


def follow(ranks: Ranks) -> None:
    """Returns when the leader's run has ended."""
    for number in (signal.SIGINT, signal.SIGTERM):  # The leader gets them too, and needs us until it stops.
        signal.signal(number, signal.SIG_IGN)
    keep_freed_memory()
    algorithm: Any = None

    def progressed(done: float, learnt: float, *, epoch_end: bool) -> None:
        if not ranks.agree():
            raise _Abandoned

    while True:
        tensors, order = ranks.hear()
        match order["call"]:
            case "stop":
                return
            case "build":
                settings = load.validate(tomllib.loads(order["settings"]))
                architecture, on = (
                    Architecture.from_json(order["network"]),
                    device.choose(settings.device, ranks),
                )
                cores = Cores(max(1, usable_cores() // ranks.local_size))
                algorithm = build(settings, architecture, order["folders"], on, cores, Timers(), ranks)[0]
            case "retune":
                algorithm.retune(PpoSettings(**order["settings"]))
            case "restore" | "start_from":
                getattr(algorithm, order["call"])(tensors)
            case "update":
                for name, shape in order["shapes"].items():
                    tensors[name] = np.zeros(shape, tensors[name].dtype)
                with contextlib.suppress(_Abandoned):
                    algorithm.update(Batch(**tensors), order["run_fraction"], progressed)
