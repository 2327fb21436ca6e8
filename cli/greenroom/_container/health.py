"""The images' health check. A server must answer gRPC's check, and a worker's parent must have its child."""

import os
import sys

import psutil

from greenroom_core.base.address import Address


def trouble() -> str | None:
    commands = [
        (process.info["cmdline"] or [], process.info["status"])
        for process in psutil.process_iter(["cmdline", "status"])
        if process.pid != os.getpid()
    ]
    ours = [(line, status) for line, status in commands if any("greenroom" in part for part in line[1:])]
    if any(status == psutil.STATUS_STOPPED for _, status in ours):
        return "a process is suspended"
    for line, _ in ours:
        if "--listen" in line[:-1]:
            from greenroom_core.wire import endpoints, health

            address = Address.parse(line[line.index("--listen") + 1]).from_here()
            return health.check(endpoints.SIMULATOR if "simulator" in line else endpoints.LEARNER, address)
        if "--learner" in line and not any("greenroom_actor.roles.worker" in each for each, _ in ours):
            return "no worker is running"
    return None


if __name__ == "__main__":
    sys.exit(trouble())
