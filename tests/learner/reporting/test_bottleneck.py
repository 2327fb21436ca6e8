from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from greenroom_core.network.sampling import ActionLayout
from greenroom_core.spaces.kinds import Discrete
from greenroom_learner.algorithms.ppo.update_warnings import Symptoms
from greenroom_learner.reporting.bottleneck import Facts, advise
from support.makers import architecture, box, random_batch

IDLE = Facts(0.1, 0.09, 0, 0, 0, 0.01, 0.01, 2, 8, 8, 0, 0, None, 0.05, 2048, 10, 1, False, True)


@pytest.mark.parametrize(
    ("facts", "bottleneck", "change", "gain", "words"),
    [
        (
            {"env": 0.98},
            "env",
            {"actors": 20, "envs_per_actor": 8},
            10,
            "A GPU will not help: the learner idles 90%",
        ),
        ({"env": 0.98, "load": 0.3}, "env", {"actors": 6, "envs_per_actor": 8}, 3, "up to 6"),
        ({"env": 0.98, "load": 0.95}, "env", None, 10, "On another machine, 18 more actors"),
        ({"env": 0.98, "batch_steps": 64}, "env", None, None, "larger ppo.batch_steps"),
        ({"env": 0.98, "updating": 0.95}, "env", None, None, "nearly as busy"),
        (
            {"simulator": 0.49, "lease": 0.49, "instances": 1, "simulator_busy": 0.98},
            "simulator",
            {"instances": 2},
            2,
            "will not help: the one simulator is 98% busy",
        ),
        (
            {"simulator": 0.98, "instances": 8, "envs": 1, "simulator_busy": 0.25},
            "simulator",
            {"actors": 8},
            4,
            "fewer leases",
        ),
        (
            {"inference": 0.7, "env": 0.29, "envs": 1, "rows": 1},
            "inference",
            {"envs_per_actor": 16},
            2.77,
            "one call serves more",
        ),
        (
            {"updating": 1, "gradient": 0.9, "env": 0.2},
            "learner",
            {"ppo.epochs": 5},
            1 / 0.55,
            "more actors will not help",
        ),
        (
            {"updating": 1, "gradient": 0.9, "env": 0.18, "epochs": 1, "worth_a_gpu": True},
            "learner",
            None,
            None,
            "With a GPU it could be at most about 5 times",
        ),
        ({"updating": 0.5, "env": 0.47, "max_lag": 0}, "learner", {"ppo.max_lag": 1}, 1.78, "in turn"),
        (
            {"inference": 0.7, "env": 0.29, "envs": 1, "rows": 360, "batch_steps": 10**5, "load": 0.3},
            "inference",
            {"actors": 6, "envs_per_actor": 1},
            3,
            "--actors 6 --envs-per-actor 1 gives",
        ),
        (
            {
                "inference": 0.7,
                "simulator": 0.29,
                "actors": 1,
                "rows": 360,
                "instances": 1,
                "batch_steps": 5760,
            },
            "inference",
            {"actors": 4, "envs_per_actor": 1, "instances": 4},
            4,
            "with 4 instances of the simulator",
        ),
        ({"env": 0.98, "envs_fixed": True, "load": 0.3}, "env", {"actors": 6}, 3, "--actors 6 gives"),
        (
            {"env": 0.98, "actors_starved": 0.5, "cores": 2, "other_cores": 1.4, "other_names": ("ffmpeg",)},
            "machine",
            None,
            2,
            "Other programs (ffmpeg) use 1.4 of this machine's 2 cores",
        ),
        ({"env": 0.98, "batch_steps": 64, "cores": 2, "other_cores": 1.9}, "env", None, None, "The env sets"),
        ({"env": 0.98, "batch_steps": 64, "actors_starved": 0.6}, "env", None, None, "wait for a core 60%"),
        ({"env": 0.08}, "network", {"ppo.batch_steps": 8192}, 2.5, "trips"),
    ],
)
def test_each_bottleneck_gets_its_own_advice(facts, bottleneck, change, gain, words):
    found = advise(replace(IDLE, **facts))
    assert (found.bottleneck, found.change, found.gain) == (
        bottleneck,
        change,
        gain and pytest.approx(gain, 0.01),
    )
    assert words in str(found)


shares, counts = st.floats(0, 1), st.integers(1, 4096)


@settings(max_examples=300)
@given(
    st.builds(
        Facts,
        *(
            st.floats(1e-6, 1),
            *[shares] * 6,
            *[counts] * 3,
            st.integers(0, 9),
            shares,
            st.none() | st.floats(0, 2),
        ),
        *(shares, counts, counts, st.integers(0, 2), st.booleans(), st.booleans()),
    )
)
def test_any_timers_give_a_verdict_that_never_promises_a_loss(facts):
    found = advise(replace(facts, gradient=facts.gradient * facts.updating))
    assert found.bottleneck in ("env", "simulator", "inference", "network", "learner")
    assert found.gain is None or 1 <= found.gain <= 1000
    assert found.gain or not found.change


STEADY, NOISE = np.sin(np.arange(200) / 9), np.random.default_rng(0).normal(size=200)
HEALTHY = {
    "entropy": 0.6,
    "kl": 0.01,
    "explained_variance": 0.5,
    "run_fraction": 0.1,
    "rewards": STEADY,
    "returns": [1.0, 2.0],
}


def symptoms(updates, action=None, resumed=False):
    watcher, found = Symptoms(ActionLayout(action or Discrete(2)), resumed=resumed), []
    batch = random_batch(architecture(box(1), Discrete(2)), 200, np.random.default_rng(0))
    for update in updates:
        figures = HEALTHY | update
        its_batch = replace(batch, rewards=figures["rewards"], episode_returns=np.array(figures["returns"]))
        found += watcher.read(figures, its_batch, figures["run_fraction"])
    return found


@pytest.mark.parametrize(
    ("updates", "action", "words"),
    [
        ([{}] + [{"entropy": 0.001}] * 50, None, "stopped exploring"),
        ([{}] + [{"entropy": -8}] * 50, box(3), "stopped exploring"),
        ([{"kl": 2.0}] * 50, None, "their KL is 2"),
        ([{"explained_variance": 0.01}] * 50, None, "critic explains nothing"),
        ([{"rewards": 0 * NOISE, "explained_variance": 0}] * 50, None, "has been zero"),
        ([{"rewards": 0 * NOISE, "run_fraction": 0.4}], None, "has been zero"),
        ([{"returns": [-200.0] * 4}] * 50, None, "never varied: all 128 episodes gave -200"),
    ],
)
def test_each_symptom_is_named_once_and_alone(updates, action, words):
    (found,) = symptoms(updates, action)
    assert words in found


def test_what_healthy_runs_do_raises_no_alarm():
    assert not symptoms([{"kl": 2.0}, {}] * 50)
    assert not symptoms([{}] + [{"explained_variance": -1, "entropy": 0, "run_fraction": 0.6}] * 50)
    assert not symptoms([{"entropy": 0}] * 50, Discrete(1))
    assert not symptoms([{}] + [{"entropy": -3}] * 50, box(3))
    assert not symptoms([{}] + [{"rewards": 0 * NOISE}] * 50)
    assert not symptoms([{"rewards": 0 * NOISE}] * 9 + [{"explained_variance": 0}] * 50, resumed=True)
    assert not symptoms([{"returns": [-500.0] * 4}] * 25 + [{}] * 50)


def test_the_critic_is_not_blamed_for_rewards_that_are_noise_or_constant():
    assert not symptoms([{"explained_variance": 0, "rewards": NOISE}] * 50)
    assert not symptoms([{"explained_variance": 0, "rewards": 1 + 0 * NOISE}] * 50)
