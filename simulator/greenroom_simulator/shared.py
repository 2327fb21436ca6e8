"""The host that `train --shared` starts. It is a process of its own, so an update never holds up a step."""

import logging
import tomllib
from typing import Any

from greenroom_core.base.address import Address
from greenroom_core.settings import load
from greenroom_core.supervision import child
from greenroom_core.supervision.activity import Activity, Call
from greenroom_simulator.service import Hosting, serve


def work(job: dict[str, Any], activity: Activity) -> int:
    def interruptions() -> int:
        activity.add_steps(1)  # To our parent, being up is work, and so earlier kills are forgotten.
        activity.heartbeat()
        if child.leaving():
            activity.enter(Call.CLOSE)  # Has our parent wait while the env closes.
        return child.leaving()

    logging.getLogger("greenroom").setLevel(logging.INFO)
    settings = load.validate(tomllib.loads(job["settings"]))
    activity.set_limits(**settings.timeouts.model_dump())
    recipe = settings.recipe(settings.all_sources[0])
    listen = Address.parse(job["listen"])
    serve(
        Hosting(
            listen,
            job["token"],
            settings.simulator,
            settings.timeouts,
            recipe,
            job["env_folders"],
            working_folder=job["env_working_folder"],
            seed=settings.seed,
        ),
        interruptions,
    )
    return child.DONE


if __name__ == "__main__":
    child.run(work)
