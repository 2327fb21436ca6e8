"""Masks, lost lives, `info` and memory, in each kind of pool."""

import gymnasium as gym
import numpy as np
import pytest

import exotic
from greenroom_actor.acting.fragments import FragmentBuilder
from greenroom_actor.acting.policy_runner import PolicyRunner
from greenroom_actor.pools.list_pool import ListPool
from greenroom_actor.pools.pool import NO_ENVS
from greenroom_actor.pools.vector_pool import VectorPool
from greenroom_actor.sizing.env_request import EnvRequest
from greenroom_core.base.errors import BrokenContract, UsageError
from greenroom_core.envs.info_tally import means
from greenroom_core.network.policy import ActingPolicy
from greenroom_core.protocol.messages import EnvRecipe, Evaluate, Shaping, Wrapper
from greenroom_core.supervision.activity import Activity
from greenroom_learner.experience.validation import check_form
from support.makers import architecture, learner
from support.pools import build_pool, score

KINDS = ["together", "independent", "NEXT_STEP", "SAME_STEP", "DISABLED"]


def make_pool(kind, make):
    if kind.islower():
        return ListPool([make() for _ in range(3)], Activity(), kind)
    return VectorPool(
        gym.vector.SyncVectorEnv([make] * 3, autoreset_mode=gym.vector.AutoresetMode[kind]), Activity()
    )


def new_policy(pool, memory="none"):
    design = architecture(pool.spaces.observation, pool.spaces.action, memory=memory)
    return ActingPolicy(design, learner(design).state())


def collect(pool, steps, shaping=None, memory="none"):
    policy, builder, runner = new_policy(pool, memory), FragmentBuilder(pool, shaping), PolicyRunner(pool)
    pool.begin(0)
    rng = np.random.default_rng(0)
    while builder.steps < steps or pool.stepping:
        envs = pool.ready() if builder.steps < steps else NO_ENVS
        choices = runner.choose(policy, envs, rng) if len(envs) else None
        builder.before_step(envs)
        outcome = pool.step(envs, policy.to_env(choices.actions) if choices else NO_ENVS)
        runner.saw(outcome)
        builder.add(choices, outcome)
    fragment = builder.take()
    check_form(fragment, pool.spaces, np.zeros(pool.size, np.int64), 0, policy.state_size)
    return fragment


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("way", ["info", "key", "method"])
def test_no_action_is_illegal_and_the_learner_is_told_the_mask(kind, way):
    """The env raises on an illegal action."""
    pool = make_pool(kind, lambda: exotic.Picky(way))
    fragment = collect(pool, 60)
    banned = np.unpackbits(fragment.banned, axis=1)
    assert (banned.sum(1) == 1398).all()
    assert not banned[np.arange(fragment.steps), fragment.actions].any()
    assert fragment.log_probs == pytest.approx(np.log(0.5), abs=0.05)
    assert len(score(pool, new_policy(pool), Evaluate(0, 8, 0, True, 100, "")).returns) == 8
    with pytest.raises(BrokenContract, match="action mask is empty"):
        collect(make_pool(kind, lambda: exotic.Picky(way, empty_at=4)), 60)


@pytest.mark.parametrize("kind", KINDS)
def test_a_lost_life_ends_only_the_learners_episode(kind):
    pool = make_pool(kind, exotic.Lives)
    pool.configure(Shaping(("t", "absent")))
    fragment = collect(pool, 60, Shaping((), clip_rewards=True, episodic_life=True), memory="gru")
    t = fragment.observations[:, 0] + 1
    assert fragment.terminated.tolist() == (t % 2 == 0).tolist()
    assert set(fragment.rewards) == {1}
    assert set(fragment.episode_returns) == {30}
    assert (
        fragment.states.any(axis=1).tolist() == (t > 2).tolist()
    )  # Its first input is 0, and leaves no trace.
    assert means(pool.infos.keys, [fragment.infos]) == {"t": pytest.approx(t.mean()), "absent": None}


def test_masks_can_be_ignored():
    pool = make_pool("together", exotic.Picky)
    pool.configure(Shaping(ignore_masks=True))
    with pytest.raises(AssertionError, match="an illegal action"):
        collect(pool, 60)


def test_agents_that_come_and_go_each_have_episodes_of_their_own():
    pool = build_pool(
        EnvRequest(EnvRecipe("exotic:Relay"), [], 2, exact=True, shaping=Shaping(("pace",))), Activity()
    )
    fragment = collect(pool, 200, memory="lstm")
    age = np.concatenate([np.arange(rows) % 3 for rows in fragment.run_length])
    assert fragment.terminated.tolist() == (age == 2).tolist()
    assert fragment.states.any(axis=1).tolist() == (age > 0).tolist()
    assert set(fragment.episode_lengths) == {3}
    assert 5 <= pool.size <= 8  # Up to three runners in each of two worlds.
    assert means(["pace"], [fragment.infos]) == {"pace": 2}


@pytest.mark.parametrize("wrappers", [(), (Wrapper("exotic:Scaled", "by = 1"),)], ids=["native", "wrapped"])
def test_breakout_plays_on_after_a_lost_life_and_reports_whole_games(wrappers):
    recipe = EnvRecipe("ALE/Breakout-v5", "", None, wrappers, atari_frames=True)
    # A step waits for ALE's thread, so "auto" may move an instance to a thread, which cuts its game off.
    pool = build_pool(EnvRequest(recipe, [], 2, True, stepping="together"), Activity())
    assert type(pool) is (ListPool if wrappers else VectorPool)
    fragment = collect(pool, 700, Shaping((), clip_rewards=True, episodic_life=True))
    assert (fragment.observations.shape[1:], fragment.observations.dtype) == ((4, 84, 84), np.uint8)
    first_game = fragment.terminated[: fragment.run_length[0]].nonzero()[0][4] + 1  # It has five lives.
    assert first_game in fragment.episode_lengths
    assert 0 <= fragment.terminated.sum() - 5 * len(fragment.episode_returns) <= 8


def test_atari_scores_are_raw():
    pool = build_pool(
        EnvRequest(EnvRecipe("ALE/SpaceInvaders-v5", "", 150, atari_frames=True), [], 2, True), Activity()
    )
    fragment = collect(pool, 320, Shaping((), clip_rewards=True))
    assert fragment.rewards.max() == 1
    assert fragment.episode_returns.sum() >= 5 * fragment.rewards[:150].sum() > 0
    with pytest.raises(UsageError, match="Use the setting episodic_life"):
        build_pool(
            EnvRequest(EnvRecipe("ALE/Pong-v5", "episodic_life = true", atari_frames=True), [], 1, True),
            Activity(),
        )


@pytest.mark.parametrize("wrapper", [("FlattenObservation", ""), ("FrameStackObservation", "stack_size = 2")])
def test_a_mask_in_the_observation_outlives_a_wrapper(wrapper):
    recipe = EnvRecipe(
        "exotic:Picky", "way = 'key'", None, (Wrapper(f"gymnasium.wrappers:{wrapper[0]}", wrapper[1]),)
    )
    fragment = collect(build_pool(EnvRequest(recipe, [], 2, exact=False), Activity()), 20)
    assert (np.unpackbits(fragment.banned, axis=1).sum(1) == 1398).all()
