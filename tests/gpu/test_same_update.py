"""Updates on a GPU, held to the CPU's and to the plain path's. `make gpu-check` has a row for each."""

import pytest
import torch

from greenroom_learner.networks.on_torch import precision
from support import same_update

pytestmark = pytest.mark.gpu
KINDS = same_update.kinds()


@pytest.mark.parametrize("kind", KINDS)
def test_ppo_makes_the_cpus_update(device, kind):
    same_update.ppo_on(device, KINDS[kind])


@pytest.mark.parametrize("kind", same_update.for_sac(KINDS))
def test_sac_takes_the_cpus_gradient_steps(device, kind):
    same_update.sac_on(device, KINDS[kind])


@pytest.mark.parametrize("kind", same_update.for_graphs(KINDS))
def test_graphs_make_the_plain_update(device, kind):
    same_update.ppo_with_graphs(device, KINDS[kind])


@pytest.mark.parametrize("kind", KINDS)
def test_tf32_changes_an_update_only_by_rounding(device, kind):
    if device == "cuda" and not precision.has_tf32(torch.device(device)):
        pytest.skip("this card has no TF32")
    same_update.ppo_in_tf32(device, KINDS[kind])


@pytest.mark.parametrize("kind", KINDS)
def test_bfloat16_changes_ppos_update_only_by_rounding(device, kind):
    same_update.ppo_in_bfloat16(device, KINDS[kind])


@pytest.mark.parametrize("kind", same_update.for_sac_in_bfloat16(KINDS))
def test_bfloat16_changes_sacs_steps_only_by_rounding(device, kind):
    same_update.sac_in_bfloat16(device, KINDS[kind])
