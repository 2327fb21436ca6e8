"""Errors whose message is all that the user needs: they are shown without a traceback."""

from greenroom_core.base.text import printable


class GreenroomError(Exception):
    """Something failed. The message says what, where, and what to do next."""

    exit_status = 1

    def __str__(self) -> str:
        """It may quote an env or a peer, and a caller may print it."""
        return printable(super().__str__())


class UsageError(GreenroomError, ValueError):
    """A setting, an argument or a file that the user gave cannot be used."""

    exit_status = 2


class BrokenContract(GreenroomError):
    """An env gave something that its spaces or its interface do not allow."""


class ProtocolError(GreenroomError):
    """A peer sent something that the protocol does not allow."""


class Refused(UsageError):
    """The other end will not work with this one, and trying again would not change that."""
