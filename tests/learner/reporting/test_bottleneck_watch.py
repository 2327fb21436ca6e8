"""Which part of a run a verdict rests on."""

from fuzz import rigs
from greenroom_core.base.timers import Timer
from greenroom_core.protocol import messages as m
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
