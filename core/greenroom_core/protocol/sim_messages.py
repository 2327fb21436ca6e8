"""What a simulator host and the holders of its handle say to each other. `proto/` documents each message."""

from dataclasses import dataclass

from greenroom_core.base.arrays import Array
from greenroom_core.protocol.messages import SourceFile
from greenroom_core.spaces.kinds import Spaces


@dataclass(frozen=True)
class Describe:
    direct: bool = False


@dataclass(frozen=True)
class Invitation:
    port: int
    secret: bytes
    answer: bytes


@dataclass(frozen=True)
class Description:
    spaces: Spaces
    agents: bool = False
    render_mode: str = ""
    render_fps: float = 0.0
    sources: tuple[SourceFile, ...] = ()
    invitation: Invitation | None = None


@dataclass(frozen=True)
class Reset:
    seed: int
    continues: bool = False
    options: str = ""
    eval_share: float = 0.0
    max_steps: int = 0
    ahead: bool = False
    more: bool = False


@dataclass(eq=False)  # Like a Frame, it is not frozen, since that would make it five times as slow to build.
class Step:
    lease: int
    number: int
    actions: Array


@dataclass(eq=False)
class Frame:
    lease: int
    agents: tuple[str, ...]
    observations: Array
    rewards: tuple[float, ...]
    terminated: tuple[bool, ...]
    truncated: tuple[bool, ...]
    over: bool
    info: str
    instances: int
    agent_infos: tuple[str, ...] = ()
    busy: float = 0.0
    sources: tuple[SourceFile, ...] = ()
    busy_seconds: float = 0.0
    seconds: float = 0.0

    @property
    def acting(self) -> list[str]:
        """The agents that need an action."""
        ends = zip(self.agents, self.terminated, self.truncated, strict=True)
        return [agent for agent, terminated, truncated in ends if not (terminated or truncated)]


@dataclass(frozen=True)
class Render:
    lease: int


@dataclass(frozen=True, eq=False)
class Picture:
    pixels: Array


@dataclass(frozen=True)
class Lost:
    reason: str


@dataclass(frozen=True)
class Notice:
    text: str


@dataclass(frozen=True)
class Release:
    pass


ToSimulator = Describe | Reset | Step | Render | Release
FromSimulator = Description | Frame | Picture | Lost | Notice
