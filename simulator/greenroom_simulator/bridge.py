"""Attaches a Gym, Gymnasium or PettingZoo parallel env to a Greenroom simulator host.

This one file needs Python 3.7 or later and nothing but the env's own packages. Copy it to where the env runs:

    greenroom simulator --listen 127.0.0.1:7100 --attach 127.0.0.1:7101
    python bridge.py CartPole-v1 --attach 127.0.0.1:7101

ENV is an id, module:Id-v0, module:factory or file.py:factory. From your own code, call serve(env, address).
"""

from __future__ import annotations

import argparse
import base64
import contextlib
import copy
import functools
import importlib
import inspect
import json
import math
import os
import random
import runpy
import socket
import sys
import time
import traceback
from typing import Any, Callable

_SPACES = ("observation_space", "action_space")


class Refused(Exception):
    """The host ended the connection, and said why."""


class HostGone(ConnectionError):
    """Told apart from a ConnectionError that the env raises."""


class _World:
    """A PettingZoo parallel env of any version. Its calls give whole lines."""

    many_agents = True

    def __init__(self, env: Any) -> None:
        if hasattr(env, "agent_iter"):
            sys.exit("This PettingZoo env takes turns. Name its parallel_env, whose agents act together.")
        self._env = env
        self.render_mode = getattr(getattr(env, "unwrapped", env), "render_mode", None)
        self.metadata = getattr(env, "metadata", None)
        self._acting: dict[str, Any] = {}  # Each agent's id, by its name in the lines.
        self._last: dict[str, Any] = {}  # Their observations.
        if not getattr(env, "possible_agents", None):
            _reset(env, None, None)
        if not (getattr(env, "possible_agents", None) or env.agents):
            sys.exit("The PettingZoo env has no agents.")

    def spaces(self) -> dict[str, Any]:
        """For the hello. Agents that are alike are not listed, so that others may join them."""
        every = {
            str(agent): {name: _space(self._space(name, agent)) for name in _SPACES}
            for agent in getattr(self._env, "possible_agents", None) or self._env.agents
        }
        first = next(iter(every.values()))
        return first if all(each == first for each in every.values()) else {"agent_spaces": every}

    def reset(self, seed: int | None, options: Any) -> dict[str, Any]:
        _seed_global_generators(seed)
        self._acting, self._last = {}, {}
        seen, infos = _reset(self._env, seed, options)
        line = self._line(seen, {}, {}, {}, infos)
        if not self._acting:
            raise ValueError("The env has no agents after reset().")
        return line

    def step(self, actions: dict[str, Any]) -> dict[str, Any]:
        ids = [(self._acting[name], action) for name, action in actions.items()]
        result = self._env.step({agent: _action(each, self._space(_SPACES[1], agent)) for agent, each in ids})
        if len(result) == 4:  # Before PettingZoo 1.22, there was one flag.
            seen, rewards, done, infos = result
            cut = {agent for agent in done if (infos.get(agent) or {}).get("TimeLimit.truncated")}
            ended = {agent: done[agent] and agent not in cut for agent in done}
            result = seen, rewards, ended, done, infos
        return self._line(*result)

    def render(self) -> Any:
        return self._env.render()

    def _space(self, name: str, agent: Any) -> Any:
        """Old envs keep them in dicts."""
        method = getattr(self._env, name, None)
        return method(agent) if callable(method) else getattr(self._env, name + "s")[agent]

    def _line(self, seen: Any, rewards: Any, ended: Any, cut: Any, infos: Any) -> dict[str, Any]:
        present = {str(agent): agent for agent in self._env.agents}
        agents = {}
        for name, agent in {**self._acting, **present}.items():
            terminated = bool(ended.get(agent))
            truncated = not terminated and (bool(cut.get(agent)) or name not in present)
            if name not in self._acting and (terminated or truncated):  # Old envs go on listing them.
                continue
            if agent in seen:
                self._last[name] = copy.deepcopy(_observation(seen[agent]))
            elif not (terminated or truncated):
                raise ValueError(f"The env gave no observation for its agent {agent!r}.")
            info = infos.get(agent)
            agents[name] = {
                "obs": self._last[name],
                "reward": float(rewards.get(agent, 0.0)),
                "terminated": terminated,
                "truncated": truncated,
                "info": info if isinstance(info, dict) else {},
            }
        going_on = [name for name, each in agents.items() if not (each["terminated"] or each["truncated"])]
        self._acting = {name: present[name] for name in going_on}
        self._last = {name: self._last[name] for name in going_on}
        return {"agents": agents, "truncated": not going_on}


def _is_pettingzoo(env: Any) -> bool:
    space = getattr(env, "observation_space", None)
    return callable(space) or (space is None and hasattr(env, "observation_spaces"))


def serve(env: Any, address: str, token: str = "") -> None:
    """Returns when the host says to close. Raises HostGone if the host is not there, or goes away."""
    env = _World(env) if _is_pettingzoo(env) else env
    host, _, port = address.rpartition(":")
    try:
        connection = socket.create_connection((host.strip("[]") or "127.0.0.1", int(port)))
    except OSError as error:
        raise HostGone(str(error)) from None
    with connection, connection.makefile("rb") as replies:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

        encoder = json.JSONEncoder(default=_jsonable, skipkeys=True)
        decode = json.JSONDecoder().raw_decode  # The host sends no spaces that `loads` would look for.

        def send(message: dict[str, Any]) -> None:
            try:
                line = encoder.encode(message)
            except (ValueError, RecursionError):  # Something in an info holds itself.
                line = encoder.encode(_without_cycles(message, ()))
            connection.sendall(line.encode() + b"\n")

        message = _hello(env, token)
        while True:
            try:
                send(message)
                command = decode((replies.readline() or b"null").decode())[0]
            except OSError as error:
                raise HostGone(str(error)) from None
            if command is None:
                raise HostGone("it closed the connection")
            if "error" in command:
                raise Refused(command["error"])
            if command.get("close"):
                return
            try:
                message = _answer(env, command)
            except Exception as error:
                with contextlib.suppress(OSError):
                    send({"error": "".join(traceback.format_exception_only(type(error), error)).strip()})
                raise


def _hello(env: Any, token: str) -> dict[str, Any]:
    mode = getattr(env, "render_mode", None)
    spaces = env.spaces() if isinstance(env, _World) else {key: _space(getattr(env, key)) for key in _SPACES}
    return {
        "protocol": 1,
        "token": token,
        **spaces,
        "agents": getattr(env, "many_agents", False) is True,
        "render_mode": mode if mode in ("rgb_array", "ansi") else None,
        "render_fps": (getattr(env, "metadata", None) or {}).get("render_fps"),
        "source_checksums": getattr(env, "__dict__", {}).get("source_checksums"),
    }


def _space(space: Any) -> dict[str, Any]:
    kinds = [kind.__name__ for kind in type(space).__mro__]
    if "Discrete" in kinds:
        return {"type": "discrete", "n": int(space.n), "start": int(getattr(space, "start", 0))}
    if "MultiDiscrete" in kinds:
        start = getattr(space, "start", 0 * space.nvec).tolist()
        return {
            "type": "multi_discrete",
            "nvec": space.nvec.tolist(),
            "start": start,
            "dtype": str(space.dtype),
        }
    if "MultiBinary" in kinds:
        return {"type": "multi_binary", "shape": list(space.shape)}
    if "Tuple" in kinds:
        return {"type": "tuple", "spaces": [_space(part) for part in space.spaces]}
    if "Dict" in kinds:
        return {"type": "dict", "spaces": {key: _space(part) for key, part in space.spaces.items()}}
    if "Box" not in kinds:
        return {"type": kinds[0]}  # The host says what it takes.

    def bound(values: Any) -> Any:
        flat = (
            values.ravel().tolist()
            if hasattr(values, "ravel")
            else values
            if isinstance(values, list)
            else [values]
        )
        finite = [None if math.isinf(value) else value for value in flat]
        return finite[0] if len(set(finite)) == 1 else finite

    dtype = str(getattr(space, "dtype", "float32"))
    return {
        "type": "box",
        "shape": list(space.shape),
        "dtype": dtype,
        "low": bound(space.low),
        "high": bound(space.high),
    }


def _answer(env: Any, command: dict[str, Any]) -> dict[str, Any]:
    if command.get("render"):
        return {"frame": env.render()}
    if getattr(env, "many_agents", False) is True:  # It gives whole lines.
        if command.get("reset"):
            return dict(env.reset(command.get("seed"), command.get("options")))
        if isinstance(env, _World):
            return env.step(command["actions"])
        return dict(
            env.step({agent: _action(each, env.action_space) for agent, each in command["actions"].items()})
        )
    if command.get("reset"):
        _seed_global_generators(command.get("seed"))
        seen, info = _reset(env, command.get("seed"), command.get("options"))
        return {"obs": _observation(seen), "info": _with_mask(env, info)}
    result = env.step(_action(command["action"], env.action_space))
    if len(result) == 4:  # The old Gym tells a time limit from a terminal state only in its info.
        seen, reward, done, info = result
        truncated = bool(done and info and info.get("TimeLimit.truncated"))
        result = seen, reward, done and not truncated, truncated, info
    seen, reward, terminated, truncated, info = result
    flags = {"terminated": bool(terminated), "truncated": bool(truncated)}
    return {"obs": _observation(seen), "reward": float(reward), "info": _with_mask(env, info), **flags}


def _action(value: Any, space: Any) -> Any:
    if isinstance(value, dict):
        return {key: _action(part, space.spaces[key]) for key, part in value.items()}
    if hasattr(space, "spaces"):
        return tuple(map(_action, value, space.spaces))
    if "numpy" not in sys.modules or getattr(space, "dtype", None) is None:
        return value
    array = sys.modules["numpy"].array(value, space.dtype)
    return array[()] if hasattr(space, "n") else array


def _with_mask(env: Any, info: Any) -> Any:
    method = getattr(getattr(env, "unwrapped", env), "action_masks", None)
    return {**(info if isinstance(info, dict) else {}), "action_mask": method()} if callable(method) else info


def _seed_global_generators(seed: int | None) -> None:
    if seed is not None:
        random.seed(f"global {seed}")
        if "numpy" in sys.modules:
            sys.modules["numpy"].random.seed(random.getrandbits(32))


def _reset(env: Any, seed: int | None, options: Any) -> tuple[Any, Any]:
    # Old wrappers take any keyword and pass it on, so it is the innermost env that decides.
    method = getattr(env, "unwrapped", env).reset
    takes = _parameters(getattr(method, "__func__", method))
    old_gym = getattr(sys.modules.get("gym"), "__version__", "1").startswith(("0.1", "0.20", "0.21"))
    takes_any = not old_gym and any(each.kind is each.VAR_KEYWORD for each in takes.values())
    given = {name: value for name, value in (("seed", seed), ("options", options)) if value is not None}
    if "seed" in given and not (takes_any or "seed" in takes):
        getattr(env, "seed", lambda _: None)(given.pop("seed"))
    result = env.reset(**given)
    has_info = isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], dict)
    return (result[0], result[1]) if has_info else (result, {})


@functools.lru_cache(maxsize=8)
def _parameters(function: Any) -> Any:
    """Finding them takes longer than many an env's reset."""
    return inspect.signature(function).parameters


def _observation(value: Any) -> Any:
    """A few numbers are quicker as text than in the compact form."""
    return value.tolist() if hasattr(value, "tolist") and getattr(value, "size", 1) <= 16 else value


def _jsonable(value: Any) -> Any:
    """Arrays take the compact form. What JSON cannot hold, as in an `info`, goes as text or as its type."""
    try:
        return _array(value) if hasattr(value, "tolist") else _text(value)
    except Exception:
        return f"<{type(value).__name__}>"


def _text(value: Any) -> str:
    """To print a table would take longer than a step."""
    return f"<{type(value).__name__}>" if hasattr(value, "shape") else repr(value)


def _without_cycles(value: Any, within: tuple[int, ...]) -> Any:
    if not isinstance(value, (dict, list, tuple)):
        return value
    if id(value) in within:
        return None
    within += (id(value),)
    if isinstance(value, dict):
        return {key: _without_cycles(part, within) for key, part in value.items()}
    return [_without_cycles(part, within) for part in value]


def _array(value: Any) -> Any:
    if hasattr(value, "tobytes") and hasattr(value, "dtype") and value.shape and value.dtype.kind in "biuf":
        data = value.astype(value.dtype.newbyteorder("<"), copy=False).tobytes()
        return {
            "base64": base64.b64encode(data).decode(),
            "dtype": value.dtype.name,
            "shape": list(value.shape),
        }
    return value.tolist()


def _factory(name: str) -> Callable[..., Any]:
    where, _, what = name.rpartition(":")
    sys.path.insert(0, os.path.dirname(where) if where.endswith(".py") else "")  # noqa: PTH120
    names = (
        {}
        if not where
        else runpy.run_path(where)
        if where.endswith(".py")
        else vars(importlib.import_module(where))
    )
    if callable(names.get(what)):
        return names[what]  # type: ignore[no-any-return]
    # An env that was registered with the old Gym is unknown to Gymnasium, even where both are installed.
    for library in (
        ("gym",) if "gym" in sys.modules and "gymnasium" not in sys.modules else ("gymnasium", "gym")
    ):
        with contextlib.suppress(ImportError):
            make = importlib.import_module(library).make
            return lambda **arguments: make(what, **arguments)
    sys.exit(f"Cannot make {name}: it is no factory, and neither gymnasium nor gym is installed.")


def _argument(text: str) -> tuple[str, Any]:
    key, _, value = text.partition("=")
    try:
        return key, json.loads({"True": "true", "False": "false"}.get(value, value))
    except ValueError:
        return key, value


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("env", metavar="ENV")
    parser.add_argument("--attach", metavar="HOST:PORT", default=os.environ.get("GREENROOM_ATTACH"))
    parser.add_argument("--env-arg", metavar="K=V", type=_argument, action="append", default=[])
    args = parser.parse_args()
    if not (args.attach or "").rpartition(":")[2].isdigit():
        parser.error("--attach needs the host:port that `greenroom simulator --attach` was given")
    token = os.environ.get("GREENROOM_SIM_TOKEN", os.environ.get("GREENROOM_TOKEN", "")).strip()
    env, said = _factory(args.env)(**dict(args.env_arg)), ""
    try:
        while True:
            try:
                return serve(env, args.attach, token)
            except HostGone as error:
                if str(error) != said:
                    said = str(error)
                    print(f"Waiting for the host at {args.attach}: {error}", file=sys.stderr, flush=True)
                time.sleep(0.5)
    except Refused as refusal:
        sys.exit(f"The host refused: {refusal}")
    except KeyboardInterrupt:
        sys.exit(130)
    finally:
        getattr(env, "close", lambda: None)()


if __name__ == "__main__":
    main()
