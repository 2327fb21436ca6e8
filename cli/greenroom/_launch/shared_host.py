"""Starts the simulator host of a run that has `shared` set."""

from collections.abc import Callable

from greenroom_core.base.address import Address
from greenroom_core.runs.places import Places
from greenroom_core.settings.schema import Settings
from greenroom_core.supervision.supervisor import Death, Supervisor


def start_host(
    settings: Settings,
    places: Places,
    listen: Address,
    token: str,
    on_death: Callable[[Death], None],
    hurried: Callable[[], bool],
) -> Supervisor:
    job = {
        "settings": settings.to_toml(),
        "listen": str(listen),
        "token": token,
        "env_folders": places.folders,
        "env_working_folder": places.working_folder,
    }
    # By the time that the host gives an error, it has had its own tries at the env.
    supervisor = Supervisor(on_death, hurried=hurried, one_thread=False, retry_errors=False)
    supervisor.start("host", "greenroom_simulator.shared", job)
    return supervisor
