"""How often the weights of an update's end go to the actors."""

import pytest

from greenroom_core.settings import load
from greenroom_learner.algorithms import table
from greenroom_learner.server.collection import Collection


@pytest.mark.parametrize(
    ("given", "actors", "pause"),
    [
        ({}, 1000, 0),
        ({"algorithm": "sac"}, 200, 0),
        ({"algorithm": "sac"}, 1000, 5),
        ({"algorithm": "sac", "sac": {"min_replay_ratio": 1, "max_replay_ratio": 1}}, 1000, 0),
    ],
)
def test_only_very_many_actors_that_fill_no_batch_skip_some(given, actors, pause):
    settings = load.validate({"env": "A-v0", **given})
    collection = Collection(table.choose(settings), settings.all_sources, settings.steps)
    collection.actors = dict.fromkeys(range(actors))
    collection.published(0, 0, now=0)
    assert next(now for now in range(10) if collection.wants_weights(now)) == pause
