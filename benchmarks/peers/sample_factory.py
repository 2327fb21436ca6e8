"""Sample Factory's side of a job. It trains until it is stopped. Run it only through peers.isolation."""

from statistics import fmean
from typing import Any

import peers.torchscript  # noqa: F401

# isort: split
import gymnasium as gym
import torch
from sample_factory.algo.learning.learner import Learner
from sample_factory.algo.runners.runner import Runner
from sample_factory.algo.utils.rl_utils import prepare_and_normalize_obs
from sample_factory.cfg.arguments import parse_full_cfg, parse_sf_args
from sample_factory.envs.env_utils import register_env
from sample_factory.train import make_runner

from peers import tasks
from peers.job import Job
from peers.recorder import Recorder


class Batched(gym.Env):
    """Its batched sampler takes a vector env as one env with many agents."""

    def __init__(self, task: tasks.Task) -> None:
        self._task, self.num_agents, self.is_multiagent = task, task.envs, True
        self.observation_space, self.action_space = task.observation_space, task.action_space

    def reset(self, **_: Any) -> Any:
        return self._task.reset(), {}

    def step(self, actions: tasks.Array) -> Any:
        return *self._task.step(actions)[:4], {}


def envs_per_vector(job: Job) -> int:
    return job.work.envs // (max(1, job.set_up.workers) * job.set_up.splits)


def make_env(name: str, cfg: Any, env_config: Any, render_mode: str | None = None) -> Batched:
    job = Job.from_command_line()
    seed = 100 * job.seed + (env_config.env_id if env_config else 0)
    return Batched(tasks.make(job.work.task, envs_per_vector(job), seed, job.table))


def record_updates(job: Job, runner: Runner | None) -> None:
    """Its own observers can be in another process, where they see neither the optimiser nor the time."""
    recorder, train = Recorder(job), Learner.train

    def train_and_record(learner: Learner, batch: Any) -> Any:
        def greedy(seen: torch.Tensor) -> torch.Tensor:
            model = learner.actor_critic
            features = model.actor_encoder(prepare_and_normalize_obs(model, {"obs": seen}))
            return model.action_parameterization.distribution_linear(features).argmax(1)

        stats = train(learner, batch)
        returns = runner.policy_avg_stats.get("reward", [[]])[0] if runner else []
        learner.actor_critic.eval()  # Or evaluation would move its normaliser.
        recorder.updated(learner.env_steps, learner.optimizer, fmean(returns) if returns else None, greedy)
        learner.actor_critic.train()
        return stats

    Learner.train = train_and_record


def arguments(job: Job) -> list[str]:
    work, set_up = job.work, job.set_up
    options = {
        # The name is the key of its cache of spaces, which saves it a process at the start.
        "env": f"{work.task}-{envs_per_vector(job)}",
        "use_env_info_cache": True,
        "train_dir": job.folder,
        "device": "cpu",
        "seed": job.seed,
        "serial_mode": not set_up.workers,
        "async_rl": bool(set_up.workers),
        "batched_sampling": True,
        "num_workers": max(1, set_up.workers),
        "num_envs_per_worker": set_up.splits,
        "worker_num_splits": set_up.splits,
        "set_workers_cpu_affinity": False,
        "env_gpu_observations": False,
        "rollout": work.batch_steps // work.envs,
        "batch_size": work.minibatch_steps,
        "num_batches_per_epoch": work.batch_steps // work.minibatch_steps,
        "num_epochs": work.epochs,
        "gamma": work.gamma,
        "gae_lambda": work.gae_lambda,
        "learning_rate": work.learning_rate,
        "ppo_clip_ratio": 0.2,
        "max_grad_norm": 0.5,
        "exploration_loss_coeff": 0.0,
        "use_rnn": False,
        "rnn_size": 1,  # Its buffers hold a state even without a memory.
        "actor_critic_share_weights": False,
        "nonlinearity": "tanh",
        "normalize_input": set_up.normalise,
        "normalize_returns": set_up.normalise,
        "value_bootstrap": True,
        "shuffle_minibatches": job.target is not None,  # It helps learning, and costs time.
        "save_best_after": 10**12,
    }
    hidden = ["--encoder_mlp_layers", *map(str, work.hidden)]
    return [*(f"--{name}={value}" for name, value in options.items()), *hidden]


def main() -> None:
    job = Job.from_command_line()
    torch.set_num_threads(job.set_up.threads)
    given = arguments(job)
    cfg = parse_full_cfg(parse_sf_args(given)[0], given)
    register_env(cfg.env, make_env)
    _, runner = make_runner(cfg)
    record_updates(job, runner)
    if runner.init() or runner.run():
        raise SystemExit("Sample Factory gave up.")


if __name__ == "__main__":
    main()
elif __name__ == "__mp_main__":  # One of its child processes, which may be the learner.
    record_updates(Job.from_command_line(), None)
