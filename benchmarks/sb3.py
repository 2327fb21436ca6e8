"""Stable-Baselines3's side of each workload. DummyVecEnv is its fastest for an env this cheap."""

import argparse
import json
import os
import time

import torch
from stable_baselines3 import PPO
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy


class Clock(BaseCallback):
    """Notes the time and the steps at the end of each update."""

    def __init__(self) -> None:
        super().__init__()
        self.marks: list[tuple[float, int]] = []

    def _on_rollout_start(self) -> None:
        if self.num_timesteps:
            self.marks.append((time.monotonic(), self.num_timesteps))

    def _on_step(self) -> bool:
        return True


class StopAtTarget(BaseCallback):
    """Plays 20 greedy episodes side by side, which is several times quicker than one after another."""

    def __init__(self, every_steps: int, seed: int) -> None:
        super().__init__()
        self._every_steps = every_steps
        self._envs = make_vec_env("CartPole-v1", 20, seed=seed + 1000)
        self.reached = False

    def _on_rollout_start(self) -> None:
        if self.num_timesteps and self.num_timesteps % self._every_steps == 0:
            returns, _ = evaluate_policy(self.model, self._envs, 20, return_episode_rewards=True)
            self.reached = bool(torch.tensor(returns).mean() >= 475)

    def _on_step(self) -> bool:
        return not self.reached


def throughput(seed: int, steps: int) -> dict[str, object]:
    envs = make_vec_env("CartPole-v1", 64, seed=seed)
    model = PPO("MlpPolicy", envs, n_steps=128, batch_size=2048, n_epochs=4, seed=seed, device="cpu")
    model.learn(steps, clock := Clock())
    return {"marks": clock.marks}


def solve(seed: int, eval_every: int) -> dict[str, object]:
    """With the RL Baselines3 Zoo's settings for CartPole."""
    model = PPO(
        "MlpPolicy",
        make_vec_env("CartPole-v1", 8, seed=seed),
        n_steps=32,
        batch_size=256,
        n_epochs=20,
        gamma=0.98,
        gae_lambda=0.8,
        learning_rate=lambda left: 1e-3 * left,
        clip_range=lambda left: 0.2 * left,
        seed=seed,
        device="cpu",
    )
    model.learn(100_000, stop := StopAtTarget(eval_every, seed))
    return {"reached": stop.reached, "env_steps": model.num_timesteps}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", choices=["throughput", "solve"])
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--steps", type=int, default=160_000)
    parser.add_argument("--eval-every", type=int, default=512)
    parser.add_argument("--threads", type=int, default=1)
    args = parser.parse_args()
    torch.set_num_threads(args.threads)
    if args.workload == "throughput":
        result = throughput(args.seed, args.steps)
    else:
        result = solve(args.seed, args.eval_every)
    print(json.dumps(result), flush=True)
    os._exit(0)  # Greenroom skips the interpreter's teardown too.


if __name__ == "__main__":
    main()
