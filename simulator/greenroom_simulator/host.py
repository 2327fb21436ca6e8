"""Translates between the handle's clients and the attached instances. It all runs on the server's thread."""

import dataclasses
import json
import logging
from typing import Any

from greenroom_core.base.clock import awake
from greenroom_core.envs.batch_form import BatchForm
from greenroom_core.protocol import sim_messages as m
from greenroom_core.protocol.inquiry import Inquiry, Status
from greenroom_core.protocol.messages import changed_modules, checksums
from greenroom_core.settings.sections import SimulatorSettings, TimeoutSettings
from greenroom_core.wire.server import Peer
from greenroom_simulator import lines, padded_agents
from greenroom_simulator.attach import Attachment
from greenroom_simulator.clients import Clients
from greenroom_simulator.fields import BadLine
from greenroom_simulator.instance import Instance, check_alike
from greenroom_simulator.launcher import Launcher
from greenroom_simulator.leases import Lease, Leases
from greenroom_simulator.usage import Usage

TICK_SECONDS = 0.1
_ABSENT_SECONDS = 3.0
_LONG_WAIT_SECONDS = 60.0

log = logging.getLogger("greenroom")


class Host:
    def __init__(
        self,
        settings: SimulatorSettings,
        timeouts: TimeoutSettings,
        launcher: Launcher,
        *,
        pad_agents: bool = False,
    ) -> None:
        self._settings, self._timeouts, self._launcher = settings, timeouts, launcher
        self._pad_agents = pad_agents
        self._leases = Leases(settings.lease_seconds)
        self._instances: dict[Any, Instance] = {}  # By attachment.
        self._description: m.Description | None = None
        self._clients = Clients()
        self._emptied, self._last_loss = awake(), ""
        self._warned_of_done = False
        self._closed, self._usage = False, Usage()

    # Clients.

    def received(self, peer: Peer, message: Any) -> None:
        if isinstance(message, m.Step):
            self._clients.called(peer, message)
            return self._step(peer, message)
        now = awake()
        if isinstance(message, Inquiry):
            return peer.send(Status(json.dumps(self.status(now))), newest_only=True)
        if isinstance(message, m.Release):
            self._leases.release(peer, now)
            if isinstance(self._clients.call_of(peer), m.Reset):
                self._clients.reply(peer, m.Lost("the lease was given up"))
        else:
            self._clients.called(peer, message)
            match message:
                case m.Reset():
                    self._leases.request(
                        peer, message.eval_share, now, ahead=message.ahead, more=message.more
                    )
                case m.Render():
                    self._render(peer, message)
                case m.Describe() if self._description:
                    self._clients.reply(peer, self._description)
        return self._assign()

    def left(self, peer: Peer) -> None:
        self._clients.forget(peer)
        self._leases.leave(peer, awake())
        self._assign()

    def status(self, now: float) -> dict[str, Any]:
        def holder(lease: Lease | None) -> dict[str, Any] | None:
            if not (lease and self._leases.held_by(lease.client) is lease):
                return None
            client: Any = lease.client
            return {
                "address": client.address,
                "mode": lease.mode,
                "seconds": now - lease.since,
                "steps": lease.steps,
            }

        return {
            "instances": [
                {"name": each.attachment.name, "episodes": each.episodes, "holder": holder(each.lease)}
                for each in self._instances.values()
            ],
            "waiting": sum(not self._leases.held_by(client) for client in self._clients.waiting()),
            "busy": self._usage.busy,
            "timers": self._usage.tree(),
            "notes": [text] if (text := self._why_waiting(now)) else [],
        }

    def _assign(self) -> None:
        for lease in self._leases.assign(awake()):
            instance, request = self._instances[lease.instance], self._clients.call_of(lease.client)
            assert isinstance(request, m.Reset)
            instance.reset(lease, request)
            self._usage.switch(instance.attachment, "reset")

    def _step(self, peer: Peer, step: m.Step) -> None:
        held = self._leases.held_by(peer)
        if held and (held.number, held.steps + 1) == (step.lease, step.number):
            self._instances[held.instance].check(step)
        if lease := self._leases.begin_step(peer, step.lease, step.number):
            self._instances[lease.instance].step(step)
            self._usage.switch(lease.instance, "step")
        else:
            ended = self._clients.why_lease_ended(peer)
            self._clients.reply(peer, m.Lost("the step was late or repeated" if held else ended))

    def _render(self, peer: Peer, render: m.Render) -> None:
        for attachment, instance in self._instances.items():
            ours = instance.lease and (instance.lease.client, instance.lease.number) == (peer, render.lease)
            if ours and instance.description.render_mode and self._leases.begin_call(attachment):
                instance.render()
                self._usage.switch(attachment, "render")
                return
        self._clients.reply(peer, m.Lost("there is no picture of that episode"))

    # Instances.

    def attached(self, attachment: Attachment, description: m.Description) -> None:
        first = self._description or description
        padded = padded_agents.admit(attachment.agent_spaces, description.spaces, pad=self._pad_agents)
        check_alike(description, first)
        if changed := changed_modules(description.sources, checksums(first.sources)):
            log.warning("The env has changed: %s runs another version of %s.", attachment.name, changed)
        self._description = first = dataclasses.replace(first, sources=description.sources)
        self._instances[attachment] = Instance(attachment, first, padded)
        self._leases.add(attachment, awake())
        self._usage.switch(attachment, "wait/client")
        self._launcher.attached(attachment)
        shown = batch.spaces if (batch := BatchForm.of(first.spaces)) else first.spaces
        log.info(
            "%s is ready, with %sobservations %s and actions %s.",
            attachment.name,
            f"a batch of {batch.envs:,} envs, " if batch else "",
            shown.observation,
            shown.action,
        )
        for client in self._clients.waiting():
            if isinstance(self._clients.call_of(client), m.Describe):
                self._clients.reply(client, first)
        self._assign()

    def answered(self, attachment: Attachment, message: dict[str, Any]) -> None:
        if (instance := self._instances.get(attachment)) is None:
            return  # It has been told to go.
        if not (instance.call and instance.lease):
            raise BadLine("it came before the reply to the line before. Send one line, then read one")
        self._warned_of_done = self._warned_of_done or lines.warn_of_done(message, attachment.name)
        lease, now = instance.lease, awake()
        awaited = self._awaited(instance)
        self._usage.switch(attachment, "wait/action")
        reply: object
        if instance.call == "render":
            reply = m.Picture(lines.picture(message, instance.description))
            leased = self._leases.end_call(attachment, now, episode_over=False)
        else:
            state = instance.state(message)
            leased = self._leases.end_call(attachment, now, episode_over=state.over)
            if not (leased or state.over):  # A forced handover.
                state = dataclasses.replace(state, over=True)
            reply = m.Frame(
                lease.number,
                **vars(state),
                instances=len(self._instances),
                busy=self._usage.busy,
                sources=instance.description.sources if instance.call == "reset" else (),
                busy_seconds=self._usage.busy_seconds,
                seconds=self._usage.seconds,
            )
        instance.call = None
        if awaited:
            self._clients.reply(lease.client, reply)
        if isinstance(reply, m.Frame):
            instance.sent_frame(reply)
            self._launcher.worked(attachment)
        if not leased:
            self._freed(instance)

    def _freed(self, instance: Instance) -> None:
        self._usage.switch(instance.attachment, "wait/client")
        due_for_restart = instance.episodes >= (self._settings.restart_every or float("inf"))
        if due_for_restart and self._launcher.renew(instance.attachment):
            instance.attachment.end({"close": True}, "it is being renewed")
            self._remove(instance, "")
        self._assign()

    def detached(self, attachment: Attachment, cause: str) -> None:
        instance = self._instances.get(attachment)
        reported = self._closed or self._launcher.detached(attachment, cause)
        loss = f" The last one is gone: {cause}"
        if instance or (cause.startswith("line ") and loss != self._last_loss):  # A stranger may retry.
            self._last_loss = loss
            if not reported:
                log.warning("%s is gone: %s", attachment.name, cause)
        if instance:
            self._remove(instance, cause)

    def _awaited(self, instance: Instance) -> bool:
        """False if the client has given up its lease, and may be waiting for something else by now."""
        assert instance.lease
        call = self._clients.call_of(instance.lease.client)
        if instance.call == "reset":
            return self._leases.held_by(instance.lease.client) is instance.lease
        return isinstance(call, m.Step | m.Render) and call.lease == instance.lease.number

    def _remove(self, instance: Instance, cause: str) -> None:
        if instance.call and instance.lease and self._awaited(instance):
            self._clients.reply(instance.lease.client, m.Lost(f"the simulator is gone: {cause}"))
        elif instance.lease and self._leases.held_by(instance.lease.client) is instance.lease:
            self._clients.cut_off(instance.lease.client, f"the simulator is gone: {cause}")
        self._emptied = awake()
        del self._instances[instance.attachment]
        self._usage.remove(instance.attachment)
        self._leases.remove(instance.attachment, awake())

    # Time.

    def tick(self) -> None:
        for instance in list(self._instances.values()):
            instance.call_seconds += TICK_SECONDS  # Counted, so that a suspended machine times nothing out.
            setting = "reset" if instance.call == "reset" else "step"
            limit = getattr(self._timeouts, setting)
            if (
                instance.call
                and instance.call_seconds > limit + TICK_SECONDS
                and not self._launcher.is_supervised(instance.attachment)
            ):
                cause = (
                    f"a {instance.call} took over {limit:g} s. If it is only slow, raise timeouts.{setting}"
                )
                instance.attachment.end({"error": cause}, cause)
                self.detached(instance.attachment, cause)
        self._launcher.tick(TICK_SECONDS)
        self._usage.tick(awake())
        self._assign()
        self._explain_waits(awake())

    def _explain_waits(self, now: float) -> None:
        """The host's own terminal may be on another machine, so those who wait are told why."""
        text = self._why_waiting(now)
        for client in self._clients.waiting() if text else ():
            if not self._leases.held_by(client):
                self._clients.tell(client, text)

    def _why_waiting(self, now: float) -> str:
        held = min(self._leases.longest_wait(now), self._leases.oldest_training_lease(now))
        if not self._instances and now - self._emptied > _ABSENT_SECONDS:
            arrive = "start" if self._launcher.count else "attach"
            return f"Waiting for a simulator to {arrive}.{self._last_loss}"
        if held > _LONG_WAIT_SECONDS and not self._settings.lease_seconds:
            return (
                f"One episode has kept others waiting for over {_LONG_WAIT_SECONDS:g} s. If this env never "
                "ends, give its host --set simulator.lease_seconds=30, so that its users take turns."
            )
        return ""

    def close(self, failure: str | None) -> None:
        self._closed = True
        for client in self._clients.waiting() if failure else ():
            client.send(m.Notice(f"The host has given up. {failure}"))
        for instance in list(self._instances.values()):
            instance.attachment.end({"close": True}, "the host is shutting down")
            self._remove(instance, "the host is shutting down")
