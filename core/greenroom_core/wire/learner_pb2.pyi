from greenroom_core.wire import common_pb2 as _common_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class ToLearner(_message.Message):
    __slots__ = ("hello", "proof", "join", "ready", "fragment", "score", "channel", "report", "failure", "demand", "inquiry", "remark", "goodbye", "starting")
    HELLO_FIELD_NUMBER: _ClassVar[int]
    PROOF_FIELD_NUMBER: _ClassVar[int]
    JOIN_FIELD_NUMBER: _ClassVar[int]
    READY_FIELD_NUMBER: _ClassVar[int]
    FRAGMENT_FIELD_NUMBER: _ClassVar[int]
    SCORE_FIELD_NUMBER: _ClassVar[int]
    CHANNEL_FIELD_NUMBER: _ClassVar[int]
    REPORT_FIELD_NUMBER: _ClassVar[int]
    FAILURE_FIELD_NUMBER: _ClassVar[int]
    DEMAND_FIELD_NUMBER: _ClassVar[int]
    INQUIRY_FIELD_NUMBER: _ClassVar[int]
    REMARK_FIELD_NUMBER: _ClassVar[int]
    GOODBYE_FIELD_NUMBER: _ClassVar[int]
    STARTING_FIELD_NUMBER: _ClassVar[int]
    hello: _common_pb2.Hello
    proof: _common_pb2.Proof
    join: Join
    ready: Ready
    fragment: Fragment
    score: Score
    channel: Channel
    report: Report
    failure: Failure
    demand: Demand
    inquiry: _common_pb2.Inquiry
    remark: Remark
    goodbye: Goodbye
    starting: Starting
    def __init__(self, hello: _Optional[_Union[_common_pb2.Hello, _Mapping]] = ..., proof: _Optional[_Union[_common_pb2.Proof, _Mapping]] = ..., join: _Optional[_Union[Join, _Mapping]] = ..., ready: _Optional[_Union[Ready, _Mapping]] = ..., fragment: _Optional[_Union[Fragment, _Mapping]] = ..., score: _Optional[_Union[Score, _Mapping]] = ..., channel: _Optional[_Union[Channel, _Mapping]] = ..., report: _Optional[_Union[Report, _Mapping]] = ..., failure: _Optional[_Union[Failure, _Mapping]] = ..., demand: _Optional[_Union[Demand, _Mapping]] = ..., inquiry: _Optional[_Union[_common_pb2.Inquiry, _Mapping]] = ..., remark: _Optional[_Union[Remark, _Mapping]] = ..., goodbye: _Optional[_Union[Goodbye, _Mapping]] = ..., starting: _Optional[_Union[Starting, _Mapping]] = ...) -> None: ...

class FromLearner(_message.Message):
    __slots__ = ("challenge", "proof", "assignment", "weights", "grant", "evaluate", "stop", "status", "caution", "stage")
    CHALLENGE_FIELD_NUMBER: _ClassVar[int]
    PROOF_FIELD_NUMBER: _ClassVar[int]
    ASSIGNMENT_FIELD_NUMBER: _ClassVar[int]
    WEIGHTS_FIELD_NUMBER: _ClassVar[int]
    GRANT_FIELD_NUMBER: _ClassVar[int]
    EVALUATE_FIELD_NUMBER: _ClassVar[int]
    STOP_FIELD_NUMBER: _ClassVar[int]
    STATUS_FIELD_NUMBER: _ClassVar[int]
    CAUTION_FIELD_NUMBER: _ClassVar[int]
    STAGE_FIELD_NUMBER: _ClassVar[int]
    challenge: _common_pb2.Challenge
    proof: _common_pb2.Proof
    assignment: Assignment
    weights: Weights
    grant: Grant
    evaluate: Evaluate
    stop: Stop
    status: _common_pb2.Status
    caution: Caution
    stage: Stage
    def __init__(self, challenge: _Optional[_Union[_common_pb2.Challenge, _Mapping]] = ..., proof: _Optional[_Union[_common_pb2.Proof, _Mapping]] = ..., assignment: _Optional[_Union[Assignment, _Mapping]] = ..., weights: _Optional[_Union[Weights, _Mapping]] = ..., grant: _Optional[_Union[Grant, _Mapping]] = ..., evaluate: _Optional[_Union[Evaluate, _Mapping]] = ..., stop: _Optional[_Union[Stop, _Mapping]] = ..., status: _Optional[_Union[_common_pb2.Status, _Mapping]] = ..., caution: _Optional[_Union[Caution, _Mapping]] = ..., stage: _Optional[_Union[Stage, _Mapping]] = ...) -> None: ...

class Join(_message.Message):
    __slots__ = ("role", "name", "own_env", "first_index", "previous_stream", "previous_steps", "source", "abilities", "alone", "worker_index")
    ROLE_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    OWN_ENV_FIELD_NUMBER: _ClassVar[int]
    FIRST_INDEX_FIELD_NUMBER: _ClassVar[int]
    PREVIOUS_STREAM_FIELD_NUMBER: _ClassVar[int]
    PREVIOUS_STEPS_FIELD_NUMBER: _ClassVar[int]
    SOURCE_FIELD_NUMBER: _ClassVar[int]
    ABILITIES_FIELD_NUMBER: _ClassVar[int]
    ALONE_FIELD_NUMBER: _ClassVar[int]
    WORKER_INDEX_FIELD_NUMBER: _ClassVar[int]
    role: str
    name: str
    own_env: bool
    first_index: int
    previous_stream: int
    previous_steps: int
    source: str
    abilities: int
    alone: bool
    worker_index: int
    def __init__(self, role: _Optional[str] = ..., name: _Optional[str] = ..., own_env: bool = ..., first_index: _Optional[int] = ..., previous_stream: _Optional[int] = ..., previous_steps: _Optional[int] = ..., source: _Optional[str] = ..., abilities: _Optional[int] = ..., alone: bool = ..., worker_index: _Optional[int] = ...) -> None: ...

class Wrapper(_message.Message):
    __slots__ = ("name", "args")
    NAME_FIELD_NUMBER: _ClassVar[int]
    ARGS_FIELD_NUMBER: _ClassVar[int]
    name: str
    args: str
    def __init__(self, name: _Optional[str] = ..., args: _Optional[str] = ...) -> None: ...

class Shaping(_message.Message):
    __slots__ = ("log_info", "clip_rewards", "episodic_life", "ignore_masks")
    LOG_INFO_FIELD_NUMBER: _ClassVar[int]
    CLIP_REWARDS_FIELD_NUMBER: _ClassVar[int]
    EPISODIC_LIFE_FIELD_NUMBER: _ClassVar[int]
    IGNORE_MASKS_FIELD_NUMBER: _ClassVar[int]
    log_info: _containers.RepeatedScalarFieldContainer[str]
    clip_rewards: bool
    episodic_life: bool
    ignore_masks: bool
    def __init__(self, log_info: _Optional[_Iterable[str]] = ..., clip_rewards: bool = ..., episodic_life: bool = ..., ignore_masks: bool = ...) -> None: ...

class EnvRecipe(_message.Message):
    __slots__ = ("name", "args", "max_episode_steps", "wrappers", "atari_frames", "pad_agents")
    NAME_FIELD_NUMBER: _ClassVar[int]
    ARGS_FIELD_NUMBER: _ClassVar[int]
    MAX_EPISODE_STEPS_FIELD_NUMBER: _ClassVar[int]
    WRAPPERS_FIELD_NUMBER: _ClassVar[int]
    ATARI_FRAMES_FIELD_NUMBER: _ClassVar[int]
    PAD_AGENTS_FIELD_NUMBER: _ClassVar[int]
    name: str
    args: str
    max_episode_steps: int
    wrappers: _containers.RepeatedCompositeFieldContainer[Wrapper]
    atari_frames: bool
    pad_agents: bool
    def __init__(self, name: _Optional[str] = ..., args: _Optional[str] = ..., max_episode_steps: _Optional[int] = ..., wrappers: _Optional[_Iterable[_Union[Wrapper, _Mapping]]] = ..., atari_frames: bool = ..., pad_agents: bool = ...) -> None: ...

class Timeouts(_message.Message):
    __slots__ = ("start", "reset", "step")
    START_FIELD_NUMBER: _ClassVar[int]
    RESET_FIELD_NUMBER: _ClassVar[int]
    STEP_FIELD_NUMBER: _ClassVar[int]
    start: float
    reset: float
    step: float
    def __init__(self, start: _Optional[float] = ..., reset: _Optional[float] = ..., step: _Optional[float] = ...) -> None: ...

class RedisKey(_message.Message):
    __slots__ = ("url", "key")
    URL_FIELD_NUMBER: _ClassVar[int]
    KEY_FIELD_NUMBER: _ClassVar[int]
    url: str
    key: str
    def __init__(self, url: _Optional[str] = ..., key: _Optional[str] = ...) -> None: ...

class Assignment(_message.Message):
    __slots__ = ("stream", "env", "timeouts", "envs", "exact", "first_index", "seed", "redis", "source", "realtime", "stepping", "shaping", "takes_shifted", "one_per_process", "worker_index", "stage")
    STREAM_FIELD_NUMBER: _ClassVar[int]
    ENV_FIELD_NUMBER: _ClassVar[int]
    TIMEOUTS_FIELD_NUMBER: _ClassVar[int]
    ENVS_FIELD_NUMBER: _ClassVar[int]
    EXACT_FIELD_NUMBER: _ClassVar[int]
    FIRST_INDEX_FIELD_NUMBER: _ClassVar[int]
    SEED_FIELD_NUMBER: _ClassVar[int]
    REDIS_FIELD_NUMBER: _ClassVar[int]
    SOURCE_FIELD_NUMBER: _ClassVar[int]
    REALTIME_FIELD_NUMBER: _ClassVar[int]
    STEPPING_FIELD_NUMBER: _ClassVar[int]
    SHAPING_FIELD_NUMBER: _ClassVar[int]
    TAKES_SHIFTED_FIELD_NUMBER: _ClassVar[int]
    ONE_PER_PROCESS_FIELD_NUMBER: _ClassVar[int]
    WORKER_INDEX_FIELD_NUMBER: _ClassVar[int]
    STAGE_FIELD_NUMBER: _ClassVar[int]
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
    takes_shifted: bool
    one_per_process: bool
    worker_index: int
    stage: Stage
    def __init__(self, stream: _Optional[int] = ..., env: _Optional[_Union[EnvRecipe, _Mapping]] = ..., timeouts: _Optional[_Union[Timeouts, _Mapping]] = ..., envs: _Optional[int] = ..., exact: bool = ..., first_index: _Optional[int] = ..., seed: _Optional[int] = ..., redis: _Optional[_Union[RedisKey, _Mapping]] = ..., source: _Optional[str] = ..., realtime: bool = ..., stepping: _Optional[str] = ..., shaping: _Optional[_Union[Shaping, _Mapping]] = ..., takes_shifted: bool = ..., one_per_process: bool = ..., worker_index: _Optional[int] = ..., stage: _Optional[_Union[Stage, _Mapping]] = ...) -> None: ...

class Stage(_message.Message):
    __slots__ = ("number", "options")
    NUMBER_FIELD_NUMBER: _ClassVar[int]
    OPTIONS_FIELD_NUMBER: _ClassVar[int]
    number: int
    options: str
    def __init__(self, number: _Optional[int] = ..., options: _Optional[str] = ...) -> None: ...

class Ready(_message.Message):
    __slots__ = ("spaces", "envs", "redis", "leased", "sources", "time_limit", "worlds", "growing", "vector", "env_file", "batched")
    SPACES_FIELD_NUMBER: _ClassVar[int]
    ENVS_FIELD_NUMBER: _ClassVar[int]
    REDIS_FIELD_NUMBER: _ClassVar[int]
    LEASED_FIELD_NUMBER: _ClassVar[int]
    SOURCES_FIELD_NUMBER: _ClassVar[int]
    TIME_LIMIT_FIELD_NUMBER: _ClassVar[int]
    WORLDS_FIELD_NUMBER: _ClassVar[int]
    GROWING_FIELD_NUMBER: _ClassVar[int]
    VECTOR_FIELD_NUMBER: _ClassVar[int]
    ENV_FILE_FIELD_NUMBER: _ClassVar[int]
    BATCHED_FIELD_NUMBER: _ClassVar[int]
    spaces: _common_pb2.Spaces
    envs: int
    redis: bool
    leased: bool
    sources: _containers.RepeatedCompositeFieldContainer[_common_pb2.SourceFile]
    time_limit: int
    worlds: int
    growing: bool
    vector: bool
    env_file: str
    batched: bool
    def __init__(self, spaces: _Optional[_Union[_common_pb2.Spaces, _Mapping]] = ..., envs: _Optional[int] = ..., redis: bool = ..., leased: bool = ..., sources: _Optional[_Iterable[_Union[_common_pb2.SourceFile, _Mapping]]] = ..., time_limit: _Optional[int] = ..., worlds: _Optional[int] = ..., growing: bool = ..., vector: bool = ..., env_file: _Optional[str] = ..., batched: bool = ...) -> None: ...

class Caution(_message.Message):
    __slots__ = ("text",)
    TEXT_FIELD_NUMBER: _ClassVar[int]
    text: str
    def __init__(self, text: _Optional[str] = ...) -> None: ...

class Demand(_message.Message):
    __slots__ = ("wanted", "built")
    WANTED_FIELD_NUMBER: _ClassVar[int]
    BUILT_FIELD_NUMBER: _ClassVar[int]
    wanted: bool
    built: int
    def __init__(self, wanted: bool = ..., built: _Optional[int] = ...) -> None: ...

class Remark(_message.Message):
    __slots__ = ("topic", "text")
    TOPIC_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    topic: str
    text: str
    def __init__(self, topic: _Optional[str] = ..., text: _Optional[str] = ...) -> None: ...

class Goodbye(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class Channel(_message.Message):
    __slots__ = ("redis",)
    REDIS_FIELD_NUMBER: _ClassVar[int]
    redis: bool
    def __init__(self, redis: bool = ...) -> None: ...

class Weights(_message.Message):
    __slots__ = ("version", "digest", "data")
    VERSION_FIELD_NUMBER: _ClassVar[int]
    DIGEST_FIELD_NUMBER: _ClassVar[int]
    DATA_FIELD_NUMBER: _ClassVar[int]
    version: int
    digest: bytes
    data: bytes
    def __init__(self, version: _Optional[int] = ..., digest: _Optional[bytes] = ..., data: _Optional[bytes] = ...) -> None: ...

class Grant(_message.Message):
    __slots__ = ("limit", "min_version", "demands", "fragment_seconds", "report_seconds")
    LIMIT_FIELD_NUMBER: _ClassVar[int]
    MIN_VERSION_FIELD_NUMBER: _ClassVar[int]
    DEMANDS_FIELD_NUMBER: _ClassVar[int]
    FRAGMENT_SECONDS_FIELD_NUMBER: _ClassVar[int]
    REPORT_SECONDS_FIELD_NUMBER: _ClassVar[int]
    limit: int
    min_version: int
    demands: int
    fragment_seconds: float
    report_seconds: float
    def __init__(self, limit: _Optional[int] = ..., min_version: _Optional[int] = ..., demands: _Optional[int] = ..., fragment_seconds: _Optional[float] = ..., report_seconds: _Optional[float] = ...) -> None: ...

class Fragment(_message.Message):
    __slots__ = ("run_env", "run_start", "run_length", "observations", "actions", "log_probs", "versions", "rewards", "terminated", "truncated", "final_observations", "episode_returns", "episode_lengths", "seconds", "envs", "running_length", "surplus_steps", "missed_deadlines", "banned", "states", "infos", "shifted", "unfinished", "beyond_repair", "log", "stages", "episode_stages")
    RUN_ENV_FIELD_NUMBER: _ClassVar[int]
    RUN_START_FIELD_NUMBER: _ClassVar[int]
    RUN_LENGTH_FIELD_NUMBER: _ClassVar[int]
    OBSERVATIONS_FIELD_NUMBER: _ClassVar[int]
    ACTIONS_FIELD_NUMBER: _ClassVar[int]
    LOG_PROBS_FIELD_NUMBER: _ClassVar[int]
    VERSIONS_FIELD_NUMBER: _ClassVar[int]
    REWARDS_FIELD_NUMBER: _ClassVar[int]
    TERMINATED_FIELD_NUMBER: _ClassVar[int]
    TRUNCATED_FIELD_NUMBER: _ClassVar[int]
    FINAL_OBSERVATIONS_FIELD_NUMBER: _ClassVar[int]
    EPISODE_RETURNS_FIELD_NUMBER: _ClassVar[int]
    EPISODE_LENGTHS_FIELD_NUMBER: _ClassVar[int]
    SECONDS_FIELD_NUMBER: _ClassVar[int]
    ENVS_FIELD_NUMBER: _ClassVar[int]
    RUNNING_LENGTH_FIELD_NUMBER: _ClassVar[int]
    SURPLUS_STEPS_FIELD_NUMBER: _ClassVar[int]
    MISSED_DEADLINES_FIELD_NUMBER: _ClassVar[int]
    BANNED_FIELD_NUMBER: _ClassVar[int]
    STATES_FIELD_NUMBER: _ClassVar[int]
    INFOS_FIELD_NUMBER: _ClassVar[int]
    SHIFTED_FIELD_NUMBER: _ClassVar[int]
    UNFINISHED_FIELD_NUMBER: _ClassVar[int]
    BEYOND_REPAIR_FIELD_NUMBER: _ClassVar[int]
    LOG_FIELD_NUMBER: _ClassVar[int]
    STAGES_FIELD_NUMBER: _ClassVar[int]
    EPISODE_STAGES_FIELD_NUMBER: _ClassVar[int]
    run_env: _common_pb2.Tensor
    run_start: _common_pb2.Tensor
    run_length: _common_pb2.Tensor
    observations: _common_pb2.Tensor
    actions: _common_pb2.Tensor
    log_probs: _common_pb2.Tensor
    versions: _common_pb2.Tensor
    rewards: _common_pb2.Tensor
    terminated: _common_pb2.Tensor
    truncated: _common_pb2.Tensor
    final_observations: _common_pb2.Tensor
    episode_returns: _common_pb2.Tensor
    episode_lengths: _common_pb2.Tensor
    seconds: float
    envs: int
    running_length: int
    surplus_steps: int
    missed_deadlines: int
    banned: _common_pb2.Tensor
    states: _common_pb2.Tensor
    infos: _common_pb2.Tensor
    shifted: _common_pb2.Tensor
    unfinished: bool
    beyond_repair: bool
    log: _containers.RepeatedCompositeFieldContainer[Logged]
    stages: _common_pb2.Tensor
    episode_stages: _common_pb2.Tensor
    def __init__(self, run_env: _Optional[_Union[_common_pb2.Tensor, _Mapping]] = ..., run_start: _Optional[_Union[_common_pb2.Tensor, _Mapping]] = ..., run_length: _Optional[_Union[_common_pb2.Tensor, _Mapping]] = ..., observations: _Optional[_Union[_common_pb2.Tensor, _Mapping]] = ..., actions: _Optional[_Union[_common_pb2.Tensor, _Mapping]] = ..., log_probs: _Optional[_Union[_common_pb2.Tensor, _Mapping]] = ..., versions: _Optional[_Union[_common_pb2.Tensor, _Mapping]] = ..., rewards: _Optional[_Union[_common_pb2.Tensor, _Mapping]] = ..., terminated: _Optional[_Union[_common_pb2.Tensor, _Mapping]] = ..., truncated: _Optional[_Union[_common_pb2.Tensor, _Mapping]] = ..., final_observations: _Optional[_Union[_common_pb2.Tensor, _Mapping]] = ..., episode_returns: _Optional[_Union[_common_pb2.Tensor, _Mapping]] = ..., episode_lengths: _Optional[_Union[_common_pb2.Tensor, _Mapping]] = ..., seconds: _Optional[float] = ..., envs: _Optional[int] = ..., running_length: _Optional[int] = ..., surplus_steps: _Optional[int] = ..., missed_deadlines: _Optional[int] = ..., banned: _Optional[_Union[_common_pb2.Tensor, _Mapping]] = ..., states: _Optional[_Union[_common_pb2.Tensor, _Mapping]] = ..., infos: _Optional[_Union[_common_pb2.Tensor, _Mapping]] = ..., shifted: _Optional[_Union[_common_pb2.Tensor, _Mapping]] = ..., unfinished: bool = ..., beyond_repair: bool = ..., log: _Optional[_Iterable[_Union[Logged, _Mapping]]] = ..., stages: _Optional[_Union[_common_pb2.Tensor, _Mapping]] = ..., episode_stages: _Optional[_Union[_common_pb2.Tensor, _Mapping]] = ...) -> None: ...

class Logged(_message.Message):
    __slots__ = ("key", "total", "count")
    KEY_FIELD_NUMBER: _ClassVar[int]
    TOTAL_FIELD_NUMBER: _ClassVar[int]
    COUNT_FIELD_NUMBER: _ClassVar[int]
    key: str
    total: float
    count: int
    def __init__(self, key: _Optional[str] = ..., total: _Optional[float] = ..., count: _Optional[int] = ...) -> None: ...

class Evaluate(_message.Message):
    __slots__ = ("version", "episodes", "seed", "deterministic", "max_steps", "reset_options", "share", "video_from", "one_per_process", "ahead", "stage", "stage_options")
    VERSION_FIELD_NUMBER: _ClassVar[int]
    EPISODES_FIELD_NUMBER: _ClassVar[int]
    SEED_FIELD_NUMBER: _ClassVar[int]
    DETERMINISTIC_FIELD_NUMBER: _ClassVar[int]
    MAX_STEPS_FIELD_NUMBER: _ClassVar[int]
    RESET_OPTIONS_FIELD_NUMBER: _ClassVar[int]
    SHARE_FIELD_NUMBER: _ClassVar[int]
    VIDEO_FROM_FIELD_NUMBER: _ClassVar[int]
    ONE_PER_PROCESS_FIELD_NUMBER: _ClassVar[int]
    AHEAD_FIELD_NUMBER: _ClassVar[int]
    STAGE_FIELD_NUMBER: _ClassVar[int]
    STAGE_OPTIONS_FIELD_NUMBER: _ClassVar[int]
    version: int
    episodes: int
    seed: int
    deterministic: bool
    max_steps: int
    reset_options: str
    share: float
    video_from: float
    one_per_process: bool
    ahead: bool
    stage: int
    stage_options: str
    def __init__(self, version: _Optional[int] = ..., episodes: _Optional[int] = ..., seed: _Optional[int] = ..., deterministic: bool = ..., max_steps: _Optional[int] = ..., reset_options: _Optional[str] = ..., share: _Optional[float] = ..., video_from: _Optional[float] = ..., one_per_process: bool = ..., ahead: bool = ..., stage: _Optional[int] = ..., stage_options: _Optional[str] = ...) -> None: ...

class Starting(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class Score(_message.Message):
    __slots__ = ("version", "returns", "lengths", "capped", "seconds", "infos", "video", "video_error", "sources", "unfamiliar")
    VERSION_FIELD_NUMBER: _ClassVar[int]
    RETURNS_FIELD_NUMBER: _ClassVar[int]
    LENGTHS_FIELD_NUMBER: _ClassVar[int]
    CAPPED_FIELD_NUMBER: _ClassVar[int]
    SECONDS_FIELD_NUMBER: _ClassVar[int]
    INFOS_FIELD_NUMBER: _ClassVar[int]
    VIDEO_FIELD_NUMBER: _ClassVar[int]
    VIDEO_ERROR_FIELD_NUMBER: _ClassVar[int]
    SOURCES_FIELD_NUMBER: _ClassVar[int]
    UNFAMILIAR_FIELD_NUMBER: _ClassVar[int]
    version: int
    returns: _common_pb2.Tensor
    lengths: _common_pb2.Tensor
    capped: int
    seconds: float
    infos: _common_pb2.Tensor
    video: bytes
    video_error: str
    sources: _containers.RepeatedCompositeFieldContainer[_common_pb2.SourceFile]
    unfamiliar: str
    def __init__(self, version: _Optional[int] = ..., returns: _Optional[_Union[_common_pb2.Tensor, _Mapping]] = ..., lengths: _Optional[_Union[_common_pb2.Tensor, _Mapping]] = ..., capped: _Optional[int] = ..., seconds: _Optional[float] = ..., infos: _Optional[_Union[_common_pb2.Tensor, _Mapping]] = ..., video: _Optional[bytes] = ..., video_error: _Optional[str] = ..., sources: _Optional[_Iterable[_Union[_common_pb2.SourceFile, _Mapping]]] = ..., unfamiliar: _Optional[str] = ...) -> None: ...

class Report(_message.Message):
    __slots__ = ("timers", "simulators", "cpu_seconds", "starved_seconds", "eval_steps", "busy_seconds")
    TIMERS_FIELD_NUMBER: _ClassVar[int]
    SIMULATORS_FIELD_NUMBER: _ClassVar[int]
    CPU_SECONDS_FIELD_NUMBER: _ClassVar[int]
    STARVED_SECONDS_FIELD_NUMBER: _ClassVar[int]
    EVAL_STEPS_FIELD_NUMBER: _ClassVar[int]
    BUSY_SECONDS_FIELD_NUMBER: _ClassVar[int]
    timers: _containers.RepeatedCompositeFieldContainer[_common_pb2.Timer]
    simulators: _containers.RepeatedCompositeFieldContainer[SimulatorState]
    cpu_seconds: float
    starved_seconds: float
    eval_steps: int
    busy_seconds: float
    def __init__(self, timers: _Optional[_Iterable[_Union[_common_pb2.Timer, _Mapping]]] = ..., simulators: _Optional[_Iterable[_Union[SimulatorState, _Mapping]]] = ..., cpu_seconds: _Optional[float] = ..., starved_seconds: _Optional[float] = ..., eval_steps: _Optional[int] = ..., busy_seconds: _Optional[float] = ...) -> None: ...

class SimulatorState(_message.Message):
    __slots__ = ("handle", "instances", "trouble", "busy", "busy_seconds", "seconds")
    HANDLE_FIELD_NUMBER: _ClassVar[int]
    INSTANCES_FIELD_NUMBER: _ClassVar[int]
    TROUBLE_FIELD_NUMBER: _ClassVar[int]
    BUSY_FIELD_NUMBER: _ClassVar[int]
    BUSY_SECONDS_FIELD_NUMBER: _ClassVar[int]
    SECONDS_FIELD_NUMBER: _ClassVar[int]
    handle: str
    instances: int
    trouble: str
    busy: float
    busy_seconds: float
    seconds: float
    def __init__(self, handle: _Optional[str] = ..., instances: _Optional[int] = ..., trouble: _Optional[str] = ..., busy: _Optional[float] = ..., busy_seconds: _Optional[float] = ..., seconds: _Optional[float] = ...) -> None: ...

class Failure(_message.Message):
    __slots__ = ("role", "name", "own_env", "text", "lasting", "usage", "importing")
    ROLE_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    OWN_ENV_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    LASTING_FIELD_NUMBER: _ClassVar[int]
    USAGE_FIELD_NUMBER: _ClassVar[int]
    IMPORTING_FIELD_NUMBER: _ClassVar[int]
    role: str
    name: str
    own_env: bool
    text: str
    lasting: bool
    usage: bool
    importing: bool
    def __init__(self, role: _Optional[str] = ..., name: _Optional[str] = ..., own_env: bool = ..., text: _Optional[str] = ..., lasting: bool = ..., usage: bool = ..., importing: bool = ...) -> None: ...

class Stop(_message.Message):
    __slots__ = ("status",)
    STATUS_FIELD_NUMBER: _ClassVar[int]
    status: str
    def __init__(self, status: _Optional[str] = ...) -> None: ...
