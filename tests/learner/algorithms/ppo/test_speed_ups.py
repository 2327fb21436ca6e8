"""The logic of what is meant for a GPU, on the CPU and on meta tensors. tests/gpu runs it on a real one."""

import warnings

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from greenroom_core.base.errors import UsageError
from greenroom_core.base.torch_arrays import as_tensor
from greenroom_core.network.native import library
from greenroom_core.network.user_encoder import UserEncoder
from greenroom_core.settings.schema import Settings
from greenroom_learner.algorithms.ppo.engine import UpdatePlan
from greenroom_learner.devices import device
from greenroom_learner.networks import adam
from greenroom_learner.networks.observations import ObservationNormaliser
from greenroom_learner.networks.on_torch import precision
from greenroom_learner.networks.on_torch.graphs import padded_size
from greenroom_learner.networks.on_torch.staging import Staging
from support.graph_stand_in import Recorder
from support.makers import learner, random_batch, seeds, unheeded
from support.networks import CNN, MLP, OWN_LSTM, RECURRENT, SETTINGS, own, trained


@pytest.fixture(autouse=True)
def torchs_own_kernels(monkeypatch):
    monkeypatch.setattr(library, "load", lambda: None)


@pytest.mark.parametrize("design", [MLP, CNN, RECURRENT])
def test_no_gradient_step_reads_from_the_device_and_images_arrive_as_bytes(design):
    """A meta tensor has no data, so anything that reads one back, or mixes in a CPU tensor, raises."""
    ppo, batch, seen = (
        learner(design, SETTINGS, device="meta"),
        random_batch(design, 64, np.random.default_rng(0), True),
        [],
    )
    engine, normaliser = ppo._engine, ObservationNormaliser(design.inputs)
    with pytest.MonkeyPatch.context() as patch:  # The moments come back once, before the steps.
        patch.setattr(torch.Tensor, "cpu", lambda tensor: torch.ones(tensor.shape))
        engine.load(batch, normaliser)
    assert [(each.is_meta, each.dtype) for each in engine._observations.images] == [
        (True, torch.uint8)
    ] * len(design.images)

    def on_progress(done, learnt, epoch_end):
        seen.append((done, epoch_end))

    plan = UpdatePlan(SETTINGS, batch.rewards, batch.rewards, ppo._shuffle(batch), adam.scalars(0, 4, 0.1))
    assert engine.take_steps(plan, on_progress).is_meta
    assert seen == [(0.25, False), (0.5, True), (0.75, False), (1, True)]


@given(
    st.lists(st.tuples(st.sampled_from("?BqfdeH"), st.lists(st.integers(0, 5), max_size=3)), max_size=5),
    seeds,
)
def test_one_buffer_carries_every_column_whether_or_not_it_can_be_pinned(kinds, seed):
    rng = np.random.default_rng(seed)
    arrays = [rng.integers(0, 99, (2, *shape)).astype(dtype).T for dtype, shape in kinds]
    moved = Staging(torch.device("cpu"), pin=True).send(arrays)
    assert len({each.untyped_storage().data_ptr() for each in moved}) <= 1
    for array, tensor in zip(arrays, moved, strict=True):
        torch.testing.assert_close(tensor, as_tensor(array), rtol=0, atol=0)


@given(st.integers(1, 10**6))
def test_padding_adds_at_most_an_eighth_and_leaves_few_sizes(rows):
    assert rows <= padded_size(rows) <= rows * 9 / 8
    assert len({padded_size(size) for size in np.linspace(rows, 2 * rows, 50).astype(int).tolist()}) <= 10


@pytest.mark.parametrize("design", [MLP, CNN])
def test_replayed_steps_make_the_plain_update(design, caplog, monkeypatch):
    # Padding changes the rounding, and one ReLU that tips over for that moves every later step.
    monkeypatch.setattr(torch.Tensor, "relu_", lambda x: torch.nn.functional.silu(x))
    record = Recorder()
    np.testing.assert_allclose(trained(design, record=record)[1], trained(design)[1], atol=1e-5)
    assert record.replays == 20 and not caplog.text


def test_a_setting_that_changes_between_updates_reaches_the_replayed_steps(caplog):
    """A graph keeps the numbers that it was recorded with."""

    def weights(**means):
        ppo, rng = learner(MLP, SETTINGS, device="cpu", **means), np.random.default_rng(0)
        for entropy in (0.0, 10.0):
            ppo.plan_batch(Settings(env="none", ppo=SETTINGS.model_copy(update={"entropy": entropy})), 0)
            ppo.update(random_batch(MLP, 64, rng), 0, unheeded)
        return ppo._engine.read()[0]

    record = Recorder()
    np.testing.assert_allclose(weights(record=record), weights(), atol=1e-5)
    assert record.replays >= 8 and not caplog.text


def cannot_record(work):
    work()
    raise RuntimeError("operation not permitted when stream is capturing")


@pytest.mark.parametrize(
    ("record", "cause"),
    [
        (cannot_record, "operation not permitted"),
        (lambda work: unheeded, "its first result differs"),
        (lambda work: lambda: (work(), work()), "its first result differs"),
    ],
)
def test_a_graph_that_fails_or_disagrees_is_dropped_and_costs_nothing(record, cause, caplog):
    np.testing.assert_allclose(trained(MLP, record=record)[1], trained(MLP)[1], atol=1e-5)
    assert caplog.text.count(f"Going on without CUDA graphs: {cause}") == 1


@pytest.mark.parametrize("design", [MLP, CNN])
def test_bfloat16_is_used_if_its_gradient_agrees_and_not_otherwise(design, caplog, monkeypatch):
    plain, (ppo, rounded) = trained(design)[1], trained(design, precision="bfloat16")
    assert ppo._engine._networks.bfloat16
    assert 0 < np.abs(rounded - plain).mean() < 2e-3
    monkeypatch.setitem(precision._TOLERANCES, "bfloat16", 1e-9)
    np.testing.assert_equal(trained(design, precision="bfloat16")[1], plain)
    assert "Going on without bfloat16: its first result differs" in caplog.text


@pytest.mark.parametrize("design", [MLP, CNN])
@pytest.mark.parametrize("factor", [-1, 0, 2])
def test_a_precision_that_spoils_only_the_layers_that_use_it_is_dropped(design, factor, caplog, monkeypatch):
    linear, plain = torch.nn.functional.linear, trained(design)[1]

    def spoiled(*arguments):
        result = linear(*arguments)
        if result.dtype == torch.bfloat16 and result.requires_grad:
            result.register_hook(lambda gradient: factor * gradient)
        return result

    monkeypatch.setattr(torch.nn.functional, "linear", spoiled)
    np.testing.assert_equal(trained(design, precision="bfloat16")[1], plain)
    assert "Going on without bfloat16: its first result differs" in caplog.text


def test_a_users_recurrent_layer_trains_in_the_mode_that_cudnn_needs_and_without_dropout():
    ppo = learner(OWN_LSTM, SETTINGS, device="cpu")
    encoder, seen = ppo._engine._networks.trunk.module, torch.randn(4, 6)
    assert encoder.module.recurrent.training and not encoder.module.dropout.training
    in_an_actor = UserEncoder(OWN_LSTM, [])
    in_an_actor.load(ppo.policy())
    torch.testing.assert_close(encoder(seen, []), in_an_actor(seen, []))


def test_a_users_module_that_cannot_leave_the_cpu_is_named():
    with pytest.raises(UsageError, match=r"(?s)fails on meta\..*register_buffer.*in forward"):
        learner(own("KeepsATensor"), SETTINGS, device="meta")


def test_torchs_warning_about_a_device_is_passed_on(monkeypatch):
    def too_old(*_, **__):
        warnings.warn("GTX 1080 with CUDA capability sm_61 is\nnot compatible.", stacklevel=1)
        raise RuntimeError("CUDA error: no kernel image is available\nMore lines")

    monkeypatch.setattr(torch, "ones", too_old)
    assert device.why_not("cpu") == (
        "CUDA error: no kernel image is available. "
        "torch warned: GTX 1080 with CUDA capability sm_61 is not compatible"
    )
