"""What users really bring: each kind in training, in evaluation, through a handle and after a resume."""

import functools
import tomllib

import gymnasium as gym
import numpy as np
import pytest

import exotic
import greenroom
from support.processes import EXOTIC, NO_EVAL, QUICK, REPEATABLE, ROOT, ZOO, sets, zoo

SMALL = sets(ppo__batch_steps=512, ppo__minibatch_steps=128, ppo__epochs=4, ppo__learning_rate=3e-3)


def play(policy, env, episodes=40):
    total = 0
    for seed in range(episodes):
        (seen, info), over = env.reset(seed=seed), False
        policy.reset()
        while not over:
            assert np.isfinite(policy.value(seen))
            seen, reward, over, _, info = env.step(policy.act(seen, action_mask=info.get("action_mask")))
            total += reward
    return total / episodes


@pytest.mark.parametrize(
    "model",
    [{"model__memory": "lstm"}, {"model__memory": "gru", "model__module": f"{EXOTIC}:encoder"}],
    ids=["cnn", "own"],
)
def test_nested_spaces_pixels_memory_and_masks_are_learned_and_go_through_a_handle(shell, model):
    """Without memory, or without eyes, Puzzle pays at most 3.5."""
    keys = ["earned.cue", "earned.side"]
    run = shell.train(
        f"{EXOTIC}:Puzzle", "--steps", 16_000, *REPEATABLE, *SMALL, *sets(log_info=keys, **model)
    )
    assert run["eval_return"] > 3.75
    assert run.evals()[-1]["info"] == {"earned.cue": 1, "earned.side": 1}
    assert run.updates()[0]["info"]["earned.cue"] == pytest.approx(0.5, abs=0.15)
    assert play(greenroom.load_policy(run.path, "last"), exotic.Puzzle()) > 3.75

    many = gym.vector.SyncVectorEnv([exotic.Puzzle] * 3)
    seen, info = many.reset(seed=0)
    assert many.step(greenroom.load_policy(run.path).act(seen, action_mask=info["action_mask"]))[1].shape == (
        3,
    )

    handle = shell.host(f"{EXOTIC}:Puzzle").handle
    with greenroom.connect(handle) as env:
        assert (env.observation_space, env.action_space) == (
            exotic.Puzzle.observation_space,
            exotic.Puzzle.action_space,
        )
        assert play(greenroom.load_policy(run.path, "last"), env) > 3.75
    shell.train(handle, "--resume", "--steps", run["env_steps"] + 512, *sets(ppo__learning_rate=1e-4))
    assert run.updates()[-1]["info"]["earned.cue"] > 0.85
    assert run["steps_lost"] == 0
    found = shell.score("run", "--checkpoint", "last")
    assert found["mean_return"] > 3.75
    assert found["info"]["earned.side"] == 1
    assert "model.memory" in shell.run(
        "train", "--resume", "--out", "run", *sets(model__memory="none"), status=2
    )


def test_pixels_learn(shell):
    """tests/gpu has them with channels first."""
    options = sets(eval__every_steps=512, eval__episodes=40)
    run = shell.train(
        f"{EXOTIC}:Catch", "--steps", 40_000, "--target-return", 1, *REPEATABLE, *SMALL[:6], *options
    )
    assert run["status"] == "target_reached"
    assert "a CNN for observation" in shell.output


def test_blackjack_trains_and_text_is_refused_by_its_key(shell):
    """A random player loses 0.39 a hand."""
    run = shell.train("Blackjack-v1", "--steps", 12_000, *REPEATABLE, *SMALL, *NO_EVAL)
    assert np.mean([line["train_return"] for line in run.updates()[-10:]]) > -0.2
    assert greenroom.load_policy(run.path).act((21, 5, 0)) == 0
    assert "observation_space['radio'][1] is Text" in shell.run("train", *zoo("Chatty"), status=2)


def test_a_mask_from_a_method_holds_through_a_shared_simulator(shell):
    run = shell.train(f"{EXOTIC}:Picky", "--shared", "--steps", 500, *QUICK, *sets(env_args__way="method"))
    assert "illegal" not in shell.output
    assert "The env has action masks" in shell.output
    assert run.updates()[0]["entropy"] == pytest.approx(np.log(2), abs=0.02)
    assert run["eval_return"] >= 1
    with pytest.raises(greenroom.UsageError, match="mask is empty"):
        greenroom.load_policy(run.path).act([0], action_mask=np.zeros(1400))
    with pytest.warns(match="trained with action masks"):
        greenroom.load_policy(run.path).act([0])


def test_a_pettingzoo_world_is_learned_here_and_resumed_behind_a_handle(shell):
    run = shell.train(f"{EXOTIC}:Relay", "--steps", 6000, *SMALL, *sets(log_info=["pace"]))
    assert (run["eval_return"], run["steps_lost"]) == (3, 0)
    assert shell.score("run")["mean_length"] == 3
    shell.train(shell.host(f"{EXOTIC}:Relay").handle, "--resume", "--steps", run["env_steps"] + 512)
    assert run["eval_return"] == 3
    assert run.updates()[-1]["info"] == run.evals()[-1]["info"] == {"pace": 2}


def test_the_swarm_example_fills_its_batch_from_130_agents(shell):
    run = shell.train(ROOT / "examples" / "swarm.toml", "--steps", 180_000, *sets(ppo__epochs=1))
    assert "from 2 actors (each" in shell.output and "joined with 1 world of agents" in shell.output
    (update,) = run.updates()
    assert 180_000 <= update["batch_steps"] <= 180_130
    assert update["batch_episodes"] > 2900
    assert run.evals()[-1]["episodes"] == 65


def test_wrappers_and_a_time_limit_hold_for_envs_hosts_and_handles(shell):
    (shell.cwd / "run.toml").write_text(
        f"env = '{ZOO}:Counter'\nmax_episode_steps = 2\nlog_info = ['profit']\n"
        f"wrappers = ['{EXOTIC}:Scaled', "
        f"{{ name = 'gymnasium.wrappers:FrameStackObservation', stack_size = 3 }}]\n"
    )
    for out, more in (("own", ()), ("shared", ("--shared",))):
        run = shell.train("run.toml", "--steps", 500, *QUICK, *more, out=out)
        assert run["train_return"] == run["eval_return"] == 20
        assert "Observations are Box(0, 1e+06, (3, 1)" in shell.output
        assert "log_info names profit, but" in shell.output
    handle = shell.host(*zoo("Counter")).handle
    assert shell.score("own", "--env", handle)["mean_return"] == 20


def test_python_takes_wrappers_as_objects(tmp_path):
    wrappers = [exotic.Scaled, functools.partial(exotic.Scaled, by=2)]
    run = greenroom.train(
        exotic.Lives, wrappers=wrappers, steps=1, ppo={"batch_steps": 256}, out=tmp_path, quiet=True
    )
    assert run.summary["eval_return"] == 600


def test_an_ale_id_chooses_the_atari_preset_which_a_host_and_a_resume_keep(shell):
    small = sets(
        ppo__batch_steps=256, ppo__epochs=1, envs_per_actor=2, actors=1, eval__episodes=1, eval__max_steps=30
    )
    run = shell.train("ALE/Breakout-v5", "--steps", 256, *small)
    settings = tomllib.loads(run.config.read_text())
    assert (settings["preset"], settings["ppo"]["clip"], settings["ppo"]["epochs"]) == ("atari", 0.1, 1)
    assert run.newest().checkpoint.tensors["encoder.0.3.weight"].shape == (512, 3136)
    shell.train(shell.host("ALE/Breakout-v5").handle, "--resume", "--steps", run["env_steps"] + 256)
    assert all(line["batch_episodes"] > run["episodes"] for line in run.updates())
    assert "episodes/batch" in shell.output


def test_a_budget_that_ends_before_any_episode_is_warned_of(shell):
    shell.train("Pendulum-v1", "--steps", 1000, *QUICK, *NO_EVAL, *sets(actors=1, envs_per_actor=16))
    assert shell.output.count("each of 16 envs about 62 steps, and an episode can last 200") == 1
