import numpy as np

from awkward import Glitchy
from greenroom_actor.acting.policy_runner import PolicyRunner
from greenroom_actor.pools.list_pool import ListPool
from greenroom_core.network.policy import ActingPolicy
from greenroom_core.supervision.activity import Activity
from support.makers import architecture
from support.untrained import tensors


def test_a_nan_reaches_neither_the_action_nor_the_memory():
    pool, rng = ListPool([Glitchy({"3": "nan 1"}, length=-1)], Activity()), np.random.default_rng(0)
    design = architecture(pool.spaces.observation, pool.spaces.action, memory="lstm")
    policy, runner, sound = ActingPolicy(design, tensors(design, rng)), PolicyRunner(pool), []
    pool.begin(0)
    for _ in range(6):
        choices = runner.choose(policy, pool.ready(), rng)
        runner.saw(pool.step(choices.envs, policy.to_env(choices.actions)))
        sound.append(np.isfinite([*choices.log_probs, *choices.states.flat]).all())
    assert sound == [True] * 6
