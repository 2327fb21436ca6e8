"""One PPO update, from top to bottom."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from greenroom_core.arrays import Array
from greenroom_core.policy import Architecture
from greenroom_core.settings.schema import PpoSettings
from greenroom_core.timers import Timers
from greenroom_learner.algorithm import OnProgress, Tensors
from greenroom_learner.batch import Batch
from greenroom_learner.ppo.adam import Adam, clip_each
from greenroom_learner.ppo.advantage import gae
from greenroom_learner.ppo.gradient import write_gradient
from greenroom_learner.ppo.loss import Minibatch, ppo_loss
from greenroom_learner.ppo.networks import Networks
from greenroom_learner.ppo.normalisers import ObservationNormaliser, PopArt

_FIGURES = ("policy_loss", "value_loss", "entropy", "kl", "clip_fraction")
_VALUE_ROWS = 4096  # Per pass of the critic, so that a large batch's activations stay in the cache.


class Ppo:
    def __init__(
        self,
        settings: PpoSettings,
        architecture: Architecture,
        seed: int,
        device: torch.device,
        timers: Timers,
    ) -> None:
        self._settings, self._seed, self._device, self._timers = settings, seed, device, timers
        self._networks = nets = Networks(architecture, seed, device)
        self._adam = Adam(nets.parameters, nets.gradients)
        self._each_gradient = nets.gradients.tensor_split([nets.policy_size])
        self._observations = ObservationNormaliser(architecture.spaces.observation)
        self._values = PopArt(*nets.critic.layers[-1])

    def retune(self, settings: PpoSettings) -> None:
        self._settings = settings

    @torch.inference_mode()
    def update(self, batch: Batch, run_fraction: float, on_progress: OnProgress) -> dict[str, float]:
        settings = self._settings
        learning_rate = settings.learning_rate * (1 - run_fraction if settings.schedule == "linear" else 1)
        with self._timers("update/gae"):
            data, explained_variance = self._prepare(batch)
        figures = self.descend(data, learning_rate, on_progress).tolist()
        return {
            "learning_rate": learning_rate,
            **dict(zip(_FIGURES, figures, strict=True)),
            "explained_variance": explained_variance,
        }

    def _prepare(self, batch: Batch) -> tuple[Minibatch, float]:
        """Copies the batch to the device, moves the normalisers, and works out advantages and targets."""

        def moved(array: Array) -> Tensor:
            return torch.from_numpy(array).to(self._device)

        def observed(array: Array) -> Tensor:
            usable = array.dtype in (np.uint8, np.int64, np.float32)  # Not every device has the others.
            return moved(array if usable else array.astype(np.float32))

        def value(features: Tensor) -> Tensor:
            outputs = [
                self._networks.critic.forward(rows)[0][0] for rows in torch.split(features, _VALUE_ROWS)
            ]
            return torch.cat(outputs) * self._values.std + self._values.mean

        raw = observed(batch.observations)
        self._observations.update(raw)
        features = self._observations.features(raw)
        values = value(features)
        advantages = gae(
            moved(batch.rewards),
            values,
            moved(batch.terminated),
            moved(batch.final_rows),
            value(self._observations.features(observed(batch.final_observations))),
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
        )
        return data, 1 - advantage_variance / variance if variance else float("nan")

    def descend(self, data: Minibatch, learning_rate: float, on_progress: OnProgress) -> Tensor:
        """The gradient steps, none of which waits for the device. Returns the last epoch's mean figures."""
        settings, steps = self._settings, len(data.features)
        minibatches = max(1, steps // settings.minibatch_steps)
        with self._timers("update/shuffle"):
            rng = np.random.default_rng([self._seed, self._adam.steps])
            orders = np.array([rng.permutation(steps) for _ in range(settings.epochs)])
            shuffles = torch.from_numpy(orders).to(self._device)
        figures = []
        for epoch, shuffle in enumerate(shuffles):
            last_epoch = epoch == settings.epochs - 1
            for number, rows in enumerate(shuffle.tensor_split(minibatches), 1):
                with self._timers("update/gradient"):
                    minibatch = Minibatch(*(column.index_select(0, rows) for column in vars(data).values()))
                    outputs, values = write_gradient(
                        self._networks, minibatch, settings.clip, settings.entropy
                    )
                    if last_epoch:
                        figures.append(self._measure(outputs, values, minibatch))
                    clip_each(self._each_gradient, settings.max_grad_norm)
                    self._adam.step(learning_rate)
                if not (last_epoch and number == minibatches):
                    on_progress(
                        (epoch + number / minibatches) / settings.epochs, epoch_end=number == minibatches
                    )
        return torch.stack(figures).mean(0)

    def _measure(self, outputs: Tensor, values: Tensor, minibatch: Minibatch) -> Tensor:
        clip = self._settings.clip
        loss = ppo_loss(outputs, self._networks.log_std, values, minibatch, clip, self._settings.entropy)
        change = loss.log_ratio.expm1()
        kl, clipped = (change - loss.log_ratio).mean(), (change.abs() > clip).float().mean()
        return torch.stack([loss.policy, loss.value, loss.entropy, kl, clipped])

    def policy_later(self) -> Callable[[], Tensors]:
        flat = self._networks.parameters[: self._networks.policy_size].clone()
        normaliser = self._observations.state()
        return lambda: self._named(flat) | normaliser

    def state(self) -> Tensors:
        return {
            **self._named(self._networks.parameters),
            **self._named(self._adam.mean, "adam.mean."),
            **self._named(self._adam.square, "adam.square."),
            "adam.steps": np.array(self._adam.steps),
            **self._observations.state(),
            **self._values.state(),
        }

    def restore(self, state: Tensors) -> None:
        self.start_from(state)
        for prefix, flat in (("adam.mean.", self._adam.mean), ("adam.square.", self._adam.square)):
            flat.copy_(torch.from_numpy(self._networks.flatten(dict(state), prefix)))
        self._adam.steps = int(state["adam.steps"])

    def start_from(self, state: Tensors) -> None:
        tensors = dict(state)
        self._networks.parameters.copy_(torch.from_numpy(self._networks.flatten(tensors)))
        self._observations.restore(tensors)
        self._values.restore(tensors)

    def _named(self, flat: Tensor, prefix: str = "") -> dict[str, Array]:
        views = self._networks.named(flat.to("cpu", copy=True))
        return {prefix + name: view.numpy() for name, view in views.items()}
