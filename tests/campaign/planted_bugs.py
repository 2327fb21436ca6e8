"""Bugs to plant in the learner, which show that the checks can fail.

`patch.object` raises if its name is gone, where an assignment would plant nothing.
"""

import itertools
import subprocess
from unittest.mock import patch


def _add_fragments(times):
    from greenroom_learner.experience.intake import Intake

    add, numbers = Intake.add, itertools.count(1)

    def faulty(*arguments, **options):
        for _ in range(times if next(numbers) % 3 == 0 else 1):
            add(*arguments, **options)

    patch.object(Intake, "add", faulty).start()


def _write_in_place():
    from greenroom_core.runs import checkpoint

    patch.object(checkpoint, "write_atomically", lambda path, data, **_: path.write_bytes(data)).start()


def _hide_losses():
    from greenroom_learner.experience.intake import Intake

    patch.object(Intake, "settle_stream", lambda *_: None).start()


BUGS = {
    "train-twice": lambda: _add_fragments(2),
    "drop-steps": lambda: _add_fragments(0),
    "hide-losses": _hide_losses,
    "write-in-place": _write_in_place,
    "leave-process": lambda: subprocess.Popen(["sleep", "infinity"]),
}
