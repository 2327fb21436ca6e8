"""What chooses a recording's actions: the user's own code, or a run's policy."""

import contextlib
import copy
import inspect
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Protocol

import numpy as np

from greenroom_actor.acting.policy_runner import PolicyRunner
from greenroom_actor.pools.pool import Outcome, Pool
from greenroom_actor.recording.actions import checked
from greenroom_core.base.arrays import Array
from greenroom_core.base.errors import GreenroomError, UsageError
from greenroom_core.base.installed import blaming_missing_torch
from greenroom_core.network.policy import ActingPolicy
from greenroom_core.spaces import masks, packing
from greenroom_core.supervision.child import users_traceback
from greenroom_core.user_code import importing


class Controller(Protocol):
    def act(self, envs: Array, seen: Array, banned: Array | None) -> Array:
        """A row of the env's own actions for each of `envs`."""

    def saw(self, outcome: Outcome) -> None: ...


class PolicyController:
    def __init__(self, policy: ActingPolicy, pool: Pool) -> None:
        self._policy, self._runner = policy, PolicyRunner(pool)

    def act(self, envs: Array, seen: Array, banned: Array | None) -> Array:
        return self._policy.to_env(self._runner.choose(self._policy, envs, None).actions)

    def saw(self, outcome: Outcome) -> None:
        self._runner.saw(outcome)


def load(name: str, folders: Sequence[str]) -> Any:
    """The function, class or object that module:NAME or file.py:NAME stands for."""
    where, _, what = name.rpartition(":")
    with _blaming(name, "when it was imported"):
        module = importing.load_module(where, folders)
    found: Any = module
    for part in what.split("."):
        if (found := getattr(found, part, None)) is None:
            raise importing.missing(module, where, what)
    acts = (
        any("__call__" in vars(each) for each in found.__mro__) if inspect.isclass(found) else callable(found)
    )
    if not (acts or callable(getattr(found, "act", None))):
        raise UsageError(f"The controller {name} is not a function, and has no method `act`.")
    return found


class UsersController:
    """Each env or agent has an instance of its own, so that each may keep a state."""

    def __init__(self, name: str, loaded: Any, pool: Pool) -> None:
        self._name, self._loaded, self._spaces = name, loaded, pool.spaces
        self._instances: dict[int, _Instance] = {}
        self._steps: dict[int, int] = {}  # Of each episode in progress.

    def act(self, envs: Array, seen: Array, banned: Array | None) -> Array:
        for env in envs.tolist():  # Before any acts, since a copy would take on the state that it then has.
            if env not in self._instances:
                self._instances[env] = _Instance(self._another())
        return np.stack(
            [
                self._act(env, seen[row, ...], None if banned is None else banned[row])
                for row, env in enumerate(envs.tolist())
            ]
        )

    def saw(self, outcome: Outcome) -> None:
        for env in outcome.episodes_over():
            self._steps.pop(env, None)

    def _another(self) -> Any:
        if inspect.isclass(self._loaded):
            with _blaming(self._name, "when it was called without arguments"):
                return self._loaded()
        with _blaming(self._name, "when it was copied for a further env or agent, which a class would avoid"):
            return copy.deepcopy(self._loaded) if self._instances else self._loaded

    def _act(self, env: int, seen: Array, banned: Array | None) -> Array:
        instance, step = self._instances[env], self._steps.get(env, 0)
        self._steps[env] = step + 1
        mask = {masks.KEY: None if banned is None else ~banned} if instance.takes_mask else {}
        with _blaming(self._name, f"at step {step:,} of an episode"):
            if not step:
                instance.reset()
            action = instance.act(packing.unpack(self._spaces.observation, seen), **mask)
        try:
            return checked(self._spaces.action, action, banned)
        except ValueError as error:
            observation = packing.unpack(self._spaces.observation, seen)
            raise UsageError(
                f"The controller {self._name} returned {action!r:.200} at step {step:,} of an episode, but "
                f"{error}. The observation was {observation!r:.300}."
            ) from None


class _Instance:
    def __init__(self, controller: Any) -> None:
        self.act: Callable[..., Any] = getattr(controller, "act", controller)
        self.reset: Callable[[], Any] = getattr(controller, "reset", lambda: None)
        self.takes_mask = False
        with contextlib.suppress(ValueError):  # Compiled code may have no signature.
            self.takes_mask = masks.KEY in inspect.signature(self.act).parameters


@contextlib.contextmanager
def _blaming(name: str, when: str) -> Iterator[None]:
    """As a usage error, since starting it again would only fail in the same way."""
    try:
        with blaming_missing_torch(f"The controller {name}"):
            yield
    except GreenroomError:
        raise
    except (Exception, SystemExit) as error:
        traceback = error.__traceback__
        while traceback and traceback.tb_frame.f_globals.get("__name__") in (__name__, "contextlib"):
            traceback = traceback.tb_next
        text = users_traceback(error.with_traceback(traceback))
        raise UsageError(f"The controller {name} failed {when}:\n{text}") from None
