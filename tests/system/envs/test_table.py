"""The example env over a table."""

import runpy
import sys

import numpy as np

from support.processes import NO_EVAL, QUICK, ROOT, sets

EXAMPLE = ROOT / "examples" / "table_env.py"


def test_the_splits_share_no_row_and_episodes_start_anywhere(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    np.save(path := tmp_path / "rows.npy", np.arange(100, dtype=np.float32))
    for split, rows in {"train": range(90), "test": range(90, 100)}.items():
        env = runpy.run_path(str(EXAMPLE))["TableEnv"](str(path), split, episode_steps=3, cost=0)
        before, _ = env.reset(seed=1)
        seen = set(before.flat)
        for _ in range(300):
            after, rewards, _, _, info = env.step(np.full(16, 2))
            assert rewards.tolist() == (before[:, 0] + 1).tolist()
            seen |= {*after.flat, *info.get("final_obs", after).flat}
            before = after
        assert seen == set(rows)


def test_the_example_warns_of_falling_dates_and_sorts_them_when_told(shell, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(shell.cwd / "cache"))
    path = shell.cwd / "prices.csv"
    path.write_text("Date,change\n" + "".join(f"{day}/01/2024,{day}\n" for day in range(30, 0, -1)))
    given = sets(env_args__path=path, env_args__episode_steps=4)
    command = (f"{EXAMPLE}:TableEnv", "--steps", 256, "--actors", 1, *QUICK, *NO_EVAL, *given)
    shell.train(*command, out="falling")
    assert "newest row" in shell.output and "sort_by_date=True" in shell.output
    shell.train(*command, "--set", "env_args.sort_by_date=True", out="sorted")
    assert "newest row" not in shell.output and "Sorted by column 'Date'" in shell.output
    env = runpy.run_path(str(EXAMPLE))["TableEnv"](str(path), "test", episode_steps=1, sort_by_date=True)
    assert env.rows.tolist() == [[28], [29], [30]]


def test_the_example_learns_what_holds_on_unseen_rows(shell, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(shell.cwd / "cache"))
    shell.program(sys.executable, EXAMPLE, "table.csv", "--rows", 10_000, "--columns", 12).finish()
    settings = sets(env_args__path="table.csv", model__hidden=[32])
    run = shell.train(ROOT / "examples" / "table.toml", "--steps", 40_000, "--seed", 1, *settings)
    assert run["eval_return"] > 40  # Chance loses 9 an episode, and the best policy earns 70.
