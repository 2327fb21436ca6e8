"""The process behind `greenroom eval`: it scores one checkpoint, without a learner."""

import contextlib
import json
from pathlib import Path
from typing import Any

from greenroom_actor.pools.threads import pausing
from greenroom_actor.scoring.episodes import score
from greenroom_actor.sizing.env_request import EnvRequest
from greenroom_actor.sizing.worker_envs import WorkerEnvs
from greenroom_core.base.errors import UsageError
from greenroom_core.envs import info_tally
from greenroom_core.network.policy import ActingPolicy
from greenroom_core.protocol.messages import EnvRecipe, Evaluate, Score, Shaping, changed_modules
from greenroom_core.runs import checkpoint
from greenroom_core.runs.checkpoint import Checkpoint
from greenroom_core.supervision import child
from greenroom_core.supervision.activity import Activity
from greenroom_core.supervision.child import leave_if_told


def work(job: dict[str, Any], activity: Activity) -> int:
    state, request, task = read(job, activity)
    with contextlib.closing(WorkerEnvs(request, activity, pausing())) as envs:
        if difference := envs.pool.spaces.difference(state.architecture.spaces):
            raise UsageError(f"{request.recipe.name} does not fit this policy: {difference}.")
        policy = ActingPolicy(state.architecture, state.tensors, folders=request.folders)
        found = score(envs, policy, task, lambda _: leave_if_told())
    report(job, state, request, found, envs.file)
    return child.DONE


def read(job: dict[str, Any], activity: Activity) -> tuple[Checkpoint, EnvRequest, Evaluate]:
    activity.set_limits(**job["timeouts"])
    request = EnvRequest(
        EnvRecipe.from_json(job["recipe"]),
        **job["request"],
        shaping=Shaping(**job["shaping"]),
        scoring=True,
        alone=job.get("alone", False),
    )
    return checkpoint.read(Path(job["checkpoint"])), request, Evaluate(**job["task"])


def report(job: dict[str, Any], state: Checkpoint, request: EnvRequest, found: Score, env_file: str) -> None:
    episodes = len(found.returns)
    result: dict[str, Any] = {
        "mean_return": found.returns.mean() if episodes else None,
        "std_return": found.returns.std() if episodes else None,
        "episodes": episodes,
        "mean_length": found.lengths.mean() if episodes else None,
        "capped": found.capped,
        "env_steps": state.counters.env_steps,
        "env_file": env_file or None,
        "changed": changed_modules(found.sources, state.env_source),
        "unfamiliar": found.unfamiliar,
    }
    if keys := request.shaping.log_info:
        result["info"] = info_tally.means(keys, [found.infos])
    Path(job["result"]).write_text(json.dumps(result))


if __name__ == "__main__":
    child.run(work)
