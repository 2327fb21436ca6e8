"""One attached instance: the line that it is sent for each call, and what its answer amounts to."""

import dataclasses
import functools
import json
from dataclasses import dataclass, field
from typing import Any

from greenroom_core.base.errors import ProtocolError
from greenroom_core.protocol import sim_messages as m
from greenroom_core.spaces import packing
from greenroom_core.spaces.kinds import Discrete
from greenroom_simulator import lines
from greenroom_simulator.attach import Attachment
from greenroom_simulator.fields import BadLine
from greenroom_simulator.leases import Lease
from greenroom_simulator.padded_agents import PaddedAgents


@dataclass(eq=False)
class Instance:
    attachment: Attachment
    description: m.Description
    padded: PaddedAgents | None = None
    lease: Lease | None = None  # The newest, also once it has ended.
    call: str | None = None  # "reset", "step" or "render", while one is in progress.
    call_seconds: float = 0.0
    episodes: int = 0
    _max_steps: int = 0
    _acting: list[str] = field(default_factory=list)
    _known: set[str] = field(default_factory=set)  # The agents that have acted, and so owe a reward.

    def reset(self, lease: Lease, request: m.Reset) -> None:
        same_client = self.lease is not None and self.lease.client is lease.client
        self.lease, self._max_steps, self._known = lease, request.max_steps, set()
        self.episodes += 1
        line = {
            "reset": True,
            "seed": None if request.continues and same_client else request.seed,
            "mode": lease.mode,
            "options": json.loads(request.options or "null"),
        }
        self._ask("reset", line)

    def check(self, step: m.Step) -> None:
        space, rows = self.description.spaces.action, len(self._acting)
        fits = (step.actions.dtype, step.actions.shape) == (space.dtype, (rows, *space.shape))
        sound = space.holds if isinstance(space, Discrete) else functools.partial(packing.sound, space)
        if not (fits and sound(step.actions)):
            raise ProtocolError(f"Step.actions must be {rows} finite actions from {space}")
        if self.padded:
            try:
                self._actions(step)
            except ValueError as error:
                raise ProtocolError(str(error)) from None

    def step(self, step: m.Step) -> None:
        actions = self._actions(step)
        self._known.update(self._acting)
        if self.description.agents:
            self._ask("step", {"actions": dict(zip(self._acting, actions, strict=True))})
        else:
            self._ask("step", {"action": actions[0]})

    def _actions(self, step: m.Step) -> list[Any]:
        return lines.actions(self.description.spaces.action, self._acting, step.actions, self.padded)

    def render(self) -> None:
        self._ask("render", {"render": True})

    def state(self, answer: dict[str, Any]) -> lines.State:
        """After a reset or a step, within the lease's limit on steps."""
        assert self.lease
        state = lines.state(answer, self.description, self._known, self.padded)
        if self.call == "reset" and not self.description.agents:  # Flags left over from the last episode.
            return dataclasses.replace(state, terminated=(False,), truncated=(False,), over=False)
        if self._max_steps and self.lease.steps >= self._max_steps:
            return dataclasses.replace(
                state, truncated=tuple(not ended for ended in state.terminated), over=True
            )
        return state

    def sent_frame(self, frame: m.Frame) -> None:
        self._acting = frame.acting
        self._known -= set(frame.agents) - set(self._acting)

    def _ask(self, call: str, line: dict[str, Any]) -> None:
        self.call, self.call_seconds = call, 0.0
        self.attachment.send(line)


def check_alike(description: m.Description, first: m.Description) -> None:
    """Any instance may serve any client."""
    if difference := description.spaces.difference(first.spaces):
        raise BadLine(
            f"it differs from the host's first simulator: {difference.replace('the run', 'that one')}"
        )
    if (description.agents, description.render_mode) != (first.agents, first.render_mode):
        raise BadLine(
            f"agents and render_mode must be {json.dumps([first.agents, first.render_mode or None])}, as "
            "in the host's first simulator. Restart the host to change them"
        )
