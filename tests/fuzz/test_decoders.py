"""The fuzz targets as seeded property tests, and an example of each kind of bad input."""

import dataclasses
import json
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fuzz import rigs, targets
from fuzz.damage import Dice
from greenroom_core.base import arrays, limits
from greenroom_core.base.timers import Timer
from greenroom_core.protocol import messages as m
from greenroom_core.protocol import sim_messages
from greenroom_core.runs import checkpoint
from greenroom_core.wire.services import LEARNER

PLAIN, _, STACKED, *_ = rigs.DESIGNS
HELLO, ANSWER = (json.dumps(each).encode() for each in (targets.HELLO, targets.ANSWER))


@pytest.mark.parametrize("name", targets.ALL)
def test_spoilt_input_costs_only_its_sender(name):
    refused = []

    @settings(max_examples=150)
    @given(st.binary(min_size=96, max_size=96))
    def check(choices):
        refused.append(bool(targets.ALL[name](Dice(choices))))

    check()
    # A target has its checks of what is taken and of what is refused, and each must have had its turn.
    assert min(refused.count(True), refused.count(False)) >= 5, refused.count(True)


@pytest.mark.parametrize("design", rigs.DESIGNS)
def test_unspoilt_input_is_taken(design):
    assert targets.check_fragment(design, rigs.fragment(design)) is None
    assert targets.check_weights(design, targets.sound_weights(design)) is None
    assert targets.check_checkpoint(targets.sound_checkpoint(design)) is None
    assert targets.check_lines(HELLO, ANSWER) is None


@pytest.fixture
def thrifty():
    tracemalloc.start()
    yield
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50 * 2**20


@pytest.mark.parametrize(
    ("design", "change", "complaint"),
    [
        (PLAIN, {"rewards": np.array(0, np.float32)}, "do not add up"),
        (PLAIN, {"infos": np.ones(3)}, "infos is not"),
        (PLAIN, {"envs": limits.ENVS + 1}, "limit of 1,048,576"),
        (
            PLAIN,
            {"episode_returns": np.zeros(2**21), "episode_lengths": np.ones(2**21, int)},
            "episodes pass",
        ),
        (STACKED, {"shifted": np.arange(5) > 0}, "not the frames"),
    ],
)
def test_a_malformed_fragment_is_named(design, change, complaint):
    data = LEARNER.to_server.encode(dataclasses.replace(rigs.fragment(design), **change))
    assert complaint in targets.check_fragment(design, data)


def test_timers_of_next_to_no_time_leave_the_verdict_sound():
    def report(whole, env):
        return m.Report((Timer("", whole, 1), Timer("env", env, 1)), (), 1e11)

    said = [m.Join(m.ACTOR, "suspect"), m.Ready(PLAIN.spaces, 1), report(5e-324, 1e11), report(1e-9, 1e11)]
    targets.check_messages(PLAIN, said)


def test_what_is_odd_in_a_report_is_left_out():
    learner = rigs.Learner(PLAIN)
    suspect, sound = learner.worker(), Timer("env", 1.0, 1)
    odd = Timer("env", np.nan, 1), Timer("env", -1.0, 1), Timer("a/" * 5000, 1.0, 1)
    suspect.say(m.Report((*odd, sound), (), np.inf))
    now = learner.hub.snapshot()
    assert (now.actor_timers[None], now.cpu_seconds, suspect.refusal) == ((sound,), 0, None)


def test_a_malformed_score_goes_to_another_evaluator():
    learner = rigs.Learner(PLAIN)
    _, suspect, honest = learner.worker(), learner.worker(m.EVALUATOR), learner.worker(m.EVALUATOR)
    suspect.say(m.Score(0, np.ones(2, bool), np.ones(2, np.int64), 0, 0.1))
    assert "2 returns as floats" in suspect.refusal
    honest.say(m.Score(honest.heard[-1].version, np.full(2, 7.0), np.ones(2, np.int64), 0, 0.1))
    assert learner.metrics.eval_return == 7


def test_deep_reset_options_leave_the_instance_free():
    deep = sim_messages.Reset(1, options='{"a":' * 900 + "1" + "}" * 900)
    assert "limit of 64 levels" in targets.check_calls([(deep, True)])


@pytest.mark.parametrize(
    ("first", "second", "complaint"),
    [
        ({"action_space": {"type": "box", "shape": [], "low": 1e300}}, {}, "finite numbers between"),
        ({"action_space": {"type": "multi_discrete", "nvec": [2**20] + [2] * 10**4}}, {}, "most choices"),
        (
            {"action_space": {"type": "multi_discrete", "nvec": ["x" * 10**5] + [2] * 10**4}},
            {},
            "only numbers",
        ),
        ({}, {"obs": {"eye": {"base64": "", "shape": [10**300] * 1000}, "rest": [0] * 3}}, "larger than any"),
        ({}, {"info": json.loads('{"a":' * 100 + "1" + "}" * 100)}, "limit of 64 levels"),
        ({}, {"error": "\ud800"}, r"\ud800"),
    ],
)
def test_a_malformed_line_is_named(first, second, complaint, thrifty):
    both = (json.dumps(each).encode() for each in (targets.HELLO | first, targets.ANSWER | second))
    assert complaint in targets.check_lines(*both)


def spoilt(data, tensors, design, header):
    found, said = arrays.unpack(data)
    kept = {name: each for name, each in (found | tensors).items() if each is not None}
    return targets.signed(kept, said | {"architecture": said["architecture"] | design} | header)


def spaces(observation):
    return {"spaces": {"observation": observation, "action": {"type": "discrete", "n": 3, "start": 0}}}


@pytest.mark.parametrize(
    ("tensors", "design", "complaint"),
    [
        ({}, {"hidden": [2**20, 2**20]}, "calls for policy.0.weight of shape [1048576, 3]"),
        ({}, {"memory": "lstm", "memory_size": 2**30}, "calls for memory.weight_ih_l0"),
        ({}, {"hidden": "wide"}, "cannot have 'wide' as hidden"),
        ({}, {"images": [""]}, "as images"),
        ({}, spaces({"type": "discrete", "n": 2**40, "start": 0}), "limit of 33,554,432 values"),
        ({}, spaces({"type": "multi_discrete", "nvec": 1, "dtype": "(9999,9999)i8"}), "not a dtype"),
        ({}, spaces({"type": "box"}), "spaces are malformed"),
        ({"policy.1.bias": None}, {}, "calls for policy.1.bias"),
        ({"policy.1.bias": np.full(3, np.nan)}, {}, "finite numbers"),
        ({"observation.variance": -np.ones(3)}, {}, "negative"),
    ],
)
def test_a_network_that_is_not_as_described_is_named(tensors, design, complaint, thrifty):
    assert complaint in targets.check_weights(
        PLAIN, spoilt(targets.sound_weights(PLAIN), tensors, design, {})
    )
    assert complaint in targets.check_checkpoint(spoilt(targets.sound_checkpoint(PLAIN), tensors, design, {}))


def test_weights_for_another_env_or_network_are_refused():
    assert "other spaces" in targets.check_weights(PLAIN, targets.sound_weights(STACKED))
    other = spoilt(targets.sound_weights(PLAIN), {}, {"activation": "relu"}, {})
    assert "another architecture" in targets.check_weights(PLAIN, other, first=False)


@pytest.mark.parametrize(
    ("tensors", "header", "complaint"),
    [
        ({}, {"counters": None}, "counters are missing"),
        ({}, {"counters": {"env_steps": "many"}}, "'many' as env_steps"),
        ({}, {"counters": {"updates": 2**63}}, "as updates"),
        ({}, {"settings": "env ="}, "damaged"),
        ({}, {"eval_return": [1]}, "its score"),
        ({"adam.mean.critic.0.bias": None}, {}, "calls for adam.mean.critic.0.bias"),
        ({"value.std": np.array(1e300)}, {}, "value.std cannot be 1e+300"),
        ({"observation.count": np.array(-4.0)}, {}, "observation.count cannot be -4"),
    ],
)
def test_a_checkpoint_that_could_not_be_resumed_is_named(tensors, header, complaint):
    assert complaint in targets.check_checkpoint(spoilt(targets.sound_checkpoint(PLAIN), tensors, {}, header))


def test_a_file_too_large_for_a_checkpoint_is_not_read(tmp_path, thrifty):
    with (tmp_path / "film").open("wb") as sparse:
        sparse.truncate(limits.CHECKPOINT_BYTES + 1)
    with pytest.raises(checkpoint.DamagedCheckpoint, match="over the limit of 4,096 MiB"):
        checkpoint.read(tmp_path / "film")
