"""The processes that `train` starts beside its learner."""

import logging
from collections.abc import Callable
from dataclasses import asdict

from greenroom._request import Prepared
from greenroom_actor.job import MODULE, Job
from greenroom_core.address import Address, parse_handle, read_simulator_token
from greenroom_core.messages import ACTOR, EVALUATOR
from greenroom_core.supervision.supervisor import Death, Supervisor
from greenroom_learner.ending import Ending
from greenroom_learner.run import Placement

log = logging.getLogger("greenroom")


class LocalWorkers:
    def __init__(
        self, prepared: Prepared, placement: Placement, ending: Ending, hurried: Callable[[], bool]
    ) -> None:
        self._settings, self._folders = prepared.settings, prepared.env_folders
        self._placement, self._ending, self._hurried = placement, ending, hurried
        self._supervisors: list[Supervisor] = []
        self._teams: list[set[str]] = []  # The run goes on as long as each has somebody left.

    def start(self, learner: Address) -> None:
        settings, token = self._settings, self._placement.token
        simulator_token = (
            self._start_host(self._placement.shared_handle) if self._placement.shared_handle else None
        )
        self._supervisors.append(supervisor := Supervisor(self._died, hurried=self._hurried))
        teams = [(ACTOR, source.name, source.actors, simulator_token) for source in settings.all_sources]
        teams.append(
            (
                EVALUATOR,
                "",
                settings.eval.actors,
                simulator_token if settings.eval_env == settings.env else None,
            )
        )
        for role, source, count, its_token in teams:
            label = f"{role}-{source}" if source and settings.sources else role
            names = [f"{label}-{number}" for number in range(count)]
            self._teams.append(set(names))
            for name in names:
                job = Job(
                    role,
                    name,
                    str(learner),
                    token,
                    self._folders,
                    source=source,
                    simulator_token=its_token,
                    quiet=True,
                )
                supervisor.start(name, MODULE, asdict(job))

    def _start_host(self, handle: str) -> str:
        """Returns its token."""
        token = read_simulator_token() or self._placement.token
        job = {
            "settings": self._settings.to_toml(),
            "listen": str(Address(self._placement.listen.host, parse_handle(handle).port)),
            "token": token,
            "env_folders": self._folders,
        }
        # By the time that the host gives an error, it has had its own tries at the env.
        self._supervisors.append(
            supervisor := Supervisor(self._died, hurried=self._hurried, one_thread=False, retry_errors=False)
        )
        self._teams.append({"host"})
        supervisor.start("host", "greenroom_simulator.shared", job)
        return token

    def _died(self, death: Death) -> None:
        if not death.lasting:
            return
        team = next(names for names in self._teams if death.name in names)
        team.remove(death.name)
        if death.usage or not team:
            self._ending.fail(death.error())
        else:
            log.warning("%s\nThe run goes on without it.", death.text)

    def close(self) -> None:
        for supervisor in reversed(self._supervisors):  # The host goes last, so that no episode is cut off.
            supervisor.close()
