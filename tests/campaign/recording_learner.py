"""The `greenroom` command, but it writes down the steps of each batch as PPO is given it."""

import json
import os
import time
from pathlib import Path

from campaign.planted_bugs import BUGS
from greenroom._cli import main
from greenroom_learner.algorithms.ppo.update import PpoUpdater

_update = PpoUpdater.update


def _recorded_update(ppo, batch, *arguments, **options):
    line = {
        "time": time.monotonic(),
        "learner": os.getpid(),
        # The normaliser's count is saved and restored with the weights, so it tells what they have seen.
        "follows": int(ppo.state()["observation.count"]),
        "steps": batch.observations.astype(int).tolist(),
    }
    with Path(os.environ["CAMPAIGN_EVIDENCE"], "trained.log").open("ab", buffering=0) as file:
        file.write(f"{json.dumps(line)}\n".encode())
    return _update(ppo, batch, *arguments, **options)


if __name__ == "__main__":
    PpoUpdater.update = _recorded_update
    if bug := os.environ.get("CAMPAIGN_BUG"):
        BUGS[bug]()
    main()
