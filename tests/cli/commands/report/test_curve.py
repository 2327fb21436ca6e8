"""How a chart's points are thinned, and its ticks labelled."""

import pytest

from greenroom._commands.report.plot import tick_labels
from greenroom._commands.report.reading.curve import MOST_POINTS, curve


def test_unknown_points_are_dropped_and_the_rest_sorted():
    line = curve(0, [3, 1, None, 2], [30, 10, 5, None], [None, 2, 1, 1])
    assert (line.x.tolist(), line.y.tolist()) == ([1, 3], [10, 30])
    assert (line.low.tolist(), line.high.tolist()) == ([8, 30], [12, 30])
    assert curve(0, [1], [None]) is None and curve(0, [], []) is None


@pytest.mark.parametrize("length", [MOST_POINTS + 1, 599, 600, 5000])
def test_thinning_keeps_a_spike_in_the_band_and_the_last_point(length):
    values = [1.0] * (length - 1) + [2.0]
    values[100] = 50.0
    line = curve(0, range(length), values)
    assert len(line.x) <= MOST_POINTS
    assert line.high.max() == 50 > line.y.max()
    assert (line.x[-1], line.y[-1]) == (length - 1, 2)


def test_thinned_scores_keep_their_spread():
    line = curve(0, range(1000), [10.0] * 1000, [3.0] * 1000)
    assert (set(line.low), set(line.high)) == ({7}, {13})


@pytest.mark.parametrize(
    ("ticks", "labels"),
    [
        ([0, 500_000, 1_000_000], "0 0.5M 1M"),
        ([100_000, 100_001], "100k 100.001k"),
        ([-0.1, 1e-17, 0.1], "\N{MINUS SIGN}0.1 0 0.1"),
        ([0, 2.5e-7, 5e-7], "0 2.5e\N{MINUS SIGN}7 5e\N{MINUS SIGN}7"),
        ([1e20, 2e20], "1e20 2e20"),
    ],
)
def test_tick_labels(ticks, labels):
    assert tick_labels(ticks) == labels.split()
