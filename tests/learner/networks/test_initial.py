import numpy as np
import pytest

from greenroom_core.network.policy import ActingPolicy, to_weights
from greenroom_core.network.scaling import Scaling
from greenroom_core.network.weights import WeightsReader
from greenroom_learner.networks.initial import acting_tensors
from support.makers import learner, observations
from support.networks import KINDS


@pytest.mark.parametrize("kind", ["mlp", "mixed", "cnn", "lstm", "gru", "own-lstm"])
def test_an_actor_can_act_on_the_first_tensors_and_training_starts_from_them(kind):
    design = KINDS[kind]
    tensors = acting_tensors(design, 1)
    np.testing.assert_equal(tensors, learner(design).policy())
    assert (acting_tensors(design, 2)["policy.0.weight"] != tensors["policy.0.weight"]).any()
    policy = ActingPolicy(*WeightsReader(design.spaces).read(to_weights(0, design, tensors).data))
    rng = np.random.default_rng(0)
    assert np.isfinite(policy.decide(observations(design.spaces.observation, 3, rng), rng).log_probs).all()


def test_the_first_scaling_changes_nothing():
    numbers = np.array([[-3, 0.5, 9]], "f4")
    scaling = Scaling.of(acting_tensors(KINDS["mlp"], 0), precise=False)
    np.testing.assert_equal(scaling.apply(numbers), numbers)
