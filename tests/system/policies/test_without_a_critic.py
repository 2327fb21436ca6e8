"""The checkpoint of an algorithm that has no value network."""

import numpy as np
import pytest

import greenroom
from greenroom_core.base.errors import UsageError
from greenroom_core.runs import checkpoint
from greenroom_core.spaces.kinds import Box, Discrete
from greenroom_learner.networks.initial import acting_tensors
from support import untrained
from support.makers import architecture, learner

LIMITS = np.array([4.8, np.inf, 0.41887903, np.inf], "f4")
CARTPOLE = architecture(Box((4,), -LIMITS, LIMITS), Discrete(2))
OWN = {"critic.q1.0.weight": np.ones((3, 5), "f4"), "tries": np.array(-7)}


def test_it_acts_is_scored_and_exported_and_has_no_value(shell):
    folder = untrained.run(shell.cwd / "run", CARTPOLE, acting_tensors(CARTPOLE, 0) | OWN)
    found = checkpoint.read(folder.best).tensors
    np.testing.assert_equal({name: found[name] for name in OWN}, OWN)
    policy = greenroom.load_policy(folder.path)
    assert policy.act(np.zeros(4)) == 0  # The outputs are the biases, which are equal.
    with pytest.raises(UsageError, match=r"has no value\(\).*no critic"):
        policy.value(np.zeros(4))
    assert "3 episodes" in shell.run("eval", "run", "--episodes", "3")
    shell.run("export", "run", "--onnx", "policy.onnx")
    assert (shell.cwd / "policy.onnx").stat().st_size


@pytest.mark.parametrize(
    ("part", "missing"),
    [
        ("critic.2.bias", "critic.0.weight"),
        ("value.std", "critic.0.weight"),
        ("adam.steps", "adam.mean.policy.0.weight"),
    ],
)
def test_a_part_of_the_critic_or_the_optimiser_calls_for_the_rest(tmp_path, part, missing):
    tensors = acting_tensors(CARTPOLE, 0) | {part: learner(CARTPOLE).state()[part]}
    with pytest.raises(checkpoint.DamagedCheckpoint, match=f"calls for {missing}"):
        checkpoint.read(untrained.run(tmp_path, CARTPOLE, tensors).best)


def test_the_optimiser_of_a_policy_alone_is_whole(tmp_path):
    state = learner(CARTPOLE).state()
    kept = {name: each for name, each in state.items() if "critic." not in name and "value." not in name}
    assert checkpoint.read(untrained.run(tmp_path, CARTPOLE, kept).best).tensors.keys() == kept.keys()
