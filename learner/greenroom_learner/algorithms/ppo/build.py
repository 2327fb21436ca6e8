"""Puts PPO on the engine that suits the network and the device."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from greenroom_core.base.text import count
from greenroom_core.base.timers import Timers
from greenroom_core.network.architecture import Architecture
from greenroom_core.settings.schema import Settings
from greenroom_learner.algorithms.ppo.engine import Engine
from greenroom_learner.algorithms.ppo.on_numpy.engine import NumpyEngine
from greenroom_learner.algorithms.ppo.update import Ppo
from greenroom_learner.devices import device
from greenroom_learner.devices.ranks import Ranks
from greenroom_learner.devices.torch_import import load_torch

_WORK_FOR_A_THREAD = 2e7  # In a minibatch's multiply-adds. With less, waking it costs what it saves.
_WORK_FOR_A_GPU = 1e7  # With less, the C code has made the step before a GPU has started its kernels.
_WORK_PER_PIXEL = 300


@dataclass(frozen=True)
class Cores:
    total: int
    taken: Callable[[], int] = lambda: 0  # By this machine's actors, just now.


def needs_torch(settings: Settings) -> bool:
    """As far as can be told before the env's spaces are known."""
    model = settings.model
    return bool(
        model.module or model.memory != "none" or settings.atari_frames or settings.precision == "bfloat16"
    )


def worth_a_gpu(settings: Settings, architecture: Architecture) -> bool:
    if not architecture.plain or needs_torch(settings):
        return True
    widths = [architecture.inputs.size, *architecture.hidden]
    weights = 2 * sum(before * after for before, after in itertools.pairwise(widths))
    return settings.ppo.minibatch_steps * weights >= _WORK_FOR_A_GPU


def build(
    settings: Settings,
    architecture: Architecture,
    folders: Sequence[str],
    on: device.Choice,
    cores: Cores,
    timers: Timers,
    ranks: Ranks | None = None,
) -> tuple[Ppo, str]:
    """Also says where it trains."""
    seed, rows = settings.seed or 0, settings.ppo.minibatch_steps
    # Threads and some of cuDNN's kernels change the order of sums, and a synchronous run must repeat exactly.
    taken = cores.taken if settings.ppo.max_lag else lambda: 0
    engine: Engine
    if architecture.plain and on.name == "cpu" and settings.precision != "bfloat16" and not ranks:
        engine = in_numpy = NumpyEngine(architecture, seed, cores.total, taken)
        threads, library = in_numpy.threads(rows), in_numpy.library
    else:
        torch = load_torch()
        from greenroom_learner.algorithms.ppo.on_torch.engine import ComputeOptions, TorchEngine
        from greenroom_learner.networks.on_torch.graphs import record_on_cuda

        means = ComputeOptions(
            torch.device(on.name),
            lambda: max(1, min(threads, cores.total - taken())),
            settings.precision,
            record_on_cuda if on.name.startswith("cuda") and settings.cuda_graphs else None,
            ranks,
        )
        torch.set_num_threads(1)
        torch.backends.cudnn.deterministic = not settings.ppo.max_lag
        engine, library = TorchEngine(architecture, seed, timers, means, folders), "torch"
        pixels = sum(each.height * each.width * each.channels for each in architecture.inputs.images)
        work = rows * (engine.layout.size + _WORK_PER_PIXEL * pixels)
        threads = min(cores.total, 1 + int(work / _WORK_FOR_A_THREAD)) if on.name == "cpu" else 1
    where = (
        f"the CPU with {'up to ' * (threads > 1)}{count(threads, 'thread')}" if on.name == "cpu" else on.name
    )
    where += f" ({on.remark})" * bool(on.remark) + f", in {library}"
    where += f", as one of {ranks.size} ranks" if ranks else ""
    return Ppo(settings.ppo, architecture, engine, seed, timers, settings.model.sequence_steps), where
