"""What workers say of their failures and of their simulators, shown once each."""

import logging

from greenroom_core import messages as m
from greenroom_core.errors import GreenroomError
from greenroom_learner.ending import Ending
from greenroom_learner.roster import Member, Roster

log = logging.getLogger("greenroom")


class Troubles:
    def __init__(self, roster: Roster, ending: Ending) -> None:
        self.last_failure = ""  # Until an actor is accepted.
        self._roster, self._ending = roster, ending
        self._shown = ""

    def simulators(self, member: Member, states: tuple[m.SimulatorState, ...]) -> None:
        for state in states:
            if state.trouble and not any(
                state in other.simulators for other in self._roster.members.values()
            ):
                log.warning("%s waits for %s. %s", member.name, state.handle, state.trouble)

    def failure(self, failure: m.Failure) -> None:
        """One machine's trouble ends the run only if the env runs and fails there, and works nowhere else."""
        text = failure.text[-20_000:]
        others = [each for each in self._roster.accepted(m.ACTOR).values() if each.join.name != failure.name]
        if failure.lasting and failure.role == m.ACTOR and not (failure.own_env or failure.usage or others):
            self._ending.fail(GreenroomError(text))
            return
        if failure.lasting:
            self._ending.worker_gave_up(usage=failure.usage)
        what = f"{failure.name[:80]} {'has given up.' if failure.lasting else 'failed and is restarting.'}"
        log.warning("%s %s", what, "The cause is as before." if text == self._shown else text)
        self.last_failure, self._shown = f"{what} {text}", text
