from greenroom_core.wire import common_pb2 as _common_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class ToSimulator(_message.Message):
    __slots__ = ("hello", "proof", "describe", "reset", "step", "render", "release", "inquiry")
    HELLO_FIELD_NUMBER: _ClassVar[int]
    PROOF_FIELD_NUMBER: _ClassVar[int]
    DESCRIBE_FIELD_NUMBER: _ClassVar[int]
    RESET_FIELD_NUMBER: _ClassVar[int]
    STEP_FIELD_NUMBER: _ClassVar[int]
    RENDER_FIELD_NUMBER: _ClassVar[int]
    RELEASE_FIELD_NUMBER: _ClassVar[int]
    INQUIRY_FIELD_NUMBER: _ClassVar[int]
    hello: _common_pb2.Hello
    proof: _common_pb2.Proof
    describe: Describe
    reset: Reset
    step: Step
    render: Render
    release: Release
    inquiry: _common_pb2.Inquiry
    def __init__(self, hello: _Optional[_Union[_common_pb2.Hello, _Mapping]] = ..., proof: _Optional[_Union[_common_pb2.Proof, _Mapping]] = ..., describe: _Optional[_Union[Describe, _Mapping]] = ..., reset: _Optional[_Union[Reset, _Mapping]] = ..., step: _Optional[_Union[Step, _Mapping]] = ..., render: _Optional[_Union[Render, _Mapping]] = ..., release: _Optional[_Union[Release, _Mapping]] = ..., inquiry: _Optional[_Union[_common_pb2.Inquiry, _Mapping]] = ...) -> None: ...

class FromSimulator(_message.Message):
    __slots__ = ("challenge", "proof", "description", "frame", "picture", "lost", "notice", "status")
    CHALLENGE_FIELD_NUMBER: _ClassVar[int]
    PROOF_FIELD_NUMBER: _ClassVar[int]
    DESCRIPTION_FIELD_NUMBER: _ClassVar[int]
    FRAME_FIELD_NUMBER: _ClassVar[int]
    PICTURE_FIELD_NUMBER: _ClassVar[int]
    LOST_FIELD_NUMBER: _ClassVar[int]
    NOTICE_FIELD_NUMBER: _ClassVar[int]
    STATUS_FIELD_NUMBER: _ClassVar[int]
    challenge: _common_pb2.Challenge
    proof: _common_pb2.Proof
    description: Description
    frame: Frame
    picture: Picture
    lost: Lost
    notice: Notice
    status: _common_pb2.Status
    def __init__(self, challenge: _Optional[_Union[_common_pb2.Challenge, _Mapping]] = ..., proof: _Optional[_Union[_common_pb2.Proof, _Mapping]] = ..., description: _Optional[_Union[Description, _Mapping]] = ..., frame: _Optional[_Union[Frame, _Mapping]] = ..., picture: _Optional[_Union[Picture, _Mapping]] = ..., lost: _Optional[_Union[Lost, _Mapping]] = ..., notice: _Optional[_Union[Notice, _Mapping]] = ..., status: _Optional[_Union[_common_pb2.Status, _Mapping]] = ...) -> None: ...

class Describe(_message.Message):
    __slots__ = ("direct",)
    DIRECT_FIELD_NUMBER: _ClassVar[int]
    direct: bool
    def __init__(self, direct: bool = ...) -> None: ...

class Description(_message.Message):
    __slots__ = ("spaces", "agents", "render_mode", "render_fps", "sources", "invitation")
    SPACES_FIELD_NUMBER: _ClassVar[int]
    AGENTS_FIELD_NUMBER: _ClassVar[int]
    RENDER_MODE_FIELD_NUMBER: _ClassVar[int]
    RENDER_FPS_FIELD_NUMBER: _ClassVar[int]
    SOURCES_FIELD_NUMBER: _ClassVar[int]
    INVITATION_FIELD_NUMBER: _ClassVar[int]
    spaces: _common_pb2.Spaces
    agents: bool
    render_mode: str
    render_fps: float
    sources: _containers.RepeatedCompositeFieldContainer[_common_pb2.SourceFile]
    invitation: Invitation
    def __init__(self, spaces: _Optional[_Union[_common_pb2.Spaces, _Mapping]] = ..., agents: bool = ..., render_mode: _Optional[str] = ..., render_fps: _Optional[float] = ..., sources: _Optional[_Iterable[_Union[_common_pb2.SourceFile, _Mapping]]] = ..., invitation: _Optional[_Union[Invitation, _Mapping]] = ...) -> None: ...

class Invitation(_message.Message):
    __slots__ = ("port", "secret", "answer")
    PORT_FIELD_NUMBER: _ClassVar[int]
    SECRET_FIELD_NUMBER: _ClassVar[int]
    ANSWER_FIELD_NUMBER: _ClassVar[int]
    port: int
    secret: bytes
    answer: bytes
    def __init__(self, port: _Optional[int] = ..., secret: _Optional[bytes] = ..., answer: _Optional[bytes] = ...) -> None: ...

class Reset(_message.Message):
    __slots__ = ("seed", "continues", "options", "eval_share", "max_steps", "ahead", "more")
    SEED_FIELD_NUMBER: _ClassVar[int]
    CONTINUES_FIELD_NUMBER: _ClassVar[int]
    OPTIONS_FIELD_NUMBER: _ClassVar[int]
    EVAL_SHARE_FIELD_NUMBER: _ClassVar[int]
    MAX_STEPS_FIELD_NUMBER: _ClassVar[int]
    AHEAD_FIELD_NUMBER: _ClassVar[int]
    MORE_FIELD_NUMBER: _ClassVar[int]
    seed: int
    continues: bool
    options: str
    eval_share: float
    max_steps: int
    ahead: bool
    more: bool
    def __init__(self, seed: _Optional[int] = ..., continues: bool = ..., options: _Optional[str] = ..., eval_share: _Optional[float] = ..., max_steps: _Optional[int] = ..., ahead: bool = ..., more: bool = ...) -> None: ...

class Step(_message.Message):
    __slots__ = ("lease", "number", "actions")
    LEASE_FIELD_NUMBER: _ClassVar[int]
    NUMBER_FIELD_NUMBER: _ClassVar[int]
    ACTIONS_FIELD_NUMBER: _ClassVar[int]
    lease: int
    number: int
    actions: _common_pb2.Tensor
    def __init__(self, lease: _Optional[int] = ..., number: _Optional[int] = ..., actions: _Optional[_Union[_common_pb2.Tensor, _Mapping]] = ...) -> None: ...

class Frame(_message.Message):
    __slots__ = ("lease", "agents", "observations", "rewards", "terminated", "truncated", "over", "info", "instances", "agent_infos", "busy", "sources", "busy_seconds", "seconds")
    LEASE_FIELD_NUMBER: _ClassVar[int]
    AGENTS_FIELD_NUMBER: _ClassVar[int]
    OBSERVATIONS_FIELD_NUMBER: _ClassVar[int]
    REWARDS_FIELD_NUMBER: _ClassVar[int]
    TERMINATED_FIELD_NUMBER: _ClassVar[int]
    TRUNCATED_FIELD_NUMBER: _ClassVar[int]
    OVER_FIELD_NUMBER: _ClassVar[int]
    INFO_FIELD_NUMBER: _ClassVar[int]
    INSTANCES_FIELD_NUMBER: _ClassVar[int]
    AGENT_INFOS_FIELD_NUMBER: _ClassVar[int]
    BUSY_FIELD_NUMBER: _ClassVar[int]
    SOURCES_FIELD_NUMBER: _ClassVar[int]
    BUSY_SECONDS_FIELD_NUMBER: _ClassVar[int]
    SECONDS_FIELD_NUMBER: _ClassVar[int]
    lease: int
    agents: _containers.RepeatedScalarFieldContainer[str]
    observations: _common_pb2.Tensor
    rewards: _containers.RepeatedScalarFieldContainer[float]
    terminated: _containers.RepeatedScalarFieldContainer[bool]
    truncated: _containers.RepeatedScalarFieldContainer[bool]
    over: bool
    info: str
    instances: int
    agent_infos: _containers.RepeatedScalarFieldContainer[str]
    busy: float
    sources: _containers.RepeatedCompositeFieldContainer[_common_pb2.SourceFile]
    busy_seconds: float
    seconds: float
    def __init__(self, lease: _Optional[int] = ..., agents: _Optional[_Iterable[str]] = ..., observations: _Optional[_Union[_common_pb2.Tensor, _Mapping]] = ..., rewards: _Optional[_Iterable[float]] = ..., terminated: _Optional[_Iterable[bool]] = ..., truncated: _Optional[_Iterable[bool]] = ..., over: bool = ..., info: _Optional[str] = ..., instances: _Optional[int] = ..., agent_infos: _Optional[_Iterable[str]] = ..., busy: _Optional[float] = ..., sources: _Optional[_Iterable[_Union[_common_pb2.SourceFile, _Mapping]]] = ..., busy_seconds: _Optional[float] = ..., seconds: _Optional[float] = ...) -> None: ...

class Render(_message.Message):
    __slots__ = ("lease",)
    LEASE_FIELD_NUMBER: _ClassVar[int]
    lease: int
    def __init__(self, lease: _Optional[int] = ...) -> None: ...

class Picture(_message.Message):
    __slots__ = ("pixels",)
    PIXELS_FIELD_NUMBER: _ClassVar[int]
    pixels: _common_pb2.Tensor
    def __init__(self, pixels: _Optional[_Union[_common_pb2.Tensor, _Mapping]] = ...) -> None: ...

class Lost(_message.Message):
    __slots__ = ("reason",)
    REASON_FIELD_NUMBER: _ClassVar[int]
    reason: str
    def __init__(self, reason: _Optional[str] = ...) -> None: ...

class Notice(_message.Message):
    __slots__ = ("text",)
    TEXT_FIELD_NUMBER: _ClassVar[int]
    text: str
    def __init__(self, text: _Optional[str] = ...) -> None: ...

class Release(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...
