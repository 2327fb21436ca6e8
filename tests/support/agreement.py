"""Whether two learners made the same update, up to rounding."""

import math
from collections import defaultdict
from typing import NamedTuple

import numpy as np


def _limit(bits):
    """Rounding by a share r tips about that share of the ReLUs and clips over, and each of those changes its
    whole term of the gradient. The terms add at random, so a sound gradient is off by about the root of r.
    The limit is five times that.
    """
    return 5 * math.sqrt(2.0**-bits)


# Of float32's 24 bits, a sum of thousands of terms in another order loses six. Two more are for cuDNN, whose
# fast convolutions transform their inputs.
FLOAT32, TF32, BFLOAT16 = _limit(16), _limit(11), _limit(8)
_STORAGE = 2.0**-22  # Of a value. It is rounded whenever it is stored, however little it has moved.


class Disagreement(AssertionError):
    pass


class Error(NamedTuple):
    share: float  # Of how far the array should have moved. So one that stands still has an error of 1.
    array: str


class Errors:
    """Each array's error alone, so that no large one hides a small one.

    It adds up over several updates, since in any one a small array may hardly move.
    """

    def __init__(self):
        self._missed, self._moved = defaultdict(float), defaultdict(float)

    def add(self, found, expected, start):
        """An array that is not in `start` began at zero."""
        if odd := found.keys() ^ expected.keys():
            raise Disagreement(f"only one side has {', '.join(sorted(odd))}")
        for name in expected:
            ours, theirs = np.asarray(found[name], np.float64), np.asarray(expected[name], np.float64)
            if not (np.isfinite(ours).all() and np.isfinite(theirs).all()):
                raise Disagreement(f"{name} is not finite")
            missed = np.maximum(np.abs(ours - theirs) - _STORAGE * np.abs(theirs), 0)
            self._missed[name] += np.square(missed).sum()
            self._moved[name] += np.square(theirs - start.get(name, 0)).sum()

    def within(self, limit):
        """The largest error."""
        if not any(self._moved.values()):
            raise Disagreement("nothing has moved")
        worst = max(Error(self._share(name), name) for name in self._moved)
        if worst.share > limit:
            raise Disagreement(
                f"{worst.array} is off by {worst.share:.2%} of its move, and the limit is {limit:.0%}"
            )
        return worst

    def _share(self, name):
        missed, moved = self._missed[name], self._moved[name]
        return math.sqrt(missed / moved) if moved else math.inf if missed else 0.0
