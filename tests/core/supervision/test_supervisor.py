import sys

import pytest

from greenroom_core.base.errors import GreenroomError
from greenroom_core.supervision import process
from greenroom_core.supervision.foreground import run_children


def test_a_child_that_cannot_be_started_is_a_failure(monkeypatch):
    spawn = process.spawn

    def lose_python_after_the_reaper(*arguments, **options):
        started = spawn(*arguments, **options)
        monkeypatch.setattr(sys, "executable", "/absent/python")
        return started

    monkeypatch.setattr(process, "spawn", lose_python_after_the_reaper)
    with pytest.raises(GreenroomError, match=r"Cannot start worker: .*/absent/python"):
        run_children("greenroom_actor.roles.worker", {"worker": {}})
