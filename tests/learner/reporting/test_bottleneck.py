import re
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from greenroom_core.settings import load
from greenroom_learner.algorithms import table
from greenroom_learner.algorithms.algorithm import Remedies
from greenroom_learner.reporting.bottleneck import Facts, find_verdict


def remedies(epochs):
    return table.choose(load.validate({"env": "A-v0", "ppo": {"epochs": epochs}})).remedies


IDLE = Facts(0.1, 0.09, 0, 0, 0, 0.01, 0.01, 2, 8, 8, 0, 0, None, 0.05, 2048, 1, remedies(10), False, True)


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
        ({"env": 0.98, "machines_busy": 0.5}, "env", {"actors": 20, "envs_per_actor": 8}, 10, "are free"),
        ({"env": 0.98, "machines_busy": 0.85}, "env", None, 10, "cores are full. On another machine"),
        ({"env": 0.98, "actors_starved": 0.3}, "env", None, 10, "cores are full. On another machine"),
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
            {"updating": 1, "gradient": 0.9, "env": 0.18, "remedies": remedies(1), "worth_a_gpu": True},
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
        ({"env": 0.08, "remedies": Remedies()}, "network", None, None, "A shorter link would help"),
        ({"env": 0.98, "batch_steps": 64, "remedies": Remedies()}, "env", None, None, "with a larger batch."),
    ],
)
def test_each_bottleneck_gets_its_own_advice(facts, bottleneck, change, gain, words):
    found = find_verdict(replace(IDLE, **facts))
    assert (found.bottleneck, found.change, found.gain) == (
        bottleneck,
        change,
        gain and pytest.approx(gain, 0.01),
    )
    assert words in str(found)


@pytest.mark.parametrize(
    ("facts", "words"),
    [
        ({"env": 0.98}, "up to 6: `greenroom scale 6` gives"),
        ({"env": 0.98, "processes": 4}, "up to 6: `greenroom scale 2` gives"),
        ({"inference": 0.98, "instances": 6, "envs": 3}, "`greenroom scale 6` with --envs-per-actor 1 gives"),
    ],
)
def test_in_a_cluster_it_names_the_command_that_adds_containers(facts, words):
    assert words in find_verdict(replace(IDLE, load=0.3, scale_command="greenroom scale N", **facts)).advice


def under_sac(env_steps=0, **sac):
    algorithm = table.choose(load.validate({"env": "A-v0", "algorithm": "sac", "sac": sac}))
    batches, pace = algorithm.usual_batches, algorithm.replay_pace(env_steps)
    return {
        "batch_steps": batches.batch_steps,
        "max_lag": batches.max_lag,
        "remedies": algorithm.remedies,
        "pace": pace,
    }


BUSY, FAST = {"updating": 1, "gradient": 0.9}, {"min_replay_ratio": 0.125, "early_replay_ratio": 1}
ONE_SIMULATOR = {"simulator": 0.97, "instances": 1, "actors": 1, "simulator_busy": 0.95}


@pytest.mark.parametrize(
    ("facts", "bottleneck", "change", "words"),
    [
        (
            under_sac() | BUSY | {"env": 0.1, "replay_ratio": 1},
            "learner",
            {"sac.min_replay_ratio": 0.5},
            "must take 1 gradient step for each env step.* 1.8 times the rate, but learns less",
        ),
        (
            under_sac(**FAST) | BUSY | {"env": 0.1, "replay_ratio": 1},
            "learner",
            {"sac.early_replay_ratio": 0.5},
            "must take 1 gradient step",
        ),
        (
            under_sac(10**5, **FAST) | BUSY | {"env": 0.1, "replay_ratio": 0.126},
            "learner",
            {"sac.min_replay_ratio": 0.0625},
            "must take 0.125 gradient steps",
        ),
        (
            under_sac() | BUSY | {"env": 0.96, "replay_ratio": 4},
            "env",
            {"actors": 8, "envs_per_actor": 8},
            "has time for 4 gradient steps for each env step, and a higher rate would lower that",
        ),
        (
            under_sac() | BUSY | ONE_SIMULATOR | {"replay_ratio": 5, "load": 0.55, "learner_load": 0.5},
            "simulator",
            {"instances": 2},
            "has time for 5 gradient steps.*about 2.0 times",
        ),
        (
            under_sac() | ONE_SIMULATOR | {"replay_ratio": 8},
            "simulator",
            {"instances": 2},
            "A GPU will not help.* rests after 8 gradient steps .*sac.max_replay_ratio",
        ),
        (under_sac() | BUSY | {"env": 0.2, "replay_ratio": 6}, "network", None, "the learner keeps up"),
        (
            under_sac(max_replay_ratio=1) | {"updating": 0.5, "env": 0.47, "replay_ratio": 1},
            "learner",
            {"sac.max_replay_ratio": 2},
            "in turn",
        ),
        (under_sac(max_replay_ratio=1) | {"env": 0.01}, "network", {"sac.turn_steps": 64}, "trips"),
    ],
)
def test_a_learner_that_replays_is_blamed_only_for_the_gradient_steps_that_it_owes(
    facts, bottleneck, change, words
):
    found = find_verdict(replace(IDLE, **facts))
    assert (found.bottleneck, found.change) == (bottleneck, change)
    assert re.search(words, str(found))


def test_another_algorithm_is_advised_only_where_the_env_sets_the_pace():
    slow = replace(IDLE, for_slow_env="Try another.")
    assert find_verdict(replace(slow, env=0.98)).advice.endswith(" Try another.")
    assert find_verdict(replace(slow, **ONE_SIMULATOR)).advice.endswith(" Try another.")
    assert "Try another" not in str(find_verdict(replace(slow, **BUSY)))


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
        *(
            shares,
            counts,
            st.integers(0, 2),
            counts.map(remedies) | st.just(Remedies()),
            st.booleans(),
            st.booleans(),
        ),
    )
)
def test_any_timers_give_a_verdict_that_blames_a_large_share_and_never_promises_a_loss(facts):
    found = find_verdict(replace(facts, gradient=facts.gradient * facts.updating))
    parts = {"env": facts.env, "simulator": facts.simulator + facts.lease, "inference": facts.inference}
    mostly_trips = facts.updating + facts.acting < 0.6
    spent = parts | {"learner": facts.updating, "network": 1 if mostly_trips else facts.transport}
    assert spent[found.bottleneck] >= max(parts.values())
    assert found.gain is None or 1 <= found.gain <= 1000
    assert found.gain or not found.change


@settings(max_examples=200)
@given(
    st.fixed_dictionaries(
        dict.fromkeys(("gradient", "env", "simulator", "inference", "transport", "learner_load"), shares)
        | {"updating": st.floats(1e-6, 1), "load": st.none() | st.floats(1, 2), "rows": counts}
        | {"replay_ratio": st.floats(0, 9), "worth_a_gpu": st.booleans()}
    ),
    st.sampled_from([under_sac(), under_sac(**FAST), under_sac(max_replay_ratio=1)]),
)
def test_a_verdict_on_sac_names_only_what_sac_has(times, algorithm):
    times["gradient"] *= times["updating"]
    found = find_verdict(replace(IDLE, **times, **algorithm))
    assert not re.search(r"\bppo|batch|epoch|torchrun", str(found))
    assert found.gain is None or 1 <= found.gain <= 1000
