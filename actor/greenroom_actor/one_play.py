"""The process behind `greenroom play`: it shows or records one checkpoint."""

import contextlib
from pathlib import Path
from typing import Any

from greenroom_actor import one_score, playback
from greenroom_actor.sizing import Order
from greenroom_actor.stage import Stage, prepare_renderers
from greenroom_core.architecture import Architecture
from greenroom_core.messages import Evaluate, Score
from greenroom_core.policy import ActingPolicy
from greenroom_core.supervision import child
from greenroom_core.supervision.pulse import Pulse


def work(job: dict[str, Any], pulse: Pulse) -> int:
    prepare_renderers()
    if not job["video"]:
        from greenroom_actor.window import need_display

        need_display()
    state, order, task = one_score.read(job, pulse)
    policy = ActingPolicy(state.architecture, state.tensors, folders=order.folders)
    if job["video"]:
        found = playback.record(
            Path(job["video"]), policy, state.architecture, order, task, pulse, one_score.leave_if_told
        )
    else:
        found = _watch(policy, state.architecture, order, task, pulse)
    one_score.report(job, state, order, found)
    return child.DONE


def _watch(
    policy: ActingPolicy, architecture: Architecture, order: Order, task: Evaluate, pulse: Pulse
) -> Score:
    from greenroom_actor.window import Window

    wait, title = playback.pausing(one_score.leave_if_told), f"Greenroom: {order.recipe.name}"
    # The window goes first, because an env's close() may well shut pygame down.
    with (
        contextlib.closing(Stage(order, architecture, pulse, wait)) as stage,
        contextlib.closing(Window(title, stage.fps, one_score.leave_if_told)) as window,
    ):
        return playback.play(stage, policy, task, window.show, window.attend)


if __name__ == "__main__":
    child.run(work)
