"""Updates on a real GPU, held to the CPU's."""

import numpy as np
import pytest
import torch

from greenroom_core.base.errors import UsageError
from greenroom_learner.algorithms.ppo.on_torch.progress import Progress
from greenroom_learner.networks.on_torch.graphs import record_on_cuda
from support.makers import learner
from support.networks import KINDS, MLP, SETTINGS, own, trained

pytestmark = pytest.mark.gpu
ON_CUDA = {"device": "cuda", "record": record_on_cuda}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("wanted", "error"), [("float32", 0.05), ("auto", 0.25), ("bfloat16", 0.5)])
def test_cuda_makes_the_cpus_update_with_every_speed_up_on(kind, wanted, error, caplog):
    """The error is a share of how far each matrix has moved, so one that stands still has an error of 1."""
    design = KINDS[kind]
    start, expected = learner(design, SETTINGS, device="cpu").state(), trained(design)[0].state()
    ppo, _ = trained(design, precision=wanted, **ON_CUDA)
    found = ppo.state()
    errors = {
        name: np.linalg.norm(found[name] - expected[name]) / np.linalg.norm(expected[name] - start[name])
        for name, shape in ppo._engine.layout.shapes.items()
        if len(shape) > 1
    }
    assert max(errors.values()) < error, errors
    assert "Going on without" not in caplog.text
    assert bool(ppo._engine._graphs and ppo._engine._graphs._replays) == (
        not design.state_size and not design.module
    )
    for name, array in ppo.policy().items():
        np.testing.assert_equal(array, found[name])


def test_a_capture_that_really_fails_is_dropped_and_costs_nothing(caplog):
    def record(work):
        return record_on_cuda(lambda: (work(), torch.ones(1, device="cuda").item()))

    found = trained(MLP, device="cuda", record=record)[1]
    assert caplog.text.count("Going on without CUDA graphs") == 1
    np.testing.assert_allclose(found, trained(MLP, device="cuda")[1], atol=1e-5)


def test_a_step_is_reported_only_once_the_gpu_has_finished_it():
    square, ends, finished = torch.randn(4096, 4096, device="cuda"), [], []
    progress = Progress(
        square.device, 6, lambda done, *_, **__: finished.append(ends[round(6 * done) - 1].query())
    )
    for _ in range(6):
        square @ square
        ends.append(torch.cuda.current_stream().record_event())
        progress.queued(epoch_end=False)
    assert finished == [True] * 6


def test_a_users_module_that_cannot_leave_the_cpu_is_named():
    with pytest.raises(UsageError, match=r"(?s)fails on cuda\..*register_buffer.*in forward"):
        learner(own("KeepsATensor"), SETTINGS, device="cuda")
