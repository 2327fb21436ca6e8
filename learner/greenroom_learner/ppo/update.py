"""One PPO update, from top to bottom."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from greenroom_core import masks
from greenroom_core.architecture import Architecture
from greenroom_core.arrays import Array
from greenroom_core.settings.sections import PpoSettings
from greenroom_core.spaces import counts
from greenroom_core.timers import Timers
from greenroom_core.torch_arrays import as_tensor
from greenroom_learner.algorithm import OnProgress, Tensors
from greenroom_learner.batch import Batch
from greenroom_learner.ppo import shuffle
from greenroom_learner.ppo.adam import Adam, clip_each
from greenroom_learner.ppo.advantage import gae
from greenroom_learner.ppo.gradient import write_gradient
from greenroom_learner.ppo.loss import Minibatch, ppo_loss
from greenroom_learner.ppo.networks import Networks
from greenroom_learner.ppo.normalisers import ObservationNormaliser, PopArt
from greenroom_learner.ppo.schedule import Schedule

_FIGURES = ("policy_loss", "value_loss", "entropy", "kl", "clip_fraction")
# Per pass of the critic, so that a large batch's activations stay in the cache.
_VALUE_ROWS, _VALUE_IMAGES = 4096, 128


class Ppo:
    def __init__(
        self,
        settings: PpoSettings,
        architecture: Architecture,
        seed: int,
        device: torch.device,
        timers: Timers,
        sequence_steps: int = 1,
        folders: Sequence[str] = (),
    ) -> None:
        self._settings, self._seed, self._device, self._timers = settings, seed, device, timers
        self._architecture, self._sequence_steps = architecture, sequence_steps
        self._networks = nets = Networks(architecture, seed, device, folders)
        self._adam = Adam(nets.parameters, nets.gradients)
        groups = nets.gradients.tensor_split([nets.trunk_size, nets.acting_size])
        self._each_gradient = [group for group in groups if len(group)]
        self._observations = ObservationNormaliser(architecture.inputs)
        self._values = PopArt(*nets.critic.layers[-1])
        self._schedule = Schedule()
        self._choices = int(counts(architecture.spaces.action).sum())
        self._buffers, self._masked = self._read_buffers(), False

    def retune(self, settings: PpoSettings) -> None:
        self._settings = settings

    def update(self, batch: Batch, run_fraction: float, on_progress: OnProgress) -> dict[str, float]:
        learning_rate = self._schedule.rate(self._settings, run_fraction)
        with torch.no_grad() if self._networks.trunk else torch.inference_mode():
            with self._timers("update/gae"):
                data, explained_variance = self._prepare(batch)
            starts = None
            if batch.states is not None:
                starts = shuffle.sequence_starts(batch.terminated, batch.final_rows, self._sequence_steps)
            means = self.descend(data, learning_rate, on_progress, starts).tolist()
        figures = dict(zip(_FIGURES, means, strict=True))
        self._schedule.observe(self._settings, figures["kl"])
        return {"learning_rate": learning_rate, **figures, "explained_variance": explained_variance}

    def _moved(self, array: Array) -> Tensor:
        return as_tensor(array).to(self._device)

    def _observed(self, observations: Array, *, learn: bool = False) -> tuple[Tensor, tuple[Tensor, ...]]:
        """Features and images. Images keep their dtype until a minibatch needs them."""
        parts = self._architecture.inputs.split(observations)
        numbers = self._moved(parts.numbers)
        if learn:
            self._observations.update(numbers)
        return self._observations.features(numbers, self._moved(parts.ones)), tuple(
            map(self._moved, parts.images)
        )

    def _value(
        self, features: Tensor, images: Sequence[Tensor], states: Tensor | None
    ) -> tuple[Tensor, Tensor | None]:
        """In reward units. With memory, each row starts from its actor's state; the next ones come too."""
        nets, size = self._networks, _VALUE_IMAGES if images else _VALUE_ROWS
        values, after = [features.new_zeros(0)], []
        for rows in (slice(start, start + size) for start in range(0, len(features), size)):
            x = features[rows]
            if nets.trunk:
                x, state = nets.trunk(
                    x, [each[rows] for each in images], None if states is None else states[rows]
                )
                after.append(state)
            values.append(nets.critic.forward(x)[0][0])
        scaled = torch.cat(values) * self._values.std + self._values.mean
        return scaled, torch.cat(after) if states is not None and after else None

    def _prepare(self, batch: Batch) -> tuple[Minibatch, float]:
        """Copies the batch to the device, moves the normalisers, and works out advantages and targets."""
        moved = self._moved
        self._masked |= batch.banned is not None
        features, images = self._observed(batch.observations, learn=True)
        states, final_rows = None if batch.states is None else moved(batch.states), moved(batch.final_rows)
        values, after = self._value(features, images, states)
        final_states = None if after is None else after.index_select(0, final_rows)
        advantages = gae(
            moved(batch.rewards),
            values,
            moved(batch.terminated),
            final_rows,
            self._value(*self._observed(batch.final_observations), final_states)[0],
            self._settings.gamma,
            self._settings.gae_lambda,
        )
        returns = advantages + values
        both = torch.stack([returns, advantages]).cpu().numpy().astype(np.float64)
        (mean, advantage_mean), (variance, advantage_variance) = both.mean(1).tolist(), both.var(1).tolist()
        self._values.update(mean, variance)
        self._values.shift(advantage_mean)
        data = Minibatch(
            features,
            moved(batch.actions),
            moved(batch.log_probs),
            (advantages - advantage_mean) / (advantage_variance**0.5 + 1e-6 * self._values.std),
            (returns - self._values.mean) / self._values.std,
            images,
            None
            if batch.banned is None
            else moved(np.unpackbits(batch.banned, axis=1, count=self._choices).view(bool)),
            states,
        )
        return data, 1 - advantage_variance / variance if variance else float("nan")

    def descend(
        self, data: Minibatch, learning_rate: float, on_progress: OnProgress, starts: Array | None = None
    ) -> Tensor:
        """The gradient steps, none of which waits for the device. Returns the last epoch's mean figures.

        `starts` are the first rows of the sequences, for a policy with memory.
        """
        settings, steps = self._settings, len(data.features)
        with self._timers("update/shuffle"):
            rng = np.random.default_rng([self._seed, self._adam.steps])
            how = (steps, max(1, steps // settings.minibatch_steps), settings.epochs, rng, self._device)
            epochs = shuffle.rows(*how) if starts is None else shuffle.sequences(starts, *how)
        figures = []
        for epoch, deals in enumerate(epochs):
            last_epoch = epoch == settings.epochs - 1
            for number, deal in enumerate(deals, 1):
                with self._timers("update/gradient"):
                    minibatch = data.take(*deal)
                    outputs, values = write_gradient(
                        self._networks, minibatch, settings.clip, settings.entropy
                    )
                    if last_epoch:
                        figures.append(self._measure(outputs, values, minibatch))
                    clip_each(self._each_gradient, settings.max_grad_norm)
                    self._adam.step(learning_rate)
                if not (last_epoch and number == len(deals)):
                    on_progress(
                        (epoch + number / len(deals)) / settings.epochs, epoch_end=number == len(deals)
                    )
        return torch.stack(figures).mean(0)

    def _measure(self, outputs: Tensor, values: Tensor, minibatch: Minibatch) -> Tensor:
        clip, nets = self._settings.clip, self._networks
        loss = ppo_loss(outputs, nets.log_std, values, minibatch, clip, self._settings.entropy, nets.parts)
        change = loss.log_ratio.expm1()
        kl, clipped = (change - loss.log_ratio).mean(), (change.abs() > clip).float().mean()
        return torch.stack([loss.policy, loss.value, loss.entropy, kl, clipped])

    def policy_later(self) -> Callable[[], Tensors]:
        flat = self._networks.parameters[: self._networks.acting_size].clone()
        fixed = self._observations.state() | self._buffers
        return lambda: self._named(flat) | fixed

    def state(self) -> Tensors:
        return {
            **self._named(self._networks.parameters),
            **self._named(self._adam.mean, "adam.mean."),
            **self._named(self._adam.square, "adam.square."),
            "adam.steps": np.array(self._adam.steps),
            **self._observations.state(),
            **self._values.state(),
            **self._schedule.state(),
            **self._buffers,
            **({masks.USED: np.array(True)} if self._masked else {}),
        }

    def restore(self, state: Tensors) -> None:
        self.start_from(state)
        for prefix, flat in (("adam.mean.", self._adam.mean), ("adam.square.", self._adam.square)):
            flat.copy_(torch.from_numpy(self._networks.flatten(dict(state), prefix)))
        self._adam.steps = int(state["adam.steps"])
        self._schedule.restore(dict(state))
        self._masked = masks.USED in state

    def start_from(self, state: Tensors) -> None:
        tensors = dict(state)
        self._networks.load(tensors)
        self._buffers = self._read_buffers()
        self._observations.restore(tensors)
        self._values.restore(tensors)

    def _read_buffers(self) -> dict[str, Array]:
        return {name: buffer.to("cpu", copy=True).numpy() for name, buffer in self._networks.buffers.items()}

    def _named(self, flat: Tensor, prefix: str = "") -> dict[str, Array]:
        views = self._networks.named(flat.to("cpu", copy=True))
        return {prefix + name: view.numpy() for name, view in views.items()}
