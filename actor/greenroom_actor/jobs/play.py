"""The process behind `greenroom play`: it shows or records one checkpoint."""

import contextlib
from pathlib import Path
from typing import Any

from greenroom_actor.jobs import score
from greenroom_actor.pools.threads import pausing
from greenroom_actor.video import playback
from greenroom_actor.video.filmed_env import FilmedEnv, prepare_renderers
from greenroom_core.network.policy import ActingPolicy
from greenroom_core.supervision import child
from greenroom_core.supervision.activity import Activity


def work(job: dict[str, Any], activity: Activity) -> int:
    prepare_renderers()
    if not job["video"]:
        from greenroom_actor.video.window import need_display

        need_display()
    state, request, task = score.read(job, activity)
    policy = ActingPolicy(state.architecture, state.tensors, folders=request.folders)
    with contextlib.closing(FilmedEnv(request, state.architecture, activity, pausing())) as filmed:
        if job["video"]:
            found = playback.record(Path(job["video"]), filmed, policy, task, child.leave_if_told)
        else:
            from greenroom_actor.video.window import Window

            # The window closes first, because an env's close() may well shut pygame down.
            title = f"Greenroom: {request.recipe.name}"
            with contextlib.closing(Window(title, filmed.fps, child.leave_if_told)) as window:
                found = playback.play(filmed, policy, task, window.show, window.handle_events)
    score.report(job, state, request, found, filmed.file)
    return child.DONE


if __name__ == "__main__":
    child.run(work)
