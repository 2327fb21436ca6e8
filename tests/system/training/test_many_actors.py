"""A real learner with more actors than it shares credit out to at once."""

import sys

import pytest

from support.processes import ENDLESS, NO_EVAL, ROOT, read_json, sets, wait_until

SENDERS = ROOT / "benchmarks" / "senders.py"


@pytest.mark.parametrize(
    "settings",
    [sets(ppo__batch_steps=512, ppo__epochs=1), sets(algorithm="sac", sac__min_replay_ratio=0.005)],
    ids=["ppo", "sac"],
)
def test_each_of_many_actors_is_served_whether_or_not_it_heeds_the_wish_for_fewer_messages(shell, settings):
    learner = shell.learner("made-up:steps", *ENDLESS, *NO_EVAL, *settings)
    for count, *flags in ((55,), (5, "older")):
        shell.program(sys.executable, SENDERS, learner.address, count, 1, 0.1, 120, *flags)

    def served():
        status = shell.results().read_status()
        return sum(each["env_steps"] >= 16 for each in status.get("actors", ())) == 60 and status["updates"]

    wait_until(served, lambda: learner.output, pause=0.2)
    status = read_json(shell.run("status", learner.address, "--json"))
    assert (len(status["actors"]), status["steps_lost"], status["departed"]) == (60, 0, [])
