"""The process behind `greenroom eval`: it scores one checkpoint, without a learner."""

import contextlib
import json
import time
from pathlib import Path
from typing import Any

from greenroom_actor.evaluator import score
from greenroom_actor.sizing import Order, build_pool
from greenroom_core import checkpoint, info_tally
from greenroom_core.errors import UsageError
from greenroom_core.messages import EnvRecipe, Evaluate, Shaping
from greenroom_core.policy import ActingPolicy
from greenroom_core.supervision import child
from greenroom_core.supervision.pulse import Pulse


def work(job: dict[str, Any], pulse: Pulse) -> int:
    def on_steps(_: int) -> None:
        if child.leaving():
            raise KeyboardInterrupt

    def wait() -> None:
        on_steps(0)
        time.sleep(0.02)

    state = checkpoint.read(Path(job["checkpoint"]))
    pulse.set_limits(**job["timeouts"])
    order = Order(
        EnvRecipe.from_json(job["recipe"]), **job["order"], shaping=Shaping(**job["shaping"]), scoring=True
    )
    with contextlib.closing(build_pool(order, pulse, wait)) as pool:
        if difference := pool.spaces.difference(state.architecture.spaces):
            raise UsageError(f"{order.recipe.name} does not fit this policy: {difference}.")
        found = score(
            pool,
            ActingPolicy(state.architecture, state.tensors, folders=order.folders),
            Evaluate(**job["task"]),
            on_steps,
        )
    result: dict[str, Any] = {
        "mean_return": found.returns.mean(),
        "std_return": found.returns.std(),
        "episodes": len(found.returns),
        "mean_length": found.lengths.mean(),
        "capped": found.capped,
        "env_steps": state.counters.env_steps,
    }
    if keys := order.shaping.log_info:
        result["info"] = info_tally.means(keys, [found.infos])
    Path(job["result"]).write_text(json.dumps(result))
    return child.DONE


if __name__ == "__main__":
    child.run(work)
