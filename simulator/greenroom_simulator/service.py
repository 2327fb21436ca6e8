"""`greenroom simulator`: the host's process."""

import asyncio
import contextlib
import dataclasses
import logging
import os
import secrets
import shlex
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from greenroom_core.base import prometheus
from greenroom_core.base.address import HANDLE, Address, bind
from greenroom_core.base.clock import awake
from greenroom_core.base.errors import UsageError
from greenroom_core.base.machine import keep_freed_memory, wake_promptly
from greenroom_core.protocol.messages import EnvRecipe
from greenroom_core.settings.sections import SimulatorSettings, TimeoutSettings
from greenroom_core.supervision.supervisor import Death, Supervisor
from greenroom_core.wire import tls
from greenroom_core.wire.server import Handler, Server
from greenroom_core.wire.services import SIMULATOR
from greenroom_simulator import attach, usage
from greenroom_simulator.direct_port import DirectPort
from greenroom_simulator.host import TICK_SECONDS, Host
from greenroom_simulator.launcher import Launcher

log = logging.getLogger("greenroom")


@dataclass(frozen=True)
class Hosting:
    listen: Address
    token: str
    settings: SimulatorSettings
    timeouts: TimeoutSettings
    recipe: EnvRecipe | None = None
    env_folders: Sequence[str] = ()
    instances: int = 1
    attach: Address | None = None
    launch: str | None = None
    metrics: Address | None = None
    working_folder: str | None = None
    seed: int | None = None  # For what an env draws before its first reset.
    pad_agents: bool = False  # Those of simulators that attach. A Python env's are padded by its recipe.


def serve(hosting: Hosting, interruptions: Callable[[], int]) -> None:
    """Until the first interruption; a second does not wait for envs to close. Raises if one keeps failing."""
    keep_freed_memory()  # asyncio takes a large new buffer for each read.
    fatal: list[Death] = []
    # Without --attach, only the host's own children are meant to find the port.
    token = hosting.token if hosting.attach else secrets.token_hex(16)
    with contextlib.ExitStack() as stack:
        listener = stack.enter_context(bind(hosting.attach or Address("127.0.0.1", 0)))
        attach_at = Address(hosting.attach.host if hosting.attach else "127.0.0.1", listener.getsockname()[1])
        job = {
            "attach": str(attach_at.from_here()),
            "token": token,
            "recipe": hosting.recipe and dataclasses.asdict(hosting.recipe),
            "env_folders": list(hosting.env_folders),
            "launch": hosting.launch and _command(hosting.launch),
            "environment": dict(os.environ),
            "seed": secrets.randbits(32) if hosting.seed is None else hosting.seed,
            "timeouts": hosting.timeouts.model_dump(),
        }
        # A simulator gets all of its machine's threads.
        supervisor = Supervisor(
            lambda death: fatal.extend([death] * death.lasting),
            one_thread=False,
            working_folder=hosting.working_folder,
            hurried=lambda: interruptions() > 1,
        )
        stack.callback(supervisor.close)
        launcher = Launcher(supervisor, hosting.instances if hosting.recipe or hosting.launch else 0, job)
        host = Host(hosting.settings, hosting.timeouts, launcher, pad_agents=hosting.pad_agents)
        server, direct_port = _serve_clients(hosting, host, stack)
        server.loop.call_soon_threadsafe(wake_promptly)
        attaching = asyncio.run_coroutine_threadsafe(
            attach.listen(listener, token, host), server.loop
        ).result()
        stack.callback(lambda: server.loop.call_soon_threadsafe(host.close, fatal[0].text if fatal else None))
        stack.callback(server.loop.call_soon_threadsafe, attaching.close)
        stack.callback(supervisor.ask_to_stop)

        async def status() -> dict[str, Any]:
            return host.status(awake())

        def read() -> Iterator[prometheus.Metric]:
            return usage.metrics(asyncio.run_coroutine_threadsafe(status(), server.loop).result(5))

        scraped_at = hosting.metrics and stack.enter_context(prometheus.serving(hosting.metrics, read))
        launcher.start()
        log.info("The handle is %s%s", HANDLE, server.address)
        if direct_port:
            log.info("Workers also use its direct port, %d.", direct_port)
        elif hosting.settings.direct_port:
            log.warning("With TLS or simulator.grpc_only, the host does not open simulator.direct_port.")
        if scraped_at:
            log.info("Metrics are at http://%s/metrics", scraped_at)
        if hosting.attach:
            log.info("Simulators attach at %s", attach_at)
        while not (fatal or interruptions()):
            time.sleep(TICK_SECONDS)
            server.loop.call_soon_threadsafe(host.tick)
    if fatal:
        raise fatal[0].error()


def _serve_clients(hosting: Hosting, host: Host, stack: contextlib.ExitStack) -> tuple[Server, int]:
    """Also gives the direct port, or 0 if there is none."""

    def start(handler: Handler) -> Server:
        return stack.enter_context(
            contextlib.closing(Server(SIMULATOR, hosting.listen, hosting.token, handler))
        )

    if tls.folder(SIMULATOR) or hosting.settings.grpc_only:
        return start(host), 0
    with bind(hosting.listen):  # Or that very port might be chosen as a free one.
        address = Address(hosting.listen.host, hosting.settings.direct_port or 0)
        remedy = "Set simulator.direct_port to a free port, other than those of --listen and --attach"
        listener = stack.enter_context(bind(address, remedy))
    server = start(port := DirectPort(listener, host))
    listening = asyncio.run_coroutine_threadsafe(port.listen(), server.loop).result()
    stack.callback(server.loop.call_soon_threadsafe, listening.close)
    return server, listener.getsockname()[1]


def _command(text: str) -> str | list[str]:
    """No shell is involved. Windows splits a command line itself."""
    try:
        return text if os.name == "nt" else shlex.split(text)
    except ValueError as error:
        raise UsageError(f"Cannot read the --launch command: {error}.") from None
