"""What only a GPU can get wrong: its queue, its kernels' limits and its switches."""

import sys

import numpy as np
import pytest
import torch

from greenroom_core.base.errors import UsageError
from greenroom_learner.algorithms.ppo.on_torch.progress import Progress
from greenroom_learner.networks.observations import ObservationNormaliser
from greenroom_learner.networks.on_torch.graphs import record_on_cuda
from greenroom_learner.networks.on_torch.staging import Staging
from support import same_update
from support.makers import learner, random_batch
from support.networks import MLP, SETTINGS, own, trained
from support.processes import ROOT
from support.sac import PICTURES, torch_engine

pytestmark = pytest.mark.gpu


def keep_busy(device):
    """Queues a few hundredths of a second of work on a large GPU."""
    square = torch.ones(2 * [4096 if device == "cuda" else 8], device=device)
    for _ in range(10):
        square @ square


def test_batches_that_are_sent_while_the_gpu_is_busy_do_not_overwrite_each_other(device, caplog):
    staging = Staging(torch.device(device), pin=device == "cuda")
    staging.send([np.zeros(2**20, "f4")])  # The first waits for the GPU, to try pinned memory.
    keep_busy(device)
    sent = [staging.send([np.full(2**20, number, "f4")])[0] for number in range(8)]
    assert [each.unique().tolist() for each in sent] == [[number] for number in range(8)]
    assert "Going on without" not in caplog.text


def test_a_step_is_reported_only_once_the_gpu_has_finished_it(cuda):
    ends, finished = [], []
    progress = Progress(
        torch.device("cuda"), 6, lambda done, *_, **__: finished.append(ends[round(6 * done) - 1].query())
    )
    for _ in range(6):
        keep_busy("cuda")
        ends.append(torch.cuda.current_stream().record_event())
        progress.queued(epoch_end=False)
    assert finished == [True] * 6


@pytest.mark.parametrize("algorithm", ["ppo", "sac"])
def test_a_learner_begins_in_float32_whatever_an_earlier_one_chose(cuda, algorithm):
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = True
    learner(MLP, SETTINGS, device="cuda") if algorithm == "ppo" else torch_engine(PICTURES, "cuda")
    assert not (torch.backends.cuda.matmul.allow_tf32 or torch.backends.cudnn.allow_tf32)


def test_a_users_attention_takes_a_batch_of_more_rows_than_its_kernel_can(device):
    design, steps = own("Attends"), 2**16 + 1
    engine = learner(design, SETTINGS, device=device)._engine
    engine.load(random_batch(design, steps, np.random.default_rng(0)), ObservationNormaliser(design.inputs))
    np.testing.assert_equal(engine.values()[0], np.zeros(steps))  # The critic starts at zero.


def test_a_users_module_that_cannot_leave_the_cpu_is_named(cuda):
    with pytest.raises(UsageError, match=r"(?s)fails on cuda\..*register_buffer.*in forward"):
        learner(own("KeepsATensor"), SETTINGS, device="cuda")


def test_a_trial_step_that_fails_while_others_are_queued_costs_nothing(cuda, caplog):
    def record(work):
        def out_of_memory():
            keep_busy("cuda")
            work()
            raise torch.cuda.OutOfMemoryError("CUDA out of memory")

        return record_on_cuda(out_of_memory)

    found = trained(MLP, device="cuda", record=record)[1]
    assert caplog.text.count("Going on without CUDA graphs: CUDA out of memory") == 1
    np.testing.assert_allclose(found, trained(MLP, device="cuda")[1], atol=1e-4)


def test_a_capture_that_really_fails_is_dropped_and_costs_nothing(cuda, shell):
    """In a process of its own. After a failed capture, torch can refuse the GPU's random numbers."""
    code = f"import runpy, sys; sys.path.append(sys.argv[1]); runpy.run_path({__file__!r})['_fail']()"
    shell.program(sys.executable, "-c", code, ROOT / "tests").finish()


def _fail():
    def record(work):
        return record_on_cuda(lambda: (work(), torch.ones(1, device="cuda").item()))

    with same_update.heard() as lines:
        found = trained(MLP, device="cuda", record=record)[1]
    assert sum(line.startswith("Going on without CUDA graphs") for line in lines) == 1, lines
    np.testing.assert_allclose(found, trained(MLP, device="cuda")[1], atol=1e-4)
