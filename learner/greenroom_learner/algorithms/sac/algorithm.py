"""SAC as the rest of the learner sees it: its pace, its advice, and the engine that suits a network."""

import math

from greenroom_core.base.text import count
from greenroom_core.network.architecture import Architecture, why_not_squashed
from greenroom_core.network.description import describe
from greenroom_core.network.native import library
from greenroom_core.settings.sac import EARLY_STEPS, SacSettings
from greenroom_core.settings.schema import DEFAULT_ALGORITHM, Settings
from greenroom_learner.algorithms.algorithm import (
    Algorithm,
    Description,
    Figure,
    Remedies,
    ReplayPace,
    Resources,
)
from greenroom_learner.algorithms.sac import update
from greenroom_learner.algorithms.sac.engine import Engine
from greenroom_learner.algorithms.sac.on_numpy.engine import NumpyEngine
from greenroom_learner.devices.torch_import import load_torch
from greenroom_learner.experience.credit import BatchPlan

_WORK_PER_PIXEL = 300
# In the multiply-adds of the policy's pass over a minibatch.
_WORK_FOR_A_THREAD, _WORK_FOR_A_GPU = 2e7, 3e7
# It is recommended only for an env whose every step a CPU can give a gradient step. These estimate how many.
_WORK_PER_SECOND, _MOST_GRADIENT_RATE = 4e9, 1000


class SacAlgorithm(Algorithm):
    replays = True
    gradient_steps_tensor = "sac.gradient_steps"
    figures = (
        Figure("replay_ratio", "Replay ratio", "Gradient steps for each env step.", True),
        Figure("mean_value", "Mean value", "The discounted return that the critic expects of stored steps."),
        Figure("value_loss", "Value loss", "The critic's cross-entropy.", True),
        Figure("entropy", "Entropy", "The temperature steers it to a fixed level."),
        Figure("temperature", "Temperature", "The weight of the entropy against the critic's values.", True),
        Figure("replay_steps", "Stored steps", "The run's own, and those that it loaded.", True),
    )

    @property
    def usual_batches(self) -> BatchPlan:
        return update.plan(self.settings.sac)

    @property
    def remedies(self) -> Remedies:
        return Remedies(
            batch_setting="sac.turn_steps" * self.settings.sac.takes_turns,
            steadier="Lower sac.learning_rate",
            memory=update.MEMORY_REMEDY,
        )

    def replay_pace(self, env_steps: int) -> ReplayPace:
        sac = self.settings.sac
        least = sac.after(env_steps).min_replay_ratio
        setting = "sac.min_replay_ratio" if least == sac.min_replay_ratio else "sac.early_replay_ratio"
        return ReplayPace(least, sac.max_replay_ratio, setting, "sac.max_replay_ratio")

    def describe(self) -> Description:
        sac, first = self.settings.sac, self.settings.sac.after(0)
        if sac.takes_turns:
            ratio = _gradient_steps(sac.max_replay_ratio)
            actors = f"They take turns with the learner, up to {count(sac.turn_steps, 'step')} at a time."
        else:
            ratio = f"{first.min_replay_ratio:g} to {_gradient_steps(sac.max_replay_ratio)}"
            actors = f"They collect while the learner trains, and wait only if it falls below {_least(sac)}."
            if sac.for_env_speed(math.inf, self.settings.steps, continuous=True) != sac:
                actors += f" If the env proves fast, that limit falls after step {EARLY_STEPS:,}."
        training = (
            f"SAC takes {ratio} for each env step, which is its replay ratio. Each draws "
            f"{first.minibatch_steps:,} of the newest {count(sac.replay_steps, 'stored step')}."
        )
        return Description(
            None,
            training,
            networks="for the policy, beside SAC's critics",
            actors=actors,
            warmup=f"A warm-up of {count(sac.warmup_steps, 'step')} with random actions comes first."
            * bool(sac.warmup_steps),
        )

    def describe_fast_env(self, before: Settings) -> str:
        sac = self.settings.sac
        if sac.min_replay_ratio == before.sac.min_replay_ratio or self.settings.steps <= EARLY_STEPS:
            return ""
        return (
            f"After step {EARLY_STEPS:,}, actors wait only below {_gradient_steps(sac.min_replay_ratio)} for "
            f"each env step, and each draws {count(sac.minibatch_steps, 'step')}. That is quicker, and "
            "learns less from each step."
        )

    def describe_changes(self, before: Settings, steps_per_second: float) -> list[str]:
        turn = self.settings.sac.turn_steps
        return [f"A turn takes {count(turn, 'step')}."] * (turn != before.sac.turn_steps)

    def advantage(self, architecture: Architecture | None, steps_per_second: float) -> str:
        work = self._work(architecture) if architecture else 1
        if steps_per_second >= min(_MOST_GRADIENT_RATE, _WORK_PER_SECOND / max(1, work)):
            return ""
        return "it keeps every step and trains on it again while the env works, so it needs far fewer steps"

    def early_refusal(self, *, ranks: bool) -> str:
        if self.settings.model.memory != "none":
            return (
                "SAC does not train a memory. Show the last few observations instead, with "
                """--set 'wrappers=[{name="gymnasium.wrappers:FrameStackObservation", stack_size=4}]', """
                f"which is frame stacking. Or keep model.memory, and use --algorithm {DEFAULT_ALGORITHM}."
            )
        return "SAC's minibatches are too small to share among ranks. Run it without torchrun." * ranks

    def refusal(self, architecture: Architecture) -> str:
        return why_not_squashed(architecture)

    @property
    def torch_is_for(self) -> str:
        return super().torch_is_for or "Without Greenroom's C code, SAC" * (library.load() is None)

    def worth_a_gpu(self, architecture: Architecture) -> bool:
        large = self._work(architecture) >= _WORK_FOR_A_GPU
        return bool(super().torch_is_for) or not architecture.plain or large

    def _work(self, architecture: Architecture) -> int:
        return self.settings.sac.minibatch_steps * _work_per_row(architecture)

    def build(self, architecture: Architecture, resources: Resources) -> update.SacUpdater:
        assert resources.replay
        engine = self.engine(architecture, resources)
        return update.SacUpdater(
            self.settings,
            architecture,
            engine,
            resources.replay,
            resources.timers,
            _work_per_row(architecture),
            resources.folders,
        )

    def engine(self, architecture: Architecture, resources: Resources) -> Engine:
        settings, on = self.settings, resources.device
        if architecture.plain and on == "cpu" and not self.needs_torch:
            return NumpyEngine(architecture, settings.seed or 0)
        torch = load_torch()
        from greenroom_learner.algorithms.sac.on_torch.engine import TorchEngine

        repeats = settings.sac.takes_turns  # Threads, and some of cuDNN's kernels, change the order of sums.
        torch.backends.cudnn.deterministic = repeats
        threads = (
            min(resources.cores, 1 + int(self._work(architecture) / _WORK_FOR_A_THREAD)) if on == "cpu" else 1
        )
        engine = TorchEngine(
            architecture,
            settings.seed or 0,
            torch.device(on),
            resources.folders,
            lambda: threads if repeats else max(1, min(threads, resources.cores - resources.cores_taken())),
            bfloat16=settings.precision == "bfloat16",
        )
        engine.threads = threads
        return engine


def _gradient_steps(ratio: float) -> str:
    return f"{ratio:g} gradient step{'s' * (ratio != 1)}"


def _least(sac: SacSettings) -> str:
    """The ratio below which actors wait, over the whole run."""
    later, early = sac.min_replay_ratio, sac.after(0).min_replay_ratio
    text = f"{_gradient_steps(early)} for each env step"
    return text + f", or {later:g} after step {EARLY_STEPS:,}" * (later != early)


def _work_per_row(architecture: Architecture) -> int:
    pixels = sum(each.height * each.width * each.channels for each in architecture.inputs.images)
    return sum(map(math.prod, describe(architecture).acting_shapes.values())) + _WORK_PER_PIXEL * pixels
