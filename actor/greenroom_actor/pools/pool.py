"""Several envs behind one interface, which hides how each of them resets and whether it waits."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from random import Random
from typing import Any, Self

import numpy as np

from greenroom_core.base.arrays import Array
from greenroom_core.envs import reset_options
from greenroom_core.envs.info_tally import InfoTally
from greenroom_core.envs.log_tally import LogTally
from greenroom_core.envs.reset_options import ResetOptions
from greenroom_core.protocol.messages import Shaping, SourceFile
from greenroom_core.spaces.kinds import Spaces
from greenroom_core.spaces.masks import KEY, Masks
from greenroom_core.user_code import env_warnings

Row = tuple[int, float, bool, bool]  # An env, its reward, terminated, truncated.
NO_ENVS: Array = np.zeros(0, np.int64)
_EPISODES_PER_DRAW = 10  # For each env, where they reset themselves and so cannot be given options.


@dataclass(eq=False, slots=True)  # A frozen one takes five times as long to make.
class Outcome:
    """A row for each env that finished a step. A step that only reset an env is not one."""

    envs: Array
    rewards: Array
    terminated: Array
    truncated: Array  # Never together with `terminated`.
    final_observations: dict[int, Array]  # By env, for those that were truncated.
    # The last observation of each episode that was cut off, after any row above. It has no score.
    broken: dict[int, Array] = field(default_factory=dict)
    # By row: the episode has ended, but had less than its full time, so its return does not count.
    shortened: Array | None = None

    def episodes_over(self) -> list[int]:
        return [*self.envs[self.terminated | self.truncated].tolist(), *self.broken]

    @classmethod
    def of(cls, rows: list[Row], finals: dict[int, Array], broken: dict[int, Array]) -> Self:
        columns = zip(*rows, strict=True) if rows else ((),) * 4
        envs, rewards, ended, cut = map(np.array, columns, (np.int64, np.float64, bool, bool))
        return cls(envs, rewards, ended, cut, finals, broken)


@dataclass(frozen=True)
class Round:
    """For scoring: up to `episodes` envs, numbered from 0, play one episode each."""

    episodes: int
    options: ResetOptions
    share: float  # Of a leased simulator's time.
    ahead: bool = False  # It is not to wait for that share.


class Pool(ABC):
    leased = batched = False
    worlds = 0  # Of agents, in this process.
    most_agents = 0  # That one world has had at a time.
    time_limit = 0  # Of an episode, if it is known.

    def __init__(self, spaces: Spaces, size: int) -> None:
        self.spaces, self.size = spaces, size
        # What each env shows now. A step that fails leaves it as it was.
        self.observations = np.zeros((size, *spaces.observation.shape), spaces.observation.dtype)
        self.stepping = 0  # Steps that have started and not finished.
        self.lives = np.zeros(size)  # What each env's info last said, or 0.
        self.infos, self.log = InfoTally(), LogTally()
        self.options = ResetOptions()  # For each episode that begins from now on.
        self.stages = np.zeros(size, np.int32)  # Under which each env's episode began.
        self._masks = Masks(spaces)
        self._banned: Array | None = None  # By env, from the first mask on.

    def configure(self, shaping: Shaping) -> None:
        """Before the first episode."""
        self.infos = InfoTally(shaping.log_info)
        self._masks = Masks(self.spaces, ignored=shaping.ignore_masks)

    def take_infos(self) -> Array | None:
        """The sums and the counts of the `log_info` keys since the last call."""
        return self.infos.take()

    def banned(self, envs: Array, seen: Array) -> Array | None:
        """The choices that these envs, which show `seen`, do not allow. None if there are no masks."""
        banned = self._masks.in_observations(seen) if self._banned is None else self._banned[envs]
        if banned is not None:
            self._masks.check(banned)
        return banned

    def _read_info(self, env: int, info: Any) -> None:
        """Takes what an env's info says about its next step."""
        if self._banned is not None:
            self._banned[env] = False
        if info is not None and isinstance(info, Mapping):  # The first test is far quicker.
            if (mask := info.get(KEY)) is not None and self._masks.width:
                self._ban_table()[env] = self._masks.read(mask)
            if isinstance(lives := info.get("lives"), int | float | np.number):
                self.lives[env] = lives

    def _begin_draws(self, seed: int, scoring: Round | None) -> None:
        self.options = scoring.options if scoring else self.options
        self._draw_seed, self._generators = seed, dict[int, Random]()

    def _draw(self, options: ResetOptions, env: int = 0) -> dict[str, Any] | None:
        """Each env has its own generator, so its draws do not depend on when others' episodes end."""
        if not (options.stage or options.fixed):
            return None
        if env not in self._generators:
            self._generators[env] = reset_options.generator(self._draw_seed + env)
        return options.draw(self._generators[env])

    def _was_reset(self, given: ResetOptions) -> None:
        """For envs that reset themselves, once they have all been reset together."""
        self.stages[:], self._given, self._ended = given.stage, given, 0

    def _outdated(self, given: ResetOptions, episodes: int, envs: int) -> bool:
        """Whether envs that reset themselves are due new options, `episodes` after they were `given` some."""
        if given.random and episodes > envs:
            env_warnings.warn(
                "draws",
                "The env resets its episodes itself, so the curriculum's draws are not per episode. All of "
                f"its envs or agents share a draw, and get a new one after about {_EPISODES_PER_DRAW} "
                "episodes each.",
            )
        return given is not self.options or (given.random and episodes >= _EPISODES_PER_DRAW * envs)

    def _ban_table(self) -> Array:
        if self._banned is None:
            self._banned = np.zeros((len(self.observations), self._masks.width), bool)
        return self._banned

    def _grow(self, size: int) -> None:
        self.size = max(self.size, size)
        self.observations, self.lives = with_room(self.observations, size), with_room(self.lives, size)
        self.stages = with_room(self.stages, size)
        self._banned = None if self._banned is None else with_room(self._banned, size)

    @abstractmethod
    def begin(self, seed: int, scoring: Round | None = None) -> None:
        """Starts new episodes, seeded from `seed` upwards."""

    def begin_training(self, seed: int) -> None:
        """As `begin`, but the first episodes may be shortened, so that they do not all end together."""
        self.begin(seed)

    @abstractmethod
    def ready(self) -> Array:
        """The envs that await an action."""

    @abstractmethod
    def step(self, envs: Array, actions: Array, wait: float = 0.05) -> Outcome:
        """`envs` is what `ready` gave, or NO_ENVS.

        Envs that step independently finish in a later call; with nothing to show, it waits up to `wait`
        seconds for one. Where they all step together, the outcome's `envs` is this very array.
        """

    @property
    def independent(self) -> bool:
        """Some of its envs work on while the caller does something else."""
        return self.leased

    @property
    def code(self) -> tuple[SourceFile, ...]:
        """Of the hosted simulator that it met last."""
        return ()

    @property
    def busy(self) -> bool:
        """A step or a reset is in progress."""
        return False

    @abstractmethod
    def cut_off(self, envs: list[int]) -> Outcome:
        """Starts new episodes in those of these ready envs that can be reset without the others."""

    @abstractmethod
    def retire(self, envs: Array) -> None:
        """Ends these envs' part in a round."""

    def abandon(self) -> None:
        """Ends a round wherever it is, so that no lease is kept."""
        self.retire(np.arange(self.size))

    @abstractmethod
    def close(self) -> None: ...


def with_room(array: Array, rows: int) -> Array:
    """The array, with zeros added if it has fewer rows. It at least doubles, so growing is cheap."""
    if len(array) >= rows:
        return array
    return np.concatenate(
        [array, np.zeros((max(rows, 2 * len(array)) - len(array), *array.shape[1:]), array.dtype)]
    )
