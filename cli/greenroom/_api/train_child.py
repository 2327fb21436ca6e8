"""The process that `greenroom.train` starts. If its caller goes away, it saves and ends."""

import json
import tomllib
from pathlib import Path
from typing import Any

from greenroom._terminal import command_process, unblocked_output
from greenroom_core.base.errors import GreenroomError
from greenroom_core.supervision.child import read_job
from greenroom_learner.ending import INTERRUPTED, Ending


def main() -> None:
    command_process.open_closed_streams()
    unblocked_output.install()
    ending = Ending()
    job = read_job(lambda: ending.end(INTERRUPTED, 130))
    command_process.set_up_logging(quiet=job["quiet"])
    command_process.limit_numpy_threads()
    from greenroom._launch.learner import launch
    from greenroom._launch.request import Request

    result: dict[str, Any]
    try:
        request = job["request"] | {"overrides": tomllib.loads(job["request"]["overrides"])}
        outcome = launch(Request(**request), ending, may_rank=False)
        exit_status = outcome.exit_status
        result = {"error": outcome.error, "path": str(outcome.path.absolute()), "summary": outcome.summary}
    except GreenroomError as error:
        exit_status, result = error.exit_status, {"error": str(error)}
    if Path(job["result"]).parent.exists():
        Path(job["result"]).write_text(json.dumps(result), encoding="utf-8")
    command_process.leave(exit_status)


if __name__ == "__main__":
    main()
