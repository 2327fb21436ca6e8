"""What an actor does next, given its grants of credit. A state machine: it is told the time, and does no I/O.

- A step is recorded only under a grant that has credit left, and with weights as new as that grant names.
- A fragment goes out when its grant is spent, or when it has grown too old or too large. The newest grant may
  let it grow older.
- An actor that has had no env to act in for a while, as when it waits for a lease, gives its credit back. It
  asks again once it has one. Each such demand voids the grants from before it, except one that the learner
  has sent ahead for that very demand.
- An env that runs in real time cannot wait, so its actor acts on without credit and records nothing. It never
  gives credit back, or each episode's first step would come before the new grant.

The learner's side is `greenroom_learner/experience/credit.py`.
"""

import enum
from collections import deque

from greenroom_actor.acting.fragments import FragmentBuilder
from greenroom_actor.pools.pool import Pool
from greenroom_core.protocol.messages import Grant

# A message costs about the same whatever its size, so fragments wait for a grant's end, unless that would
# leave the learner without news of a slow env or make a message unwieldy.
FRAGMENT_SECONDS = 0.25
FRAGMENT_BYTES = 16 * 2**20
IDLE_SECONDS = 0.02  # With no env to act in for this long, credit goes back.


class Move(enum.Enum):
    ACT = enum.auto()
    ACT_UNRECORDED = enum.auto()
    FINISH_STEPS = enum.auto()  # Records those in progress, and starts none.
    SEND = enum.auto()
    ACT_AND_SEND = enum.auto()  # The envs work while the fragment goes out.
    WAIT = enum.auto()


class Grants:
    """For one stream to the learner, on which `demands` have been sent so far. It only reads the two objects.

    The actor asks for the `next_move`, makes it, and says that it has `moved`.
    """

    def __init__(self, envs: Pool, fragment: FragmentBuilder, *, realtime: bool, demands: int = 0) -> None:
        self.wanted = True  # What the learner was last told, or assumes at first.
        self._envs, self._fragment, self._realtime, self._demands = envs, fragment, realtime, demands
        self._grants: deque[Grant] = deque()
        self._ahead: Grant | None = None  # It counts from the next demand on.
        self._collected = 0  # A grant's limit counts the stream's steps from its start.
        self._must_send = False
        self._fragment_seconds = FRAGMENT_SECONDS

    @property
    def has_credit(self) -> bool:
        """After the move WAIT, true means that it is weights that are missing."""
        return bool(self._grants)

    def add(self, grant: Grant) -> None:
        if grant.demands > self._demands:
            self._ahead = grant
        else:
            self._grants.append(grant)
        self._fragment_seconds = max(FRAGMENT_SECONDS, grant.fragment_seconds)

    def room(self, version: int) -> int:
        """How many more steps may be recorded with weights of that version. After the move ACT."""
        limits = (each.limit for each in self._grants if each.min_version <= version)
        return max(limits, default=0) - self._collected

    def next_move(self, version: int | None, running: bool) -> Move:
        """`version` is that of this stream's weights. `running` says that a real-time env has started."""
        grants = self._grants
        while grants and (self._collected >= grants[0].limit or grants[0].demands != self._demands):
            grants.popleft()
        may_record = grants and version is not None and (self._realtime or version >= grants[0].min_version)
        if self._must_send:
            return Move.ACT_AND_SEND if may_record and self._envs.independent else Move.SEND
        if may_record:
            return Move.ACT
        if running:
            return Move.ACT_UNRECORDED
        return Move.FINISH_STEPS if self._envs.busy else Move.WAIT

    def moved(self, steps: int, idle_seconds: float) -> bool:
        """The move recorded `steps`, and the actor has had no env to act in for `idle_seconds`.

        True if `wanted` has changed. The actor must then send its fragment, and after it that demand.
        """
        self._collected += steps
        wanted = self._realtime or idle_seconds < IDLE_SECONDS or not self._envs.busy
        if wanted != self.wanted:
            self.wanted, self._demands, self._must_send = wanted, self._demands + 1, False
            self._grants, self._ahead = deque([self._ahead] if self._ahead else []), None
            return True
        grants, fragment = self._grants, self._fragment
        spent = not grants or self._collected >= grants[0].limit
        self._must_send = fragment.steps > 0 and (
            # Steps in progress belong with the grant that started them, unless there is another.
            (spent and (not self._envs.stepping or len(grants) > 1 or self._realtime))
            or fragment.seconds > self._fragment_seconds
            or fragment.bytes > FRAGMENT_BYTES
        )
        return False
