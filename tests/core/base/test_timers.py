import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st

from greenroom_core.base import timers
from greenroom_core.base.prometheus import own_seconds


@given(st.lists(st.sampled_from(["", "a", "a/x", "a/x/y", "b/z"]), max_size=20))
def test_every_moment_is_counted_once_even_the_span_in_progress(names):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(timers, "perf_counter", itertools.count().__next__)
        clock = timers.Timers()
        for name in names:
            clock.switch(name)
        tree = timers.tree(clock.read())
    assert tree["total"] == len(names) + 1
    spent = {part: seconds for part, seconds in own_seconds(tree) if seconds}
    assert spent == {name or "other": ["", *names].count(name) for name in ["", *names]}


def test_a_span_gives_the_time_back(monkeypatch):
    monkeypatch.setattr(timers, "perf_counter", itertools.count(step=10).__next__)
    clock = timers.Timers("wait")
    with clock("update"), clock("weights"):
        pass
    assert dict(own_seconds(timers.tree(clock.read()))) == {
        "other": 0, "wait": 20, "update": 20, "weights": 10
    }  # fmt: skip
