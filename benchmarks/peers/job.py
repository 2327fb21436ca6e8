"""What a peer's process is asked to do."""

import json
import sys
from dataclasses import asdict, dataclass, field
from typing import Any, Self


@dataclass(frozen=True)
class Work:
    task: str  # "cartpole", "table" or "pong".
    envs: int
    batch_steps: int
    minibatch_steps: int
    epochs: int
    hidden: list[int]
    gamma: float
    learning_rate: float
    gae_lambda: float = 0.95
    decay_steps: int | None = None  # The learning rate falls linearly to 0 at this step.

    @property
    def gradient_steps(self) -> int:
        return self.epochs * self.batch_steps // self.minibatch_steps


@dataclass(frozen=True)
class SetUp:
    """One way to run a peer. Each peer reads the fields that it has a use for."""

    name: str
    threads: int = 1  # Torch's, in the main process.
    workers: int = 0  # Processes that collect. With none, the main process does.
    native: bool = True  # The env's own vector form, and not a loop over single envs.
    splits: int = 1  # Vector envs in a worker, so that one steps while another waits for actions.
    channels_last: bool = False
    normalise: bool = False
    tuned: dict[str, Any] = field(default_factory=dict)  # Laid over the work, where peers may choose theirs.


@dataclass(frozen=True)
class Job:
    work: Work
    set_up: SetUp
    seed: int
    folder: str
    table: str
    target: float | None  # Evaluate until a score reaches this.
    device: str = "cpu"

    def to_argument(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def from_command_line(cls) -> Self:
        given = json.loads(sys.argv[1])
        return cls(**given | {"work": Work(**given["work"]), "set_up": SetUp(**given["set_up"])})
