"""What a CPU forgives and a GPU does not, shown on meta tensors. tests/gpu runs on a real one."""

from unittest.mock import MagicMock, call

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from greenroom_learner.algorithms.ppo.engine import UpdatePlan
from greenroom_learner.networks import adam
from greenroom_learner.networks.observations import ObservationNormaliser
from greenroom_learner.networks.on_torch.graphs import record_on_cuda
from support import sac, same_update
from support.makers import learner, random_batch, unheeded
from support.networks import SETTINGS

KINDS = same_update.for_graphs(same_update.kinds(36))


class Kernels(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.all, self.on_the_host = set(), []

    def __torch_dispatch__(self, kernel, types, args=(), kwargs=None):
        results = kernel(*args, **kwargs or {})
        self.all.add(kernel.overloadpacket)
        if any(torch.is_tensor(each) and not each.is_meta for each in tree_leaves((args, kwargs, results))):
            self.on_the_host.append(kernel)
        return results


@pytest.mark.parametrize("name", ["MLP, cloning mixed actions", "nested observations with an image"])
def test_a_step_for_a_graph_touches_no_tensor_of_the_hosts(name, monkeypatch):
    """A capture would refuse to copy one, or would keep its first value for ever."""
    design, _, cloning = KINDS[name]
    ppo, batch = (
        learner(design, SETTINGS, device="meta"),
        random_batch(design, 32, np.random.default_rng(0), True),
    )
    monkeypatch.setattr(torch.Tensor, "cpu", lambda tensor: torch.ones(tensor.shape))
    ppo._engine.load(batch, ObservationNormaliser(design.inputs))
    scalars = adam.scalars(0, 2, 0.1)
    plan = UpdatePlan(SETTINGS, batch.rewards, batch.rewards, ppo._shuffle(batch), scalars, cloning=cloning)
    sent = ppo._engine._send(plan, pad=True)
    monkeypatch.setattr(ppo._engine, "_send", lambda *_, **__: sent)
    with Kernels() as kernels:
        ppo._engine.take_steps(plan, unheeded)
    assert torch.ops.aten.addcdiv_ in kernels.all and kernels.on_the_host == []


def test_sac_avoids_the_gradient_of_an_embedding_which_a_gpu_adds_in_any_order():
    (batch,) = sac.minibatches(sac.PICTURES, 4, np.random.default_rng(0))
    engine = sac.torch_engine(sac.PICTURES, "meta")
    with Kernels() as kernels:
        engine.step(batch, sac.STEP)
    assert torch.ops.aten.index_put in kernels.all
    assert torch.ops.aten.embedding_dense_backward not in kernels.all


def test_trial_steps_are_waited_for_even_if_one_fails(monkeypatch):
    cuda = MagicMock()
    monkeypatch.setattr(torch, "cuda", cuda)
    with pytest.raises(MemoryError):
        record_on_cuda(MagicMock(side_effect=[None, MemoryError]))
    assert cuda.current_stream.return_value.wait_stream.mock_calls == [call(cuda.Stream.return_value)]
