from unittest.mock import Mock

import pytest

from greenroom_core.protocol.messages import ACTOR, EVALUATOR, Join, RedisKey
from greenroom_core.settings import load
from greenroom_learner.server.roster import Roster


@pytest.mark.parametrize(("video", "firsts"), [(False, [0, 2, 4, 6]), (True, [0, 2, 5, 8])])
def test_the_env_that_an_evaluator_records_in_has_an_index_of_its_own(video, firsts):
    settings = load.validate({"env": "CartPole-v1", "envs_per_actor": 2, "eval": {"video": video}})
    roster = Roster(settings, 0, RedisKey("", ""), None)
    members = [
        roster.admit(Mock(address="127.0.0.1:1"), Join(role, role))
        for role in (ACTOR, EVALUATOR, EVALUATOR, ACTOR)
    ]
    assert [member.assignment.first_index for member in members] == firsts
