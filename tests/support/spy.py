"""A real learner that also keeps each batch that it trains on, and can be held up in an update.

python spy.py FOLDER learner ...
"""

import itertools
import sys
import time
from pathlib import Path

import numpy as np


class Spy:
    def __init__(self, shell, name="spy"):
        self._shell, self._folder = shell, shell.cwd / name
        self._folder.mkdir()

    def start(self, *arguments):
        return self._shell.program(sys.executable, "-P", __file__, self._folder, *arguments, "--out", "run")

    def gate(self, update):
        """While this file exists, that update of this start does not end."""
        return self._folder / f"gate-{update}"

    def reached(self, update):
        return (self._folder / f"{update:06}.npz").exists()

    def batches(self):
        return [dict(np.load(path)) for path in sorted(self._folder.glob("*.npz"))]


def transitions(batches):
    """Each step's observation and the one that its value is bootstrapped from, except after a termination."""
    before, after = [], []
    for batch in batches:
        following = np.roll(batch["observations"], -1, 0)
        following[batch["final_rows"]] = batch["final_observations"]
        before.append(batch["observations"][~batch["terminated"]])
        after.append(following[~batch["terminated"]])
    return np.concatenate(before), np.concatenate(after)


def _main(folder):
    from greenroom._cli import main
    from greenroom_learner import trainer

    assemble, updates = trainer.assemble, itertools.count(1)

    def watched(*given):
        batch, update = assemble(*given), next(updates)
        small = {name: a for name, a in vars(batch).items() if a is not None and a.nbytes < 100_000}
        with (folder / "draft").open("wb") as draft:
            np.savez(draft, **small)
        (folder / "draft").replace(folder / f"{update:06}.npz")
        while (folder / f"gate-{update}").exists():
            time.sleep(0.01)
        return batch

    trainer.assemble = watched
    main()


if __name__ == "__main__":
    _main(Path(sys.argv.pop(1)))
