"""RLlib's side of a job. It trains until it is stopped. Run it only through peers.isolation."""

import os
from collections import deque
from statistics import fmean
from typing import Any, ClassVar

import numpy as np
import ray
import torch
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from ray.rllib.algorithms.ppo import PPOConfig
from ray.rllib.algorithms.ppo.torch.ppo_torch_learner import PPOTorchLearner
from ray.rllib.callbacks.callbacks import RLlibCallback
from ray.rllib.core import DEFAULT_MODULE_ID
from ray.rllib.core.rl_module.default_model_config import DefaultModelConfig

from peers import tasks
from peers.job import Job
from peers.recorder import Recorder


class TableVector(VectorEnv):
    """RLlib expects the step after an episode's end to be the reset. This task's episodes end together."""

    def __init__(self, config: dict[str, Any]) -> None:
        self.num_envs = config["num_envs"]
        self._task = tasks.Table(self.num_envs, config["seed"] + os.getpid(), config["table"])
        self._next: tasks.Array | None = None
        self.metadata = {"autoreset_mode": AutoresetMode.NEXT_STEP}
        self.single_observation_space = self._task.observation_space
        self.single_action_space = self._task.action_space
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)

    def reset(self, **_: Any) -> Any:
        self._next = None
        return self._task.reset(), {}

    def step(self, actions: tasks.Array) -> Any:
        if self._next is not None:
            seen, self._next, never = self._next, None, np.zeros(self.num_envs, bool)
            return seen, np.zeros(self.num_envs), never, never, {}
        step = self._task.step(np.asarray(actions))
        if step.truncated[0]:
            self._next = step.observations
        return step.final, step.rewards, step.terminated, step.truncated, {}


class ExactLearner(PPOTorchLearner):
    """RLlib pads each episode with a row for its last value, and so would take more gradient steps."""

    def update(self, *args: Any, **kwargs: Any) -> Any:
        config = self.config
        minibatches = config.num_epochs * config.total_train_batch_size // config.minibatch_size
        return super().update(*args, **kwargs | {"num_total_minibatches": minibatches})


class Returns(RLlibCallback):
    """Of the last 100 episodes, which its own mean does not span. Env runners must be in this process."""

    recent: ClassVar[deque[float]] = deque(maxlen=100)

    def on_episode_end(self, *, episode: Any, prev_episode_chunks: Any = (), **_: Any) -> None:
        self.recent.append(sum(chunk.get_return() for chunk in (*prev_episode_chunks, episode)))


def configure(job: Job) -> PPOConfig:
    work, set_up = job.work, job.set_up
    config = PPOConfig()
    if work.task == "table":
        config.environment(TableVector, env_config={"seed": job.seed, "table": job.table})
    else:
        config.environment("CartPole-v1")
    config.environment(disable_env_checking=True)
    config.env_runners(
        num_env_runners=set_up.workers,
        num_envs_per_env_runner=work.envs // max(1, set_up.workers),
        gym_env_vectorize_mode="vector_entry_point" if set_up.native else "sync",
    )
    config.learners(num_learners=0, learner_class=ExactLearner)
    config.training(
        train_batch_size_per_learner=work.batch_steps,
        minibatch_size=work.minibatch_steps,
        num_epochs=work.epochs,
        gamma=work.gamma,
        lambda_=work.gae_lambda,
        lr=[[0, work.learning_rate], [work.decay_steps, 0.0]] if work.decay_steps else work.learning_rate,
        clip_param=0.2,
        use_kl_loss=False,
        vf_clip_param=float("inf"),  # At its default, a critic that is wrong by over 3.2 learns nothing.
    )
    config.rl_module(model_config=DefaultModelConfig(fcnet_hiddens=work.hidden, vf_share_layers=False))
    return config.debugging(seed=job.seed)


def main() -> None:
    job = Job.from_command_line()
    torch.set_num_threads(job.set_up.threads)
    torch.distributions.Distribution.set_default_validate_args(False)
    # Ray starts an idle worker process for each CPU that it is given, and the learner needs none.
    ray.init(address="local", num_cpus=job.set_up.workers, include_dashboard=False)
    config = configure(job)
    if job.target is not None:
        config.callbacks(Returns)
    algorithm, recorder = config.build_algo(), Recorder(job)
    learner = algorithm.learner_group._learner
    module = learner.module[DEFAULT_MODULE_ID]

    def greedy(seen: torch.Tensor) -> torch.Tensor:
        return module.pi.net(module.encoder.actor_encoder.net(seen)).argmax(1)

    while True:
        steps = int(algorithm.train()["env_runners"]["num_env_steps_sampled_lifetime"])
        mean = fmean(Returns.recent) if Returns.recent else None
        recorder.updated(steps, learner.get_optimizer(), mean, greedy)


if __name__ == "__main__":
    main()
