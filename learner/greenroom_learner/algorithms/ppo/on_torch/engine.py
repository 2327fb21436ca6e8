"""The batch goes to the device once, and no gradient step reads anything back from it."""

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from greenroom_core.base.arrays import Array
from greenroom_core.base.timers import Timers
from greenroom_core.network.architecture import Architecture
from greenroom_core.network.description import LOG_STD
from greenroom_core.spaces.kinds import counts
from greenroom_learner.algorithms.algorithm import OnProgress
from greenroom_learner.algorithms.ppo import shuffle
from greenroom_learner.algorithms.ppo.engine import LossMetrics, UpdatePlan
from greenroom_learner.algorithms.ppo.on_torch.loss import Samples, cloning_loss, ppo_loss
from greenroom_learner.algorithms.ppo.on_torch.progress import Progress
from greenroom_learner.devices.ranks import Ranks
from greenroom_learner.experience.batch import Batch
from greenroom_learner.networks.observations import ObservationNormaliser
from greenroom_learner.networks.on_torch import precision
from greenroom_learner.networks.on_torch.graphs import Graphs, Record, padded_size
from greenroom_learner.networks.on_torch.networks import Networks
from greenroom_learner.networks.on_torch.observations import Observations, moments, scaled_features
from greenroom_learner.networks.on_torch.staging import Staging
from greenroom_learner.networks.on_torch.trunk import DeviceSequences

# Rows per pass of the critic, without images and with: on a CPU, so that activations stay in the cache.
# Some CUDA kernels, such as attention's, refuse more than 65,535.
_VALUE_ROWS, _VALUE_ROWS_ON_A_GPU = (4096, 128), (32768, 1024)


@dataclass(frozen=True)
class ComputeOptions:
    """How the engine may compute. None of it changes an update by more than rounding."""

    device: torch.device
    threads: Callable[[], int] = lambda: 1  # Asked before each step, since actors come and go.
    precision: str = "float32"
    record: Record | None = None  # Makes a graph of a step.
    ranks: Ranks | None = None


class TorchEngine:
    def __init__(
        self,
        architecture: Architecture,
        seed: int,
        timers: Timers,
        options: ComputeOptions,
        folders: Sequence[str] = (),
    ) -> None:
        self._inputs, self._timers, self._options = architecture.inputs, timers, options
        precision.allow_tf32(options.device, allowed=False)  # The first values come before it is tried.
        self._choices = int(counts(architecture.spaces.action).sum())
        self._networks = networks = Networks(architecture, seed, options.device, folders)
        self.layout = networks.layout
        self._staging = Staging(options.device, pin=options.device.type == "cuda")
        self._sums = torch.zeros(len(LossMetrics._fields), device=options.device)
        self._precision_chosen = False
        # Sequences have no fixed shape, and a user's module may choose its path in Python.
        fixed = not (architecture.state_size or architecture.module or options.ranks)
        changed = [*networks.state, networks.skipped, self._sums]
        self._graphs = Graphs(changed, options.record) if options.record and fixed else None

    def _take_threads(self) -> None:
        if (threads := self._options.threads()) != torch.get_num_threads():
            torch.set_num_threads(threads)

    @torch.no_grad()
    def load(self, batch: Batch, normaliser: ObservationNormaliser) -> None:
        self._take_threads()
        parts, final_parts = (
            self._inputs.split(each) for each in (batch.observations, batch.final_observations)
        )
        # The device has only float32, so numbers with more digits go as their offsets from the first row.
        origin = parts.numbers[0] * self._inputs.precise
        if self._inputs.precise:
            parts, final_parts = (
                each._replace(numbers=each.numbers - origin) for each in (parts, final_parts)
            )
        columns = [
            *(each for part in (parts, final_parts) for each in (part.numbers, part.ones, *part.images)),
            *(batch.actions.reshape(batch.steps, -1), batch.log_probs, batch.banned_choices(self._choices)),
            *(batch.states, batch.final_rows),
        ]
        moved = iter(self._staging.send([each for each in columns if each is not None], self._options.ranks))
        there: list[Any] = [None if each is None else next(moved) for each in columns]
        *observations, self._actions, self._log_probs, self._banned, states, self._final_rows = there
        if self._inputs.numbers:
            found = moments(observations[0] - observations[0][0])
            normaliser.update(batch.steps, origin + parts.numbers[0], found)
        learnt = normaliser.scaling()
        table = np.array([learnt.mean - origin, learnt.scale, learnt.limit], np.float32)
        scaling = torch.from_numpy(table).to(self._options.device)
        if self._options.ranks:  # Only the leader has the first row.
            self._options.ranks.share(scaling)
        self._observations = self._normalised(scaling, states, *observations[: len(observations) // 2])
        self._finals = self._normalised(scaling, None, *observations[len(observations) // 2 :])

    def _normalised(
        self, scaling: Tensor, states: Tensor | None, numbers: Tensor, ones: Tensor, *images: Tensor
    ) -> Observations:
        x = scaled_features(self._inputs, scaling, numbers, ones)
        return Observations(x, states, self._networks.trunk.arrange(images))

    @torch.no_grad()
    def values(self) -> tuple[Array, Array]:
        """With memory, each row starts from its actor's state, and a final one from its last row's result."""
        values, finals = self._critic_values(self._observations)[0], self._finals
        if self._observations.states is not None:
            finals = finals._replace(states=self._critic_values(self._observations.take(self._final_rows))[1])
        return values.cpu().numpy(), self._critic_values(finals)[0].cpu().numpy()

    def _critic_values(self, observations: Observations) -> tuple[Tensor, Tensor | None]:
        """Each rank takes some of the rows, and all get the whole result."""
        networks, ranks, (features, states, images) = self._networks, self._options.ranks, observations
        rank, everybody = (ranks.rank, ranks.size) if ranks else (0, 1)
        most = (_VALUE_ROWS if self._options.device.type == "cpu" else _VALUE_ROWS_ON_A_GPU)[bool(images)]
        count = len(features)
        size = max(1, min(most, -(-count // everybody)))
        found = features.new_zeros(count, 1 + (0 if states is None else states.shape[1]))
        for rows in (slice(start, start + size) for start in range(rank * size, count, everybody * size)):
            before = None if states is None else states[rows]
            block = Observations(features[rows], before, [each[rows] for each in images])
            (values,), after = networks.forward(block, None, networks.critic)
            found[rows, 0] = values[0]
            if after is not None:
                found[rows, 1:] = after
        if ranks and count:
            ranks.add_up(found)
        return found[:, 0], None if states is None else found[:, 1:]

    @torch.no_grad()
    def rescale_critic(self, factor: float, shift: float) -> None:
        weight, bias = self._networks.critic[-1]
        weight.mul_(factor)
        bias.mul_(factor).add_(shift)

    def descend(self, plan: UpdatePlan, on_progress: OnProgress) -> LossMetrics:
        return LossMetrics(*self.take_steps(plan, on_progress).tolist())

    def take_steps(self, plan: UpdatePlan, on_progress: OnProgress) -> Tensor:
        """Returns the metrics, still on the device."""
        graphs = self._graphs if self._graphs and self._graphs.working else None
        with self._timers("update/load"):
            advantages, targets, steps = self._send(plan, pad=graphs is not None)
        samples = Samples(self._actions, self._log_probs, advantages, targets, self._banned)
        observations = self._observations
        del self._observations, self._finals
        if graphs:
            columns = [*samples, observations.features, *observations.images]
            held: list[Any] = graphs.hold(columns, (plan.settings, plan.cloning))
            samples, (features, *images) = Samples(*held[: len(samples)]), held[len(samples) :]
            observations = Observations(features, None, images)
        write = functools.partial(self._write_gradient, observations, samples, plan)
        if not self._precision_chosen:
            self._precision_chosen = True
            precision.choose(self._options.precision, self._networks, lambda: write(*steps[0]))

        def step(rows: Tensor, scalars: Tensor, sequences: DeviceSequences | None = None) -> None:
            self._sums.add_(write(rows, scalars, sequences))
            if self._options.ranks:
                self._options.ranks.add_up(self._networks.gradients)
            self._networks.step(plan.settings.max_grad_norm, scalars[0], scalars[1], scalars[4])

        progress, each = Progress(self._options.device, len(steps), on_progress), iter(steps)
        self._networks.skipped.zero_()
        for minibatches in plan.epochs:
            self._sums.zero_()
            for minibatch in minibatches:
                self._take_threads()
                graphs.run(step, *next(each)[:2]) if graphs else step(*next(each))
                progress.queued(epoch_end=minibatch is minibatches[-1])
        if self._options.ranks:
            self._options.ranks.add_up(self._sums)
        return self._sums / len(plan.epochs[-1])

    def _send(
        self, plan: UpdatePlan, *, pad: bool
    ) -> tuple[Tensor, Tensor, list[tuple[Tensor, Tensor, DeviceSequences | None]]]:
        """Advantages, targets and this rank's part of each step.

        A step's scalars are Adam's two, how many of its rows count, how many rows all ranks have, and the
        size of the policy's step.
        """
        ranks, indices, sizes, longest = self._options.ranks, [], [], []
        for whole in (minibatch for minibatches in plan.epochs for minibatch in minibatches):
            parts = list(shuffle.parts(whole, ranks.size))[ranks.rank :] if ranks else [whole]
            rows, sequences = parts[0] if parts else whole
            sizes.append((len(rows) if parts else 0, len(whole.rows)))
            indices += [np.resize(rows, padded_size(len(rows))) if pad else rows]
            indices += [sequences.firsts, sequences.places] if sequences else []
            longest.append(sequences.longest if sequences else 0)
        table = np.hstack([plan.adam, sizes, plan.adam[:, :1] * plan.policy_share])
        advantages, targets, scalars, joined = self._staging.send(
            [plan.advantages, plan.targets, table, np.concatenate(indices)]
        )
        each = iter(torch.split(joined, list(map(len, indices))))
        steps = [
            (next(each), row, DeviceSequences(next(each), next(each), length) if length else None)
            for row, length in zip(scalars, longest, strict=True)
        ]
        return advantages, targets, steps

    def _write_gradient(
        self,
        observations: Observations,
        samples: Samples,
        plan: UpdatePlan,
        rows: Tensor,
        scalars: Tensor,
        sequences: DeviceSequences | None,
    ) -> Tensor:
        networks = self._networks
        with self._timers("update/gather"):
            observations = observations.take(rows, sequences)
            columns: list[Any] = [None if each is None else each.index_select(0, rows) for each in samples]
        samples = Samples(*columns)
        weights = (torch.arange(len(rows), device=rows.device) < scalars[2]) / scalars[3]
        (outputs, values), _ = networks.forward(observations, sequences, networks.policy, networks.critic)
        scores = networks.distribution.log_probs_and_entropies(outputs, samples.actions, samples.banned)
        if plan.cloning:
            loss = cloning_loss(*scores, values[0], samples, weights)
        else:
            loss = ppo_loss(*scores, values[0], samples, weights, plan.settings.clip, plan.settings.entropy)
        networks.gradients.zero_()
        torch.autograd.backward(loss.total)
        if plan.cloning and LOG_STD in self.layout.shapes:
            self.layout.named(networks.gradients)[LOG_STD].zero_()
        return loss.metrics

    def skipped(self) -> int:
        return int(self._networks.skipped.max())

    def acting(self) -> Array:
        return self._networks.state[0, : self.layout.policy.stop].to("cpu", copy=True).numpy()

    def read(self) -> Array:
        return self._networks.state.to("cpu", copy=True).numpy()

    def write(self, state: Array) -> None:
        self._networks.state.copy_(torch.from_numpy(state))
        if self._options.ranks:
            self._options.ranks.share(self._networks.state)

    def read_buffers(self) -> dict[str, Array]:
        return {
            name: each.to("cpu", copy=True).numpy() for name, each in self._networks.trunk.buffers().items()
        }

    def write_buffers(self, tensors: Mapping[str, Array]) -> None:
        for name, buffer in self._networks.trunk.buffers().items():
            buffer.copy_(torch.tensor(tensors[name]))
