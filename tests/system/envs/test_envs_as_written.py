"""Envs that were written for other libraries, or for none."""

import pytest

from support.processes import QUICK, fussy, read_lines, sets

LEARN = (
    *sets(actors=1, envs_per_actor=4, ppo__batch_steps=256, seed=1),
    "--target-return",
    9,
    "--steps",
    20_000,
)
OLD = """
import gym, numpy as np
class Old(gym.Env):
    observation_space = gym.spaces.Dict({"cue": gym.spaces.Box(-1, 1, (1,)), "t": gym.spaces.Discrete(11)})
    action_space = gym.spaces.Discrete(2)
    def seed(self, seed):
        self.rng = np.random.default_rng(seed)
    def look(self):
        self.cue = self.rng.uniform(-1, 1, 1).astype("f4")
        return {"cue": self.cue, "t": self.t}
    def reset(self):
        self.t = 0
        return self.look()
    def step(self, action):
        reward, self.t = float(action == (self.cue[0] > 0)), self.t + 1
        return self.look(), reward, self.t == 10, {}
    metadata = {"render.modes": ["human", "rgb_array"]}
    def render(self, mode="human"):
        return np.full((32, 32, 3), 20 * self.t, "u1") if mode == "rgb_array" else None
gym.register("Old-v0", entry_point=Old)
"""


@pytest.mark.parametrize(
    "env",
    [
        fussy("TakesOnlyASeed"),
        fussy("TakesOnlyASeed-v0"),
        [*fussy("TakesNothing"), *sets(max_episode_steps=50)],
        [*fussy("TakesOnlyASeed"), "--shared"],
        fussy("FromAFrame"),
        [*fussy("FromAFrame"), "--shared"],
        ["old.py:Old"],
        ["old.py:Old-v0"],
    ],
    ids=lambda env: " ".join([env[0].rpartition(":")[2], *env[1:]]),
)
def test_it_trains_and_its_scores_repeat(shell, env):
    (shell.cwd / "old.py").write_text(OLD)
    run = shell.train(*env, *LEARN)
    assert run["status"] == "target_reached" and "failed" not in shell.output
    assert shell.score("run")["mean_return"] == run["best_eval_return"]


def test_the_old_gyms_render_is_asked_for_pictures(shell):
    (shell.cwd / "old.py").write_text(OLD)
    shell.train("old.py:Old", *sets(steps=64, ppo__batch_steps=64, eval__actors=0))
    shell.run("play", "run", "--video", "old.mp4")
    assert (shell.cwd / "old.mp4").stat().st_size


def test_reset_options_that_cannot_be_passed_are_not_dropped(shell):
    shell.train(
        *fussy("TakesOnlyASeed"), *QUICK, "--steps", 1, *sets(eval__actors=0, eval__reset_options__a=1)
    )
    assert "reset() takes no `options`" in shell.run("eval", "run", status=2)


def test_a_config_parameter_gets_the_arguments_and_the_envs_place(shell):
    log = shell.cwd / "envs.jsonl"
    env = fussy("Configured", length=4, log=log)
    run = shell.train(*env, *QUICK, "--steps", 20_000, *sets(actors=2, envs_per_actor=2, eval__episodes=1))
    assert run.evals()[-1]["eval_length"] == 4
    places = [tuple(line["place"]) for line in read_lines(log)]
    assert {worker for worker, _ in places} == {1, 2, 3} and {env for _, env in places} == {0, 1}
    assert len(set(places)) == len({(line["pid"], line["place"][1]) for line in read_lines(log)})
