"""The comparisons of `make gpu-check` fail when the device's update is wrong, or is not the one claimed."""

import contextlib

import numpy as np
import pytest
import torch

from greenroom_learner.algorithms.sac.on_torch import loss
from greenroom_learner.networks.on_torch import precision
from greenroom_learner.networks.on_torch.distribution import Distribution
from greenroom_learner.networks.on_torch.graphs import Graphs
from greenroom_learner.networks.on_torch.networks import Networks
from support import same_update
from support.agreement import FLOAT32, Disagreement, Errors
from support.compiled import require_c

MASKED = same_update.kinds()["MLP, masked actions"]
torch.set_num_threads(1)


def before(monkeypatch, owner, name, change):
    """`change` takes the arguments of each call, and gives those to use."""
    plain = getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *arguments: plain(*change(*arguments)))


def test_a_step_that_is_5_percent_too_long(monkeypatch):
    before(
        monkeypatch, Networks, "step", lambda self, norm, size, *others: (self, norm, 1.05 * size, *others)
    )
    with pytest.raises(Disagreement, match=r"critic\.\d\.\w+ is off by [45]\.\d+% of its move"):
        same_update.ppo_on("cpu", MASKED)


def test_a_layer_that_goes_on_reading_its_first_weights(monkeypatch):
    firsts = {}

    def stale(x, weight, bias):
        first = firsts.setdefault(weight.data_ptr(), weight.detach().clone())
        return x, weight + (first - weight).detach(), bias

    before(monkeypatch, torch.nn.functional, "linear", stale)
    with pytest.raises(Disagreement, match="is off by"):
        same_update.ppo_on("cpu", MASKED)


def test_masks_that_are_ignored(monkeypatch):
    before(monkeypatch, Distribution, "log_probs_and_entropies", lambda *given: (*given[:-1], None))
    with pytest.raises(Disagreement, match="is off by"):
        same_update.ppo_on("cpu", MASKED)


def test_a_discount_that_sac_gets_slightly_wrong(monkeypatch):
    require_c()
    before(
        monkeypatch,
        loss,
        "projected",
        lambda chances, r, discounts, atoms: (chances, r, 0.95 * discounts, atoms),
    )
    with pytest.raises(Disagreement, match="is off by"):
        same_update.sac_on("cpu", MASKED)


def test_a_graph_that_goes_on_reading_an_earlier_batch(monkeypatch):
    """The learner's own trial cannot see that."""

    def stale(self, columns, constants):
        if self._held and len(columns[2]) <= len(self._held[2]):
            columns[2] = self._held[2][: len(columns[2])].clone()
        return self, columns, constants

    before(monkeypatch, Graphs, "hold", stale)
    with pytest.raises(Disagreement, match="is off by"):
        same_update.ppo_with_graphs("cpu", MASKED)


def test_one_small_gradient_that_bfloat16_halves(monkeypatch):
    def halved(self, *others):
        self.layout.named(self.gradients)["policy.1.bias"].mul_(0.5 if self.bfloat16 else 1)
        return self, *others

    before(monkeypatch, Networks, "step", halved)
    with pytest.raises(Disagreement, match=r"policy\.1\.bias is off by"):
        same_update.ppo_in_bfloat16("cpu", MASKED)


def test_a_graph_that_the_learner_drops(monkeypatch):
    monkeypatch.setattr(same_update, "Recorder", lambda: lambda work: lambda: None)
    with pytest.raises(Disagreement, match="Going on without CUDA graphs"):
        same_update.ppo_with_graphs("cpu", MASKED)


def test_a_graph_that_is_never_tried(monkeypatch):
    monkeypatch.setattr(Graphs, "run", lambda self, step, *given: step(*given))
    with pytest.raises(Disagreement, match="a graph took 0 of the 18 gradient steps"):
        same_update.ppo_with_graphs("cpu", MASKED)


def test_a_precision_that_the_learner_drops(monkeypatch):
    monkeypatch.setitem(precision._TOLERANCES, "bfloat16", 1e-9)
    with pytest.raises(Disagreement, match="Going on without bfloat16"):
        same_update.ppo_in_bfloat16("cpu", MASKED)


def test_a_precision_that_is_announced_and_changes_nothing(monkeypatch):
    monkeypatch.setattr(torch, "autocast", lambda *_, **__: contextlib.nullcontext())
    with pytest.raises(Disagreement, match="exactly float32's result"):
        same_update.ppo_in_bfloat16("cpu", MASKED)


@pytest.mark.parametrize(
    ("found", "expected", "cause"),
    [
        ({"a": [np.nan]}, {"a": [2]}, "a is not finite"),
        ({"a": [1]}, {"a": [2]}, "a is off by 100.00%"),
        ({"a": [2], "b": [1]}, {"a": [2], "b": [0]}, "b is off by inf"),
        ({"a": [1]}, {"a": [1]}, "nothing has moved"),
        ({}, {"a": [2]}, "only one side has a"),
    ],
)
def test_arrays_that_are_missing_stuck_or_not_finite(found, expected, cause):
    with pytest.raises(Disagreement, match=cause):
        errors = Errors()
        errors.add(found, expected, {"a": np.ones(1)})
        errors.within(FLOAT32)
