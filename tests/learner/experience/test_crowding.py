import pytest

from greenroom_learner.experience.crowding import Crowding, Effort


def verdicts(*phases):
    """Each phase lasts 10 s, and gives the shares of their time that the learner and the actors starve."""
    crowding, learner, actors, reported, found = Crowding(), Effort(), Effort(), 0.0, []
    for number, (of_learner, of_actors) in enumerate(phases):
        for tick in range(20):
            learner, actors = learner.plus(0.1, 0.1 * of_learner), actors.plus(0.5, 0.5 * of_actors)
            reported = actors.starved if tick % 3 == 0 else reported  # Reports come less often than steps.
            found.append(crowding.observe(learner, Effort(actors.working, reported), 10 * number + tick / 2))
    return [set(found[start + 10 : start + 20]) for start in range(0, len(found), 20)]


@pytest.mark.parametrize("shares", [(0.1, 0.1), (0.9, 0.1), (0.1, 0.9)])
def test_it_takes_both_sides_to_be_crowded(shares):
    assert verdicts(shares) == [{False}]


def test_crowding_lasts_while_the_actors_starve_and_no_longer():
    assert verdicts((0, 0), (0.7, 0.7), (0, 0.7), (0.7, 0.1)) == [{False}, {True}, {True}, {False}]
