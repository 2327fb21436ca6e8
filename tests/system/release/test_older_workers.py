"""A worker of release 592f47a acts as a new one does, or is refused by name.

older_workers/ was recorded from that release's code. join.bin is its first message. Each other file holds
weights that a learner sent it, some observations, and its answers to them: sampled with default_rng(0), and
the likeliest as the env gets them.
"""

import contextlib
import threading
from pathlib import Path

import numpy as np
import pytest

from greenroom_core.base import arrays
from greenroom_core.base.address import Address
from greenroom_core.base.errors import Refused
from greenroom_core.network.architecture import Architecture
from greenroom_core.network.policy import ActingPolicy, to_weights
from greenroom_core.network.weights import WeightsReader
from greenroom_core.protocol import messages as m
from greenroom_core.spaces import packing
from greenroom_core.spaces.kinds import Discrete, Spaces
from greenroom_core.wire.client import Link
from greenroom_core.wire.services import LEARNER
from support.makers import box
from support.processes import DEADLINE, ENDLESS, NO_EVAL, fussy, sets

RECORDED = Path(__file__).with_name("older_workers")
MEASURED = Spaces(box(10, low=-np.inf, high=np.inf, dtype=np.float64), Discrete(2))


@pytest.fixture(params=["discrete", "continuous", "constant-numbers", "nested-lstm"])
def recorded(request):
    return arrays.unpack((RECORDED / f"{request.param}.safetensors").read_bytes())[0]


def read_weights(recorded):
    data = recorded["weights"].tobytes()
    return WeightsReader(Architecture.from_json(arrays.unpack(data)[1]["architecture"]).spaces).read(data)


def test_a_new_worker_gives_its_answers(recorded):
    design, tensors = read_weights(recorded)
    policy = ActingPolicy(design, tensors)
    drawn, likeliest = (
        policy.decide(recorded["observations"], rng, recorded.get("banned"), recorded.get("states"))
        for rng in (np.random.default_rng(0), None)
    )
    np.testing.assert_allclose(drawn.actions, recorded["actions"], atol=1e-5)
    np.testing.assert_allclose(drawn.log_probs, recorded["log_probs"], atol=1e-5)
    if design.state_size:
        np.testing.assert_allclose(drawn.states, recorded["next_states"], atol=1e-5)
    ours, theirs = policy.to_env(likeliest.actions), recorded["env_actions"]
    for pair in zip(*(packing.views(design.spaces.action, each) for each in (ours, theirs)), strict=True):
        np.testing.assert_allclose(*pair, rtol=1e-5)


def test_the_same_state_is_still_sent_as_the_weights_that_it_took(recorded):
    """It scales observations by the variance alone, so the one that is sent is not the learner's own."""
    taken, header = arrays.unpack(recorded["weights"].tobytes())
    state = taken | {"observation.variance": recorded["learners_variance"]}
    sent, sent_header = arrays.unpack(to_weights(header["version"], read_weights(recorded)[0], state).data)
    assert sent_header == header
    for name, array in taken.items():
        np.testing.assert_allclose(sent[name], array, rtol=1e-6, err_msg=name, strict=True)


@contextlib.contextmanager
def older_actor(shell, *arguments):
    """Gives its link to a real learner, for which a new actor collects."""
    learner = shell.learner(*arguments, *ENDLESS, *NO_EVAL, *sets(ppo__batch_steps=64, envs_per_actor=2))
    with contextlib.closing(Link(LEARNER, Address.parse(learner.address), "")) as link:
        link._outbox.put((RECORDED / "join.bin").read_bytes())
        link.send(m.Ready(MEASURED, 1))
        shell.start("actor", "--learner", learner.address)
        deadline = threading.Timer(DEADLINE, link.close)
        deadline.start()
        try:
            yield link
        finally:
            deadline.cancel()


def test_it_is_sent_trained_weights_for_ordinary_numbers(shell):
    with older_actor(shell, *fussy("Measured")) as link:
        while not (isinstance(message := link.receive(), m.Weights) and message.version):
            pass
    tensors = arrays.unpack(message.data)[0]
    its_scale = (tensors["observation.variance"] + 1e-8) ** -0.5
    np.testing.assert_allclose(its_scale, tensors["observation.scale"], rtol=1e-6, atol=1e-30)


@pytest.mark.parametrize("env_args", [{"unit": 1e-12}, {"origin": 1.8e9}], ids=["tiny", "far"])
def test_it_is_refused_once_the_run_needs_a_scaling_that_it_would_get_wrong(shell, env_args):
    with (
        older_actor(shell, *fussy("Measured", **env_args)) as link,
        pytest.raises(Refused, match=r"tiny, far or rare values.*Upgrade it"),
    ):
        while True:
            link.receive()
