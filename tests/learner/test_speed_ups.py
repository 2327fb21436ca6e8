"""What is meant for a GPU: its logic on the CPU and on meta tensors, and itself where there is one."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from greenroom_core.native import library
from greenroom_core.settings.sections import PpoSettings
from greenroom_core.spaces import DictSpace, Discrete
from greenroom_core.torch_arrays import as_tensor
from greenroom_learner import device
from greenroom_learner.ppo import adam
from greenroom_learner.ppo.engine import Lesson
from greenroom_learner.ppo.normalisers import ObservationNormaliser
from greenroom_learner.ppo.on_torch import precision
from greenroom_learner.ppo.on_torch.graphs import padded_size, record_on_cuda
from greenroom_learner.ppo.on_torch.staging import Staging
from makers import MIXED, architecture, box, image, learner, random_batch, seeds, unheeded

SETTINGS = PpoSettings(batch_steps=64, minibatch_steps=32, epochs=2, learning_rate=1e-3, entropy=0.01)
MLP, CNN = architecture(box(3), box(2)), architecture(image(2, 9, 9), Discrete(3))
RECURRENT = architecture(DictSpace.of({"eye": image(8, 8, 3), "n": Discrete(3)}), MIXED, memory="lstm")


@pytest.fixture(autouse=True)
def torchs_own_kernels(monkeypatch):
    monkeypatch.setattr(library, "load", lambda: None)


def trained(design, **means):
    """Batches vary in size, outgrow their room, and begin to have masks."""
    ppo, rng = learner(design, SETTINGS, **{"device": "cpu"} | means), np.random.default_rng(0)
    for number, rows in enumerate((67, 70, 131, 65)):
        figures = ppo.update(random_batch(design, rows, rng, masked=number > 2), 0, unheeded)
    return ppo, np.concatenate([ppo._engine.read()[0], list(figures.values())])


@pytest.mark.parametrize("design", [MLP, CNN, RECURRENT])
def test_no_gradient_step_waits_for_the_device_and_images_arrive_as_bytes(design):
    """A meta tensor has no data, so anything that reads one back, or mixes in a CPU tensor, raises."""
    ppo, batch, seen = (
        learner(design, SETTINGS, device="meta"),
        random_batch(design, 64, np.random.default_rng(0), True),
        [],
    )
    engine, normaliser = ppo._engine, ObservationNormaliser(design.inputs.numbers)
    with pytest.MonkeyPatch.context() as patch:  # The moments come back once, before the steps.
        patch.setattr(torch.Tensor, "cpu", lambda tensor: torch.ones(tensor.shape))
        engine.load(batch, normaliser)
    assert [(each.is_meta, each.dtype) for each in engine._seen.images] == [(True, torch.uint8)] * len(
        design.images
    )

    def on_progress(done, learnt, epoch_end):
        ppo.policy_later()
        seen.append((done, epoch_end))

    lesson = Lesson(SETTINGS, batch.rewards, batch.rewards, ppo._deal(batch), adam.scalars(0, 4, 0.1))
    assert engine.take_steps(lesson, on_progress).is_meta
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
    """As a graph does, the stand-in runs what it was first given, on the tensors that it had then."""
    # Padding changes the rounding, and one ReLU that tips over for that moves every later step.
    monkeypatch.setattr(torch.Tensor, "relu_", lambda x: torch.nn.functional.silu(x))
    replays = []

    def record(work):
        work()
        return lambda: replays.append(work())

    np.testing.assert_allclose(trained(design, record=record)[1], trained(design)[1], atol=1e-5)
    assert len(replays) == 20 and not caplog.text


def cannot_record(work):
    work()
    raise RuntimeError("operation not permitted when stream is capturing")


@pytest.mark.parametrize(
    ("record", "cause"),
    [
        (cannot_record, "operation not permitted"),
        (record_on_cuda, ""),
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


@pytest.mark.gpu
@pytest.mark.parametrize("design", [MLP, CNN, RECURRENT])
@pytest.mark.parametrize(("wanted", "error"), [("float32", 1e-4), ("auto", 1e-3), ("bfloat16", 3e-3)])
def test_cuda_makes_the_cpus_update_with_every_speed_up_on(design, wanted, error, caplog):
    assert device.choose("auto").name == "cuda"
    ppo, found = trained(design, device="cuda", precision=wanted, record=record_on_cuda)
    assert np.abs(found - trained(design)[1]).mean() < error
    assert "Going on without" not in caplog.text
    state = ppo.state()
    for name, array in ppo.policy_later()().items():
        np.testing.assert_equal(array, state[name])
