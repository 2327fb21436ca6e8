"""A batched env behind a handle. `greenroom_core.envs.batch_form` describes how it travels."""

import dataclasses
import logging

import numpy as np

from greenroom_actor.pools.batch_pool import BatchPool
from greenroom_actor.pools.pool import Outcome, Round
from greenroom_actor.pools.replies import Replies
from greenroom_actor.pools.threads import OwnThread
from greenroom_core.base.arrays import Array
from greenroom_core.base.errors import ProtocolError
from greenroom_core.envs.batch_form import OPTION, BatchForm, Turn
from greenroom_core.envs.batch_steps import BatchStep
from greenroom_core.envs.handle import Handle, options_json, read_info
from greenroom_core.protocol.messages import SourceFile
from greenroom_core.protocol.sim_messages import Frame, Lost, Reset
from greenroom_core.spaces import packing

log = logging.getLogger("greenroom")


class HostedBatchPool(BatchPool):
    """A lease is a turn of the whole batch. Its episodes go on in the next, unless somebody came between."""

    leased = True

    def __init__(self, handle: Handle, form: BatchForm) -> None:
        super().__init__(form.spaces, form.envs)
        self._form, self._hosted = form, form.hosted.observation
        self._staggers = self._running = False
        self._use(handle)

    def _use(self, handle: Handle) -> None:
        self._handle, self._thread, self._replies = handle, OwnThread(), Replies[None]()
        self._resetting, self.stepping = False, 0

    @property
    def code(self) -> tuple[SourceFile, ...]:
        return self._handle.code

    @property
    def busy(self) -> bool:
        return self._resetting or self.stepping > 0

    def begin(self, seed: int, scoring: Round | None = None) -> None:
        self._begin_round(seed, scoring)
        self._rng, self._running = np.random.default_rng(seed), False
        if scoring:
            self._reset(Turn(scoring=True), Reset(seed, eval_share=scoring.share, ahead=scoring.ahead))
        else:
            self._next_turn()

    def begin_training(self, seed: int) -> None:
        self._staggers = True
        self.begin(seed)

    def _next_turn(self, after: str = "") -> None:
        self._reset(Turn(after, self._staggers), Reset(int(self._rng.integers(2**31))))

    def _reset(self, turn: Turn, request: Reset) -> None:
        turn, self._asked = dataclasses.replace(turn, options=self._draw(self.options)), self.options
        request = dataclasses.replace(request, options=options_json({OPTION: vars(turn)}))
        self._resetting = True
        self._replies.reset(None, self._thread, self._handle, request)

    def step(self, envs: Array, actions: Array, wait: float = 0.05) -> Outcome:
        if len(envs):
            self.stepping = 1
            self._handle.start_step(self._form.to_bytes(actions.astype(self.spaces.action.dtype))[None])
            self._replies.expect_step(None, self._thread, self._handle)
        for _, reply in self._replies.take(wait):  # There is one call at a time.
            was_reset, self._resetting, self.stepping = self._resetting, False, 0
            if isinstance(reply, Lost):
                return self._lost(reply.reason)
            try:
                return self._began(reply) if was_reset else self._stepped(reply)
            except (KeyError, TypeError, ValueError) as error:
                raise ProtocolError(f"{self._handle.name} sent a malformed batch ({error!r})") from None
        return Outcome.of([], {}, {})

    def _observations(self, frame: Frame) -> Array:
        rows = packing.views(self._hosted, frame.observations)[-1][0]
        return self._form.from_bytes(self.spaces.observation, rows)

    def _began(self, frame: Frame) -> Outcome:
        if (said := read_info(frame.info))["goes_on"]:
            return Outcome.of([], {}, {})
        outcome = self._end_episodes()
        self._show(self._observations(frame), said["info"])
        self._was_reset(self._asked)
        self._running = True
        return outcome

    def _stepped(self, frame: Frame) -> Outcome:
        said = read_info(frame.info)
        step = BatchStep(self._observations(frame), *(said[name] for name in BatchStep._fields[1:]))
        outcome = self._take(step, self._all)
        if self._needs_options:
            self._next_turn()
        elif frame.over:
            self._next_turn(said["mark"])
        return outcome

    def _lost(self, reason: str) -> Outcome:
        log.warning("The episodes on %s were cut off: %s", self._handle.name, reason.replace("\n", " "))
        if self._once:
            self._playing[:] = False
        else:
            self._next_turn()
        return self._end_episodes()

    def _end_episodes(self) -> Outcome:
        running, self._running = self._running, False
        return self._all_broken() if running else Outcome.of([], {}, {})

    def cut_off(self, envs: list[int]) -> Outcome:
        """It is reset only if that is asked for all of its envs."""
        if len(envs) < self.size:
            return Outcome.of([], {}, {})
        self._next_turn()
        return self._end_episodes()

    def retire(self, envs: Array) -> None:
        was_playing = self._playing.any()
        super().retire(envs)
        if was_playing and not self._playing.any():
            self._handle.release()

    def abandon(self) -> None:
        self.close()  # That also ends a wait for a lease, and a reply that is on its way is then ignored.
        self._use(self._handle.another())
        self._playing[:] = False

    def close(self) -> None:
        self._handle.close()
        self._thread.close()
        self._replies.close()
