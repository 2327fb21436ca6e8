"""Trains the policy and the critic, which share nothing, one after the other or side by side.

The policy goes first, so that actors collect with its final weights while the critic learns. Where a step is
long enough to be worth a thread, the critic learns beside the policy for as long as no actor needs that core.
"""

import threading
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np

from greenroom_core.base.arrays import Array
from greenroom_core.network.architecture import Architecture
from greenroom_core.network.description import LOG_STD, describe
from greenroom_core.network.inputs import Parts
from greenroom_core.network.sampling import ActionLayout
from greenroom_learner.algorithms.algorithm import OnProgress
from greenroom_learner.algorithms.ppo.engine import LARGEST_LOG_RATIO, LossMetrics, UpdatePlan
from greenroom_learner.algorithms.ppo.on_numpy import compiled_losses
from greenroom_learner.algorithms.ppo.on_numpy.gradient import PolicyGradient, Samples
from greenroom_learner.experience.batch import Batch
from greenroom_learner.networks.observations import ObservationNormaliser, moments
from greenroom_learner.networks.on_numpy.trainable_mlp import ThreadGradient, TrainableMlp
from greenroom_learner.networks.parameters import ParameterLayout

_LOG_PROB, _ADVANTAGE = -2, -1
_BLOCK_ROWS = 1024  # Per pass over the whole batch, so that its values stay in the cache.
# In rows times one network's parameters. With less, threads mostly wait for each other's turn at the GIL.
_WORK_FOR_A_THREAD, _WORK_FOR_A_PIECE = 4e6, 3e7

# Takes rows, where their gradient goes, and each row's weight.
Write = Callable[[Array, ThreadGradient, float], None]


class NumpyEngine:
    def __init__(
        self, architecture: Architecture, seed: int, cores: int = 1, taken: Callable[[], int] = lambda: 0
    ) -> None:
        """`taken` is how many of the cores others are using just now."""
        network = describe(architecture)
        self.layout = layout = ParameterLayout(network, seed)
        self._inputs, self._cores, self._cores_taken = architecture.inputs, cores, taken
        self._state = np.zeros((3, layout.size), np.float32)
        self._state[0] = layout.initial
        self._policy = TrainableMlp(network.policy, self._state[:, layout.policy], network.head.means)
        self._critic = TrainableMlp(network.critic, self._state[:, layout.critic])
        self.library = "C and NumPy" if self._policy.compiled else "NumPy"
        self._action = ActionLayout(architecture.spaces.action)
        self._log_std = layout.named(self._state[0]).get(LOG_STD)
        self._gradient = PolicyGradient(self._action, self._log_std)
        self._threads = ThreadPoolExecutor(cores, "gradient", lambda: np.seterr(all="ignore"))

    def threads(self, rows: int) -> int:
        """How many a step over so many rows is worth."""
        work, free = rows * self.layout.size / 2, self._cores - self._cores_taken()
        if free < 2 or work < _WORK_FOR_A_THREAD:
            return 1
        return 2 * max(1, min(free // 2, int(work / _WORK_FOR_A_PIECE), rows))

    def load(self, batch: Batch, normaliser: ObservationNormaliser) -> None:
        parts = self._inputs.split(batch.observations)
        if self._inputs.numbers:  # float32 sums keep their digits only if they are taken around a row.
            offsets = (parts.numbers - parts.numbers[0]).astype(np.float32, copy=False)
            normaliser.update(batch.steps, parts.numbers[0], moments(offsets))
        scaling = normaliser.scaling()
        self._features = np.empty((batch.steps, self._inputs.size), np.float32)
        for start in range(0, batch.steps, _BLOCK_ROWS):
            block = slice(start, start + _BLOCK_ROWS)
            self._features[block] = self._inputs.features(
                Parts(parts.numbers[block], parts.ones[block], []), scaling
            )
        self._shown = np.ascontiguousarray(self._features[:, : self._inputs.shown])  # The policy's.
        # Actions, log-probabilities and advantages, side by side: a shuffled row costs one trip to memory.
        actions = batch.actions.reshape(batch.steps, -1)
        self._samples = np.empty((batch.steps, actions.shape[1] + 2), np.float32)
        self._samples[:, :_LOG_PROB], self._samples[:, _LOG_PROB] = actions, batch.log_probs
        self._finals = self._inputs.features(self._inputs.split(batch.final_observations), scaling)
        self._banned = batch.banned_choices(self._action.logits)

    def values(self) -> tuple[Array, Array]:
        blocks = [*_blocks(self._features), *_blocks(self._finals)]
        each = self._threads.map if len(blocks) > 3 and self.threads(_BLOCK_ROWS) > 1 else map
        values = np.concatenate(list(each(lambda block: self._critic.mlp.outputs(block)[0], blocks)))
        return values[: len(self._features)], values[len(self._features) :]

    def rescale_critic(self, factor: float, shift: float) -> None:
        weight, bias = self._critic.layers[-1]
        weight *= factor
        bias[:] = bias * factor + shift
        self._critic.mlp.refresh()

    def descend(self, plan: UpdatePlan, on_progress: OnProgress) -> LossMetrics:
        self._samples[:, _ADVANTAGE], targets = plan.advantages, plan.targets.astype(np.float32)
        rows, steps = len(plan.epochs[0][-1].rows), len(plan.adam)
        pieces = max(1, (threads := self.threads(rows)) // 2)
        policy = self._steps(self._policy, self._policy_writer(plan), plan, pieces)
        critic = enumerate(self._steps(self._critic, partial(self._write_critic, targets), plan, pieces), 1)
        critic_steps, recalled = 0, threading.Event()

        def while_a_core_is_free() -> None:
            nonlocal critic_steps
            for critic_steps, _ in critic:  # noqa: B007
                if recalled.is_set() or self.threads(rows) == 1:
                    break

        beside = self._threads.submit(while_a_core_is_free) if threads > 1 else None
        try:
            for step, epoch_end in enumerate(policy, 1):
                done = min((step + critic_steps) / (2 * steps), 0.99)  # 1 would say that the update is over.
                on_progress(done, step / steps, epoch_end=epoch_end)
        finally:
            recalled.set()
            if beside:
                beside.result()
        for step, _ in critic:
            on_progress(0.5 + 0.5 * step / steps, 1.0, epoch_end=False)
        of_policy, of_critic = (
            (np.sum([piece.sums for piece in network.pieces], 0) / len(plan.epochs[-1])).tolist()
            for network in (self._policy, self._critic)
        )
        del self._samples, self._features, self._shown, self._finals
        return LossMetrics(of_policy[0], of_critic[0], *of_policy[1:])

    def _steps(self, network: TrainableMlp, write: Write, plan: UpdatePlan, pieces: int) -> Iterator[bool]:
        """Takes a step each time that it is asked, and says whether that ended an epoch."""
        network.begin(pieces)
        share = plan.policy_share if network is self._policy else 1
        scalars = iter((plan.adam * [share, 1]).tolist())
        for epoch, minibatches in enumerate(plan.epochs, 1):
            for piece in network.pieces:  # The metrics are those of the last epoch.
                piece.sums.fill(0)
                piece.sums_wanted = epoch == len(plan.epochs)
            for minibatch in minibatches:
                weight = 1 / len(minibatch.rows)
                gradient = network.gradient(
                    minibatch.rows,
                    lambda rows, piece: write(rows, piece, weight),  # noqa: B023
                    self._threads,
                )
                network.step(gradient, plan.settings.max_grad_norm, *next(scalars))
                yield minibatch is minibatches[-1]

    def _policy_writer(self, plan: UpdatePlan) -> Write:
        mlp, shown, settings = self._policy.mlp, self._shown, plan.settings
        if plan.cloning or not self._policy.compiled:
            return lambda rows, piece, weight: mlp.gradient(
                shown, rows, partial(self._policy_slopes, plan, rows, piece, weight), piece.layers
            )
        loss = compiled_losses.PolicyLoss(
            self._action.counts,
            self._log_std,
            self._samples,
            self._banned,
            clip=settings.clip,
            entropy=settings.entropy,
            largest_log_ratio=LARGEST_LOG_RATIO,
        )
        return lambda rows, piece, weight: mlp.gradient(
            shown, rows, loss(weight, piece.log_std, piece.sums), piece.layers
        )

    def _policy_slopes(
        self, plan: UpdatePlan, rows: Array, piece: ThreadGradient, weight: float, outputs: Array
    ) -> Array:
        columns = self._samples.take(rows, 0).T.copy()
        banned = None if self._banned is None else self._banned.take(rows, 0)
        samples = Samples(columns[:_LOG_PROB].T, columns[_LOG_PROB], columns[_ADVANTAGE], banned)
        if plan.cloning:
            return self._gradient.of_cloning(outputs, samples, weight, piece.log_std, piece.sums)
        sums = piece.sums if piece.sums_wanted else None
        return self._gradient(outputs, samples, plan.settings, weight, piece.log_std, sums)

    def _write_critic(self, targets: Array, rows: Array, piece: ThreadGradient, weight: float) -> None:
        def slopes(errors: Array) -> Array:
            errors -= targets.take(rows)
            piece.sums[0] += 0.5 * weight * np.vdot(errors, errors)
            return errors * weight

        loss = compiled_losses.of_critic(targets, weight, piece.sums) if self._critic.compiled else slopes
        self._critic.mlp.gradient(self._features, rows, loss, piece.layers)

    def skipped(self) -> int:
        return max(self._policy.skipped, self._critic.skipped)

    def acting(self) -> Array:
        return self._state[0, : self.layout.policy.stop].copy()

    def read(self) -> Array:
        return self._state.copy()

    def write(self, state: Array) -> None:
        self._state[:] = state
        self._policy.mlp.refresh()
        self._critic.mlp.refresh()

    def read_buffers(self) -> dict[str, Array]:
        return {}

    def write_buffers(self, tensors: Mapping[str, Array]) -> None:
        """An MLP has none."""


def _blocks(rows: Array) -> list[Array]:
    return [rows[start : start + _BLOCK_ROWS] for start in range(0, len(rows), _BLOCK_ROWS)]
