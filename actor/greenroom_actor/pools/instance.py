"""One instance of an env. It is built, called and closed on one thread: the main one, or one of its own."""

import concurrent.futures
import functools
import logging
from collections.abc import Callable, Sequence
from typing import Any

from greenroom_actor.pools.threads import EnvThread, OwnThread
from greenroom_core.base.errors import GreenroomError
from greenroom_core.envs import contract
from greenroom_core.supervision.activity import SLOTS, Activity, Call
from greenroom_core.supervision.child import users_traceback

_FINISH_SECONDS = 10.0  # For a call that is in progress when its env is to be closed.

log = logging.getLogger("greenroom")


class NeedsMainThread(GreenroomError):
    def __init__(self, cause: Exception) -> None:
        super().__init__(f"It can be built only on the main thread:\n{users_traceback(cause)}")


class Instance:
    thread: EnvThread | None  # None if it is called in turn with others, on the main thread.

    def __init__(self, build: Callable[[], Any], activity: Activity, *, threaded: bool = False) -> None:
        self._build: Callable[[], Any] | None = build
        self._activity = activity
        self._start(threaded)

    @classmethod
    def of(cls, env: Any, activity: Activity) -> "Instance":
        """For an env that is built already. It cannot be built again, so `give_thread` only hands it over."""
        if isinstance(env, Instance):
            return env
        instance = cls(lambda: env, activity)
        instance._build = None
        return instance

    def give_thread(self) -> None:
        """Closes the env, and builds it again on a thread of its own."""
        if self.thread is None and self._build is None:
            self.thread = OwnThread()
        elif self.thread is None:
            close_all([self], self._activity)
            try:
                self._start(threaded=True)
            except Exception as error:
                raise NeedsMainThread(error) from None

    def _start(self, threaded: bool) -> None:
        assert self._build
        self.thread, self.open = OwnThread() if threaded else None, False
        self._activity.enter(Call.START)
        try:
            self.env: Any = self.thread.call(self._build).result() if self.thread else self._build()
        except Exception:
            if self.thread:
                self.thread.close()
            raise
        finally:
            self._activity.leave()
        self.open = True


def close_all(envs: Sequence[Any], activity: Activity) -> None:
    """Those with threads close side by side. One's failure to close does not stop the others."""

    def close(instance: Instance, slot: int) -> None:
        try:
            contract.close(instance.env, activity, slot)
        except Exception as error:
            activity.leave(slot)
            log.warning("The env's close() raised:\n%s", users_traceback(error))

    instances = [each for each in (Instance.of(env, activity) for env in envs) if each.open]
    closing = []
    for number, instance in reversed(list(enumerate(instances))):  # The first may be on this thread.
        instance.open = False
        if instance.thread:
            closing.append(instance.thread.call(functools.partial(close, instance, 1 + number % (SLOTS - 1))))
            instance.thread.close()
    for instance in instances:
        if not instance.thread:
            close(instance, 0)
    if closing:
        activity.enter(Call.CLOSE)
        concurrent.futures.wait(closing, _FINISH_SECONDS)
        if stuck := sum(each.cancel() for each in closing):
            log.warning("%d of the envs cannot be closed, since they are still in step() or reset().", stuck)
        concurrent.futures.wait([each for each in closing if not each.cancelled()])
        activity.leave()
