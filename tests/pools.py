"""A worker's envs, built and scored in this process."""

import types

import numpy as np

import untrained
from greenroom_actor import scoring
from greenroom_actor.sizing import WorkerEnvs
from greenroom_core.policy import ActingPolicy
from greenroom_core.supervision.pulse import Pulse
from makers import architecture


def any_policy(pool):
    design = architecture(pool.spaces.observation, pool.spaces.action)
    return ActingPolicy(design, untrained.tensors(design, np.random.default_rng(0)))


def build_pool(order, pulse=None):
    """As an actor does."""
    envs = WorkerEnvs(order, pulse or Pulse())
    if envs.growing:
        envs.grow(any_policy(envs.pool), 0)
    return envs.pool


def score(pool, policy, task):
    return scoring.score(
        types.SimpleNamespace(pool=pool, growing=False, sources=(), drive=lambda work: work()),
        policy,
        task,
        lambda _: None,
    )
