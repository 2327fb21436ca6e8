"""Notices that a worker runs another version of the env's source than the run has had."""

from collections.abc import Iterable, Mapping

from greenroom_core.protocol.messages import changed_modules, checksums
from greenroom_learner.server.roster import Member


class EnvVersions:
    """`trained` are the checksums in the checkpoint that the run resumes from."""

    def __init__(self, trained: Mapping[str, int]) -> None:
        self.trained = dict(trained)  # The newest actor's. It is replaced, and never edited.
        self._newest: dict[str, dict[str, int]] = {}  # By the env's name.

    def joined(self, member: Member, others: Iterable[Member], *, only_env: bool) -> str | None:
        """What to say of it. `only_env` is false for a run with several sources."""
        assert member.ready
        name, files = member.assignment.env.name, member.ready.sources
        trains = member.is_actor and only_env
        before = self.trained if trains else self._newest.get(name, {})
        if files:
            self._newest[name] = checksums(files)
            self.trained = checksums(files) if trains else self.trained
        for other in others if files else ():  # The one that has run this env for longest.
            if other.accepted and other.assignment.env.name == name and other.ready and other.ready.sources:
                if changed := changed_modules(files, checksums(other.ready.sources)):
                    return (
                        f"The env has changed: {member.name} has another copy of the env's source than "
                        f"{other.name}: they differ in {changed}. Both are used. Update the stale copy, and "
                        "restart its worker."
                    )
                break
        if changed := changed_modules(files, before):
            return f"The env has changed since the run last used it: {member.name} has another {changed}."
        return None
