"""Stable-Baselines3's side of a job. It trains until it is stopped."""

from statistics import fmean
from typing import Any

import numpy as np
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecEnv, VecMonitor

from peers import tasks
from peers.job import Job
from peers.recorder import Recorder

ENDLESS = 10**9


class ThinVecEnv(VecEnv):
    def __init__(self, task: tasks.Task) -> None:
        self._task = task
        super().__init__(task.envs, task.observation_space, task.action_space)

    def reset(self) -> tasks.Array:
        return self._task.reset()

    def step_async(self, actions: tasks.Array) -> None:
        self._actions = actions

    def step_wait(self) -> Any:
        step = self._task.step(self._actions)
        ended = step.terminated | step.truncated
        infos: list[dict[str, Any]] = [{} for _ in range(self.num_envs)]
        for index in np.flatnonzero(ended):
            infos[index] = {
                "terminal_observation": step.final[index],
                "TimeLimit.truncated": not step.terminated[index],
            }
        return step.observations, step.rewards, ended, infos

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        return [None] * self.num_envs  # Only render_mode is asked for.

    def env_is_wrapped(self, wrapper_class: Any, indices: Any = None) -> list[bool]:
        return [False] * self.num_envs

    def close(self) -> None:
        pass

    def _unused(self, *args: Any, **kwargs: Any) -> Any:
        raise NotImplementedError

    set_attr = env_method = _unused


class AfterUpdate(BaseCallback):
    def __init__(self, recorder: Recorder) -> None:
        super().__init__()
        self._recorder = recorder

    def _on_rollout_start(self) -> None:
        if self.num_timesteps:
            returns = [float(episode["r"]) for episode in self.model.ep_info_buffer]
            mean = fmean(returns) if returns else None
            self._recorder.updated(self.num_timesteps, self.model.policy.optimizer, mean, self._greedy)

    def _greedy(self, seen: torch.Tensor) -> torch.Tensor:
        policy = self.model.policy
        return policy.action_net(policy.mlp_extractor.forward_actor(seen.to(policy.device))).argmax(1).cpu()

    def _on_step(self) -> bool:
        return True


def make_envs(job: Job) -> VecEnv:
    work, set_up = job.work, job.set_up
    if not set_up.native:
        return make_vec_env("CartPole-v1", work.envs, seed=job.seed)
    envs = ThinVecEnv(tasks.make(work.task, work.envs, job.seed, job.table, set_up.threads))
    return envs if job.target is None else VecMonitor(envs)


def make_model(job: Job, envs: VecEnv) -> PPO:
    work = job.work
    torch.backends.cudnn.benchmark = torch.backends.cuda.matmul.allow_tf32 = job.device != "cpu"
    torch.set_num_threads(job.set_up.threads)
    torch.distributions.Distribution.set_default_validate_args(False)

    def decay(left: float) -> float:
        return max(0.0, 1 - (1 - left) * ENDLESS / work.decay_steps) if work.decay_steps else 1.0

    model = PPO(
        "CnnPolicy" if work.task == "pong" else "MlpPolicy",
        envs,
        n_steps=work.batch_steps // work.envs,
        batch_size=work.minibatch_steps,
        n_epochs=work.epochs,
        gamma=work.gamma,
        gae_lambda=work.gae_lambda,
        learning_rate=lambda left: work.learning_rate * decay(left),
        clip_range=lambda left: 0.2 * decay(left),
        policy_kwargs={"net_arch": work.hidden},
        seed=job.seed,
        device=job.device,
    )
    if job.set_up.channels_last:
        model.policy.to(memory_format=torch.channels_last)
    return model


def main() -> None:
    job = Job.from_command_line()
    make_model(job, make_envs(job)).learn(ENDLESS, AfterUpdate(Recorder(job)), log_interval=None)


if __name__ == "__main__":
    main()
