"""A vector env over a big table, which all actors share. Make a table, and train on it:

python examples/table_env.py table.npy
greenroom train examples/table.toml

A step shows a row, and the agent sells, stays out or buys. The first column is the change in price that led
up to a row, so the reward is the position times the next row's first value.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray

import greenroom

Array = NDArray[Any]


class TableEnv(VectorEnv[Array, Array, Array]):
    """Episodes start at random rows of their split. "test" is the last `held_out` of the table.

    It is the end, and not a random sample, because neighbouring rows of a time series give each other away.
    For a file whose newest row comes first, give `sort_by_date`. It and `date_order` go to `load_table`.
    """

    def __init__(
        self,
        path: str = "table.npy",
        split: str = "train",
        envs: int = 16,
        episode_steps: int = 128,
        held_out: float = 0.1,
        cost: float = 0.1,
        sort_by_date: bool | str = False,
        date_order: Literal["dmy", "mdy", "ymd"] | None = None,
    ) -> None:
        if split not in ("train", "test") or not 0 < held_out < 1 or min(envs, episode_steps) < 1:
            raise greenroom.UsageError(
                'split is "train" or "test", held_out is between 0 and 1, and envs and episode_steps are at '
                "least 1."
            )
        if not Path(path).expanduser().exists():
            raise greenroom.UsageError(f"There is no {path}. To make one: python {__file__} {path}")
        values = greenroom.load_table(path, sort_by_date=sort_by_date, date_order=date_order).values
        boundary = round(len(values) * (1 - held_out))
        # A slice is a view. Arithmetic on the whole table would give each process a copy.
        self.rows = np.asarray(values[:boundary] if split == "train" else values[boundary:])
        if len(self.rows) <= episode_steps:
            raise greenroom.UsageError(
                f"The {split} split of {path} has {len(self.rows)} rows, too few for episode_steps = "
                f"{episode_steps}."
            )
        self.num_envs, self.episode_steps, self.cost = envs, episode_steps, cost
        self.metadata = {"autoreset_mode": AutoresetMode.SAME_STEP}
        self.single_observation_space = gym.spaces.Box(-np.inf, np.inf, values.shape[1:])
        self.single_action_space = gym.spaces.Discrete(3)
        self.observation_space = batch_space(self.single_observation_space, envs)
        self.action_space = batch_space(self.single_action_space, envs)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Array, dict[str, Any]]:
        super().reset(seed=seed)
        self.at = self.np_random.integers(len(self.rows) - self.episode_steps, size=self.num_envs)
        self.steps = 0
        return self.rows[self.at], {}

    def step(self, actions: Array) -> tuple[Array, Array, Array, Array, dict[str, Any]]:
        self.at += 1
        self.steps += 1
        observations, positions = self.rows[self.at], actions - 1
        rewards = positions * observations[:, 0] - self.cost * np.abs(positions)
        # The market goes on, so the end is a truncation. Episodes are equally long, and all end together.
        truncated = np.full(self.num_envs, self.steps == self.episode_steps)
        info = {}
        if truncated[0]:
            info = {"final_obs": observations, "_final_obs": truncated}
            observations, _ = self.reset()
        return observations, rewards, np.zeros(self.num_envs, bool), truncated, info


def synthetic_blocks(rows: int, columns: int, seed: int) -> Iterator[Array]:
    """Noise, in which columns 1 to 4 foretell most of the next change. The best policy earns 0.55 a step."""
    generator, foretold = np.random.default_rng(seed), 0.0
    for start in range(0, rows, 2000):
        block = generator.standard_normal((min(2000, rows - start), columns), np.float32)
        signal = block[:, 1:5].sum(axis=1) / 2
        block[:, 0] = 0.8 * np.append(foretold, signal[:-1]) + 0.6 * block[:, 0]
        foretold = signal[-1]
        yield block


def write_table(path: Path, rows: int = 600_000, columns: int = 300, seed: int = 0) -> None:
    """As .npy or, under any other name, as CSV. It holds one block in memory at a time."""
    with path.open("xb") as file:
        if path.suffix == ".npy":
            header = {"descr": np.dtype(np.float32).str, "fortran_order": False, "shape": (rows, columns)}
            np.lib.format.write_array_header_1_0(file, header)
        else:
            file.write(",".join(["change", *(f"x{index}" for index in range(1, columns))]).encode() + b"\n")
        for block in synthetic_blocks(rows, columns, seed):
            if path.suffix == ".npy":
                file.write(block.data)
            else:
                np.savetxt(file, block, "%.4f", ",")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Writes a synthetic table for TableEnv.")
    parser.add_argument("path", type=Path, help="a new .npy or .csv file")
    parser.add_argument("--rows", type=int, default=600_000)
    parser.add_argument("--columns", type=int, default=300)
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    if given.path.exists() or given.rows < 1 or given.columns < 5:
        parser.error("the file must be new, and have at least 1 row and 5 columns")
    write_table(given.path, given.rows, given.columns, given.seed)
