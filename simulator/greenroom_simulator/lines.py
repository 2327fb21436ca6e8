"""Reads the lines that an attached simulator sends. docs/simulators.md is the reference.

Every complaint names the field, because its reader is debugging a program in another language.
"""

import json
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from greenroom_core import compact, packing
from greenroom_core.arrays import DTYPES, Array, dtype_name
from greenroom_core.sim_messages import Description
from greenroom_core.spaces import (
    Box,
    DictSpace,
    Discrete,
    MultiBinary,
    MultiDiscrete,
    Plain,
    Space,
    Spaces,
    TupleSpace,
    leaves,
)

PROTOCOL = 1
MOST_VALUES = 2**25
MOST_AGENTS = 100_000
MOST_NESTING = 16


class BadLine(Exception):
    pass


class SimulatorError(BadLine):
    """The simulator's own report of its failure."""


@dataclass(frozen=True, eq=False)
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
        message = json.loads(line.decode("utf-8-sig"))
    except json.JSONDecodeError as error:
        near = error.doc[max(0, error.pos - 20) : error.pos + 20].strip()
        raise BadLine(
            f"it is not one JSON object: {error.msg} at column {error.pos + 1}, near `{near}`"
        ) from None
    except (ValueError, RecursionError) as error:
        raise BadLine(f"it is not JSON in UTF-8: {error}") from None
    if not isinstance(message, dict):
        raise BadLine(f"it must be a JSON object, not {_shown(message)}")
    if message.get("error"):
        raise SimulatorError(str(message["error"])[-10_000:])
    return message


def hello(message: dict[str, Any]) -> Description:
    if _field(message, "protocol", "") != PROTOCOL:
        raise BadLine(f"protocol: this host speaks {PROTOCOL}, not {_shown(message['protocol'])}")
    spaces = Spaces(
        *(_space(_field(message, name, ""), name) for name in ("observation_space", "action_space"))
    )
    if (mode := message.get("render_mode") or "") not in ("", "rgb_array", "ansi"):
        raise BadLine(f'render_mode: expected "rgb_array" or "ansi", got {_shown(mode)}')
    fps = _number(message.get("render_fps") or 0, "render_fps")
    return Description(spaces, _flag(message, "agents", ""), mode, fps if 0 < fps < 1e6 else 0.0)


def state(message: dict[str, Any], description: Description, known: set[str]) -> State:
    """`known` are the agents that have been given an action, and so owe a reward."""
    space = description.spaces.observation
    ended, cut = _flag(message, "terminated", ""), _flag(message, "truncated", "")
    if not description.agents:
        if "agents" in message and "obs" not in message:
            raise BadLine('agents: to send these, say "agents": true in the hello')
        entries = {"": message}
    elif not isinstance(entries := _field(message, "agents", ""), dict) or len(entries) > MOST_AGENTS:
        raise BadLine(
            f"agents: expected an object with up to {MOST_AGENTS} agents by id, got {_shown(entries)}"
        )
    observations, rewards, terminated, truncated = [], [], [], []
    for agent, entry in entries.items():
        where = f"agents.{agent[:80]}." if description.agents else ""
        if not agent.isprintable():
            raise BadLine(f"agents: the id {_shown(agent)} is not printable text")
        if not isinstance(entry, dict):
            raise BadLine(f"{where[:-1]}: expected an object, got {_shown(entry)}")
        observations.append(_observation(_field(entry, "obs", where), space, f"{where}obs"))
        rewards.append(_number(_field(entry, "reward", where), f"{where}reward") if agent in known else 0.0)
        terminated.append(ended or _flag(entry, "terminated", where))
        truncated.append((cut or _flag(entry, "truncated", where)) and not terminated[-1])
    infos = tuple(
        _info(entry, f"agents.{agent[:80]}.") for agent, entry in entries.items() if description.agents
    )
    stacked = np.array(observations, space.dtype).reshape(len(entries), *space.shape)
    flags = tuple(terminated), tuple(truncated)
    return State(
        tuple(entries), stacked, tuple(rewards), *flags, ended or cut, _info(message, ""), infos * any(infos)
    )


def _info(message: dict[str, Any], where: str) -> str:
    if not isinstance(info := message.get("info") or {}, dict):
        raise BadLine(f"{where}info: expected an object, got {_shown(info)}")
    return json.dumps(info) if info else ""


def action(space: Space, packed: Array) -> Any:
    """One action, as JSON has it."""
    return packing.nest(space, (view.tolist() for view in packing.views(space, packed)))


def picture(message: dict[str, Any], description: Description) -> Array:
    frame = _field(message, "frame", "")
    if description.render_mode == "ansi" and isinstance(frame, str):
        return np.frombuffer(frame.encode(errors="replace"), np.uint8)
    pixels = _array(frame, "frame", "uint8", None)
    if pixels.ndim != 3:
        raise BadLine(f"frame: expected the shape [height, width, 3], got {list(pixels.shape)}")
    return pixels


def _space(form: Any, where: str, depth: int = 0) -> Space:
    if not isinstance(form, dict):
        raise BadLine(
            f'{where}: expected an object such as {{"type": "discrete", "n": 3}}, got {_shown(form)}'
        )
    kind = str(_field(form, "type", f"{where}.")).lower()
    if kind == "discrete":
        n = _integer(_field(form, "n", f"{where}."), f"{where}.n", 1, MOST_VALUES)
        return Discrete(n, _integer(form.get("start") or 0, f"{where}.start", -(2**53), 2**53))
    if kind in ("dict", "tuple"):
        return _nested(kind, _field(form, "spaces", f"{where}."), f"{where}.spaces", depth + 1)
    if kind == "multi_discrete":
        return _multi_discrete(form, where)
    if kind not in ("box", "multi_binary"):
        raise BadLine(
            f'{where}.type: expected "box", "discrete", "multi_discrete", "multi_binary", "dict" or "tuple", '
            f"got {_shown(form['type'])}"
        )
    if not isinstance(sizes := _field(form, "shape", f"{where}."), list) or len(sizes) > 16:
        raise BadLine(f"{where}.shape: expected a list of sizes, got {_shown(sizes)}")
    shape = tuple(_integer(size, f"{where}.shape", 1, MOST_VALUES) for size in sizes)
    if math.prod(shape) > MOST_VALUES:
        raise BadLine(f"{where}.shape: {list(shape)} is over the limit of {MOST_VALUES} values")
    if kind == "multi_binary":
        return MultiBinary(shape)
    if not (isinstance(dtype := form.get("dtype") or "float32", str) and dtype in DTYPES):
        raise BadLine(f"{where}.dtype: expected one of {', '.join(sorted(DTYPES))}, got {_shown(dtype)}")
    low, high = (
        _bound(form.get(name), f"{where}.{name}", dtype, shape, widest)
        for name, widest in zip(("low", "high"), _limits(dtype), strict=True)
    )
    if not np.all(low <= high):
        raise BadLine(f"{where}.low: it is above high")
    return Box(shape, low, high)


def _nested(kind: str, parts: Any, where: str, depth: int) -> Space:
    if not (parts and isinstance(parts, dict if kind == "dict" else list)):
        raise BadLine(
            f"{where}: expected {'an object' if kind == 'dict' else 'a list'} of spaces, got {_shown(parts)}"
        )
    if depth > MOST_NESTING:
        raise BadLine(f"{where}: spaces nest at most {MOST_NESTING} deep")
    keys = list(parts) if isinstance(parts, dict) else range(len(parts))
    read: dict[Any, Space] = {key: _space(parts[key], f"{where}.{str(key)[:80]}", depth) for key in keys}
    space = DictSpace.of(read) if kind == "dict" else TupleSpace(tuple(read.values()))
    if sum(math.prod(leaf.shape) for _, leaf in space.leaves) > MOST_VALUES:
        raise BadLine(f"{where}: together they are over the limit of {MOST_VALUES} values")
    return space


def _multi_discrete(form: dict[str, Any], where: str) -> Space:
    if not (isinstance(dtype := form.get("dtype") or "int64", str) and dtype in DTYPES and "int" in dtype):
        raise BadLine(f"{where}.dtype: expected a type of integer, got {_shown(dtype)}")
    nvec = _array(_field(form, "nvec", f"{where}."), f"{where}.nvec", dtype, None)
    if not (nvec.size and nvec.min() >= 1 and nvec.sum(dtype=float) <= MOST_VALUES):
        raise BadLine(f"{where}.nvec: expected counts from 1, and at most {MOST_VALUES} in all")
    start = form.get("start")
    return MultiDiscrete(
        nvec, _array(start, f"{where}.start", dtype, nvec.shape) if start else np.zeros_like(nvec)
    )


def _limits(dtype: str) -> tuple[float, float]:
    if dtype.startswith("float"):
        return -math.inf, math.inf
    return (0, 1) if dtype == "bool" else (np.iinfo(dtype).min, np.iinfo(dtype).max)


def _bound(value: Any, where: str, dtype: str, shape: tuple[int, ...], widest: float) -> Array:
    def filled(item: Any) -> Any:
        return [filled(part) for part in item] if isinstance(item, list) else widest if item is None else item

    return _array(filled(value), where, dtype, shape if isinstance(value, list | dict) else ())


def _observation(value: Any, space: Space, where: str) -> Array:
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
        return np.array(_integer(value, where, space.start, space.start + space.n - 1))
    array = _array(value, where, dtype_name(space.dtype), space.shape)
    if odd := packing.stranger(space, array):
        raise BadLine(f"{where}: got{odd}")
    return array


def _array(value: Any, where: str, dtype: str, shape: tuple[int, ...] | None) -> Array:
    try:
        array = compact.decode(value, dtype, shape) if isinstance(value, dict) else np.array(value)
    except ValueError as error:
        raise BadLine(
            f"{where}: {error if isinstance(value, dict) else 'its rows differ in length'}"
        ) from None
    if array.dtype.kind not in "biuf":
        raise BadLine(f"{where}: expected only numbers, got {_shown(value)}")
    # Nested in another way, it may be transposed, which would be learned from in silence.
    if shape is not None and array.shape != shape:
        if array.ndim > 1 or array.size != math.prod(shape):
            raise BadLine(
                f"{where}: expected the shape {list(shape)}, nested or flat, got {list(array.shape)}"
            )
        array = array.reshape(shape)
    if dtype_name(array.dtype) == dtype:
        return array
    with np.errstate(all="ignore"):
        cast = array.astype(dtype)
    if cast.dtype.kind != "f" and (wrong := array[cast != array]).size:
        raise BadLine(f"{where}: {wrong.flat[0]} does not fit {dtype}")
    return cast


def _field(message: dict[str, Any], name: str, where: str) -> Any:
    if name not in message:
        raise BadLine(f"{where}{name}: it is missing; the keys here are {_shown(list(message))}")
    return message[name]


def _flag(message: dict[str, Any], name: str, where: str) -> bool:
    if (value := message.get(name)) not in (None, False, True):  # 0 and 1 are these too.
        raise BadLine(f"{where}{name}: expected true or false, got {_shown(value)}")
    return bool(value)


def _number(value: Any, where: str) -> float:
    if not (type(value) is float or (type(value) is int and abs(value) < 1e300)):
        raise BadLine(f"{where}: expected a number, got {_shown(value)}")
    return float(value)


def _integer(value: Any, where: str, low: int, high: int) -> int:
    if type(value) not in (int, float) or not low <= value <= high or value % 1:
        raise BadLine(f"{where}: expected a whole number from {low} to {high}, got {_shown(value)}")
    return int(value)


def _shown(value: Any) -> str:
    text = json.dumps(value)
    return text if len(text) <= 80 else f"{text[:77]}..."
