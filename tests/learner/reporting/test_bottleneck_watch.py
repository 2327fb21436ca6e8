"""Which part of a run a verdict rests on."""

import time

import pytest

from fuzz import rigs
from greenroom_core.base.timers import Timer
from greenroom_core.protocol import messages as m
from greenroom_core.settings import load
from greenroom_learner.reporting.bottleneck_watch import BottleneckWatch
from support.makers import SPACES, architecture


def test_a_short_runs_last_verdict_rests_on_all_its_updates():
    learner = rigs.Learner(architecture(SPACES.observation, SPACES.action))
    actor, watch = learner.worker(), learner.bottleneck
    learner.timers.switch("update")
    watch.begin(0, on_gpu=False, small_network=True)

    actor.say(m.Report((Timer("", 0.1, 1), Timer("env", 0.05, 1)), (), 0.0))
    watch.refresh(1)
    assert watch.verdict.finding.startswith("From the first updates only")

    actor.say(m.Report((Timer("", 1.0, 1), Timer("env", 0.2, 1)), (), 0.0))
    watch.end(7)
    assert watch.verdict.finding.startswith("The learner sets the pace")
    assert "actors 20%" in watch.verdict.finding


@pytest.mark.parametrize(("busy", "advice"), [(0.3, "More actors will help"), (0.95, "cores are full")])
def test_the_advice_heeds_how_full_the_machine_of_another_actor_is(busy, advice):
    learner = rigs.Learner(architecture(SPACES.observation, SPACES.action))
    settings = load.validate({"env": "A-v0"})
    actor, watch = (
        learner.worker(),
        BottleneckWatch(settings, learner.hub, learner.timers, 0, learner.metrics),
    )
    learner.timers.switch("update")
    watch.begin(0, on_gpu=False, small_network=True)
    learner.timers.switch("wait/data")
    time.sleep(0.2)
    actor.say(m.Report((Timer("", 100, 1), Timer("env", 99, 1)), busy_seconds=100 * busy))
    watch.refresh(7)
    assert advice in watch.verdict.advice
