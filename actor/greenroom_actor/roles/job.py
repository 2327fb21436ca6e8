"""What a parent tells a worker. Kept apart from `worker`, so that a parent imports no env code."""

from dataclasses import dataclass

MODULE = "greenroom_actor.roles.worker"


@dataclass(frozen=True)
class Job:
    role: str
    name: str
    learner: str
    token: str
    env_folders: list[str]
    env: str | None = None  # In place of the learner's.
    redis: str | None = None  # In place of the learner's; "" for none.
    stay: bool = False
    source: str = ""
    simulator_token: str | None = None  # In place of the one in the environment.
    alone: bool = False  # The env needs a process for each instance, and this is one of them.
    quiet: bool = False  # The learner is its parent, and says all that there is to say.
