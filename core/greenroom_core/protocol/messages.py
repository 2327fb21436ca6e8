"""What the learner and its workers say to each other.

Each class mirrors, field for field, the message of the same name in `proto/`, which documents it.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

from greenroom_core.base.arrays import Array
from greenroom_core.base.timers import Timer
from greenroom_core.spaces.kinds import Spaces

VERSIONS_PER_UPDATE = 1000
ABILITIES = 6
ACTOR = "actor"
EVALUATOR = "evaluator"


@dataclass(frozen=True)
class Join:
    role: str
    name: str
    own_env: bool = False
    first_index: int | None = None
    previous_stream: int = 0
    previous_steps: int = 0
    source: str = ""
    abilities: int = ABILITIES
    alone: bool = False
    worker_index: int = 0


@dataclass(frozen=True)
class Wrapper:
    name: str
    args: str = ""


@dataclass(frozen=True)
class Shaping:
    log_info: tuple[str, ...] = ()
    clip_rewards: bool = False
    episodic_life: bool = False
    ignore_masks: bool = False


@dataclass(frozen=True)
class EnvRecipe:
    name: str
    args: str = ""
    max_episode_steps: int | None = None
    wrappers: tuple[Wrapper, ...] = ()
    atari_frames: bool = False
    pad_agents: bool = False

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Self:
        return replace(cls(**data), wrappers=tuple(Wrapper(**each) for each in data["wrappers"]))


@dataclass(frozen=True)
class Timeouts:
    start: float
    reset: float
    step: float


@dataclass(frozen=True)
class RedisKey:
    url: str
    key: str


@dataclass(frozen=True)
class Stage:
    number: int
    options: str


@dataclass(frozen=True)
class Assignment:
    stream: int
    env: EnvRecipe
    timeouts: Timeouts
    envs: int
    exact: bool
    first_index: int
    seed: int
    redis: RedisKey
    source: str
    realtime: bool
    stepping: str
    shaping: Shaping
    takes_shifted: bool = False
    one_per_process: bool | None = None
    worker_index: int = 0
    stage: Stage | None = None


@dataclass(frozen=True)
class SourceFile:
    module: str
    checksum: int


def checksums(files: Iterable[SourceFile]) -> dict[str, int]:
    return {file.module: file.checksum for file in files}


def changed_modules(now: Iterable[SourceFile], before: Mapping[str, int]) -> str:
    """Their names. Only those that both know count, since an env may import more as it goes."""
    return ", ".join(f.module for f in now if before.get(f.module, f.checksum) != f.checksum)[:200]


@dataclass(frozen=True)
class Ready:
    spaces: Spaces
    envs: int
    redis: bool = False
    leased: bool = False
    sources: tuple[SourceFile, ...] = ()
    time_limit: int = 0
    worlds: int = 0
    growing: bool = False
    vector: bool = False
    env_file: str = ""
    batched: bool = False


@dataclass(frozen=True)
class Caution:
    text: str


@dataclass(frozen=True)
class Demand:
    wanted: bool
    built: int = 0


@dataclass(frozen=True)
class Remark:
    topic: str
    text: str


@dataclass(frozen=True)
class Goodbye:
    pass


@dataclass(frozen=True)
class Channel:
    redis: bool


@dataclass(frozen=True)
class Weights:
    version: int
    digest: bytes
    data: bytes


@dataclass(frozen=True)
class Grant:
    limit: int
    min_version: int
    demands: int = 0
    fragment_seconds: float = 0.0
    report_seconds: float = 0.0


@dataclass(frozen=True)
class Logged:
    key: str
    total: float
    count: int


@dataclass(frozen=True, eq=False)
class Fragment:
    run_env: Array
    run_start: Array
    run_length: Array
    observations: Array
    actions: Array
    log_probs: Array
    versions: Array
    rewards: Array
    terminated: Array
    truncated: Array
    final_observations: Array
    episode_returns: Array
    episode_lengths: Array
    seconds: float
    envs: int = 0
    running_length: int = 0
    surplus_steps: int = 0
    missed_deadlines: int = 0
    banned: Array | None = None
    states: Array | None = None
    infos: Array | None = None
    shifted: Array | None = None
    unfinished: bool = False
    beyond_repair: bool = False
    log: tuple[Logged, ...] = ()
    stages: Array | None = None
    episode_stages: Array | None = None

    @property
    def steps(self) -> int:
        return self.rewards.size

    def final_rows(self) -> Array:
        """The row that each of `final_observations` follows."""
        return final_rows(self.run_length, self.terminated, self.truncated)


def final_rows(run_length: Array, terminated: Array, truncated: Array) -> Array:
    """Of one fragment, or of several whose columns are joined."""
    ends = truncated.copy()
    ends[run_length.cumsum() - 1] = True
    return (ends > terminated).nonzero()[0]


@dataclass(frozen=True)
class Evaluate:
    version: int
    episodes: int
    seed: int
    deterministic: bool
    max_steps: int
    reset_options: str
    share: float = 1.0
    video_from: float | None = None
    one_per_process: bool = False
    ahead: bool = False
    stage: int = 0
    stage_options: str = ""


@dataclass(frozen=True)
class Starting:
    pass


@dataclass(frozen=True, eq=False)
class Score:
    version: int
    returns: Array
    lengths: Array
    capped: int
    seconds: float
    infos: Array | None = None
    video: bytes = b""
    video_error: str = ""
    sources: tuple[SourceFile, ...] = ()
    unfamiliar: str = ""


@dataclass(frozen=True)
class SimulatorState:
    handle: str
    instances: int
    trouble: str
    busy: float = 0.0
    busy_seconds: float = 0.0
    seconds: float = 0.0


@dataclass(frozen=True)
class Report:
    timers: tuple[Timer, ...]
    simulators: tuple[SimulatorState, ...] = ()
    cpu_seconds: float = 0.0
    starved_seconds: float = 0.0
    eval_steps: int = 0
    busy_seconds: float = 0.0


@dataclass(frozen=True)
class Failure:
    role: str
    name: str
    own_env: bool
    text: str
    lasting: bool
    usage: bool
    importing: bool = False


@dataclass(frozen=True)
class Stop:
    status: str


ToLearner = (
    Join | Ready | Fragment | Score | Channel | Report | Failure | Demand | Remark | Goodbye | Starting
)
FromLearner = Assignment | Weights | Grant | Evaluate | Stop | Caution | Stage
