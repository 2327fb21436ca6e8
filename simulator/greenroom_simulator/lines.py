"""Reads what an attached simulator answers, and writes its actions. See docs/guides/simulators.md."""

import codecs
import json
import logging
from collections.abc import Container, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from greenroom_core.base import limits
from greenroom_core.base.arrays import Array, dtype_name
from greenroom_core.protocol.sim_messages import Description
from greenroom_core.spaces import packing
from greenroom_core.spaces.kinds import Box, Discrete, Nested, Plain, Space, leaves
from greenroom_simulator import fields
from greenroom_simulator.fields import BadLine, shown
from greenroom_simulator.padded_agents import PaddedAgents

_DECODER = json.JSONDecoder()

log = logging.getLogger("greenroom")


class SimulatorError(BadLine):
    """The simulator's own report of its failure."""


@dataclass(eq=False)
class State:
    """What a simulator says after a reset or a step, with an entry for each agent."""

    agents: tuple[str, ...]
    observations: Array
    rewards: tuple[float, ...]
    terminated: tuple[bool, ...]
    truncated: tuple[bool, ...]
    over: bool
    info: str
    agent_infos: tuple[str, ...] = ()


def parse(line: bytes) -> dict[str, Any]:
    if line.startswith(b"PRI * HTTP/2"):
        raise BadLine("that is a trainer, at the port for simulators. Its handle is the --listen address")
    try:
        message = _loads(line.removeprefix(codecs.BOM_UTF8).decode())
    except json.JSONDecodeError as error:
        near = error.doc[max(0, error.pos - 20) : error.pos + 20].strip()
        raise BadLine(
            f"it is not one JSON object: {error.msg} at column {error.pos + 1}, near `{near}`"
        ) from None
    except RecursionError:
        raise BadLine(f"it is nested beyond the limit of {limits.JSON_NESTING} levels") from None
    except ValueError as error:
        raise BadLine(f"it is not JSON in UTF-8: {error}") from None
    if not isinstance(message, dict):
        raise BadLine(f"it must be a JSON object, not {shown(message)}")
    if message.get("error"):
        raise SimulatorError(str(message["error"])[-10_000:])
    return message


def _loads(text: str) -> Any:
    """The usual line needs no search for the spaces around it, which takes as long as reading a short one."""
    if text.startswith("{"):
        message, end = _DECODER.raw_decode(text)
        if text[end:] in ("\n", "\r\n"):
            return message
    return json.loads(text)


def warn_of_done(message: dict[str, Any], sender: str) -> bool:
    """Whether it had to."""
    if mistaken := bool(message.get("done")) and "terminated" not in message:
        log.warning('%s sent "done", which is ignored. Send "terminated" or "truncated".', sender)
    return mistaken


def state(
    message: dict[str, Any],
    description: Description,
    known: Container[str],
    padded: PaddedAgents | None = None,
) -> State:
    """`known` are the agents that have been given an action, and so owe a reward."""
    space = description.spaces.observation
    ended, cut = fields.flag(message, "terminated", ""), fields.flag(message, "truncated", "")
    if not description.agents:
        return _lone_state(message, space, "" in known, padded, ended, cut)
    if not isinstance(entries := fields.required(message, "agents", ""), dict):
        raise BadLine(f"agents: expected an object with the agents by id, got {shown(entries)}")
    if len(entries) > limits.AGENTS:
        raise BadLine(f"agents: {len(entries):,} are over the limit of {limits.AGENTS:,} in a line")
    observations, rewards, terminated, truncated = [], [], [], []
    for agent, entry in entries.items():
        where = f"agents.{agent[:80]}."
        if not agent.isprintable():
            raise BadLine(f"agents: the id {shown(agent)} is not printable text")
        if not isinstance(entry, dict):
            raise BadLine(f"{where[:-1]}: expected an object, got {shown(entry)}")
        own = padded.spaces_of(agent).observation if padded else space
        observations.append(_observation(fields.required(entry, "obs", where), own, f"{where}obs"))
        rewards.append(
            fields.number(fields.required(entry, "reward", where), f"{where}reward")
            if agent in known
            else 0.0
        )
        terminated.append(ended or fields.flag(entry, "terminated", where))
        truncated.append((cut or fields.flag(entry, "truncated", where)) and not terminated[-1])
    infos = tuple(_info(entry, f"agents.{agent[:80]}.") for agent, entry in entries.items())
    info = _info(message, "")
    if padded and entries:
        observations, infos = padded.pad(list(entries), observations, infos)
    stacked = np.array(observations, space.dtype).reshape(len(entries), *space.shape)
    flags = tuple(terminated), tuple(truncated)
    return State(tuple(entries), stacked, tuple(rewards), *flags, ended or cut, info, infos * any(infos))


def _lone_state(
    message: dict[str, Any], space: Space, acted: bool, padded: PaddedAgents | None, ended: bool, cut: bool
) -> State:
    """Of a simulator that is not a world."""
    if "agents" in message and "obs" not in message:
        raise BadLine('agents: to send these, say "agents": true in the hello')
    own = padded.spaces_of("").observation if padded else space
    seen = _observation(fields.required(message, "obs", ""), own, "obs")
    reward = fields.number(fields.required(message, "reward", ""), "reward") if acted else 0.0
    info = _info(message, "")
    if padded:
        (seen,), (info,) = padded.pad([""], [seen], [info])
    row = np.asarray(seen, space.dtype).reshape(1, *space.shape)
    return State(("",), row, (reward,), (ended,), (cut and not ended,), ended or cut, info)


def _info(message: dict[str, Any], where: str) -> str:
    if not isinstance(info := message.get("info") or {}, dict):
        raise BadLine(f"{where}info: expected an object, got {shown(info)}")
    if not info:
        return ""
    if limits.too_deep(info, text := json.dumps(info)):
        raise BadLine(f"{where}info: it is nested beyond the limit of {limits.JSON_NESTING} levels")
    return text


def action(space: Space, packed: Array) -> Any:
    """One action, as JSON has it."""
    return packing.nest(space, (view.tolist() for view in packing.views(space, packed)))


def actions(space: Space, agents: Sequence[str], packed: Array, padded: PaddedAgents | None) -> list[Any]:
    """One for each agent. Raises ValueError for a choice that a padded agent lacks."""
    if not (padded or isinstance(space, Nested)):
        return list(packed.tolist())
    rows = [packed[row, ...] for row in range(len(packed))]
    if padded:
        return [action(*own) for own in map(padded.own_action, agents, rows)]
    return [action(space, row) for row in rows]


def picture(message: dict[str, Any], description: Description) -> Array:
    frame = fields.required(message, "frame", "")
    if description.render_mode == "ansi" and isinstance(frame, str):
        return np.frombuffer(frame.encode(errors="replace"), np.uint8)
    pixels = fields.array(frame, "frame", "uint8", None)
    if pixels.ndim != 3 or not pixels.size:
        raise BadLine(f"frame: expected the shape [height, width, 3], got {list(pixels.shape)}")
    return pixels


def _observation(value: Any, space: Space, where: str) -> Array:
    if isinstance(space, Box):
        return fields.array(value, where, dtype_name(space.dtype), space.shape)
    try:
        values = packing.pick(space, value)
    except ValueError as error:
        raise BadLine(f"{where}{error}") from None
    return packing.pack(
        space,
        [_leaf(each, leaf, where + path) for (path, leaf), each in zip(leaves(space), values, strict=True)],
    )


def _leaf(value: Any, space: Plain, where: str) -> Array:
    if isinstance(space, Discrete):
        value = value[0] if isinstance(value, list) and len(value) == 1 else value
        return np.array(fields.integer(value, where, space.start, space.start + space.n - 1))
    array = fields.array(value, where, dtype_name(space.dtype), space.shape)
    if odd := packing.outside_space(space, array):
        raise BadLine(f"{where}: got{odd}")
    return array
