"""Turns dataclasses into protobuf bytes and back, matching classes and fields by name.

NumPy loads only once a message has an array. `greenroom status` meets none, and starts a third sooner.
"""

import dataclasses
import functools
import types
import typing
from collections.abc import Callable
from typing import Any

from google.protobuf.message import DecodeError, Message

from greenroom_core.base import limits
from greenroom_core.base.errors import ProtocolError
from greenroom_core.wire import entries

_SCALARS = (int, float, str, bytes)


class Codec:
    """For one direction of a stream: `envelope` is its protobuf type, and `kinds` the dataclasses."""

    def __init__(self, envelope: type[Message], *kinds: type) -> None:
        self._envelope = envelope
        self._kinds = kinds

    def plus(self, union: Any) -> "Codec":
        return Codec(self._envelope, *self._kinds, *typing.get_args(union))

    def encode(self, message: object) -> bytes:
        envelope = self._envelope()
        _write_choice(message, envelope)
        return envelope.SerializeToString()

    def decode(self, data: bytes) -> Any:
        """Returns None for a message of another kind, such as one that only a later release knows."""
        try:
            if entries.exceed(data, self._envelope.DESCRIPTOR, limits.MESSAGE_ENTRIES):
                raise ValueError(
                    f"it is over the limit of {limits.MESSAGE_ENTRIES:,} fields and list entries"
                )
            return _read_choice(self._kinds, self._envelope.FromString(data))
        except (DecodeError, ValueError) as error:
            raise ProtocolError(f"a malformed message: {error}") from None


def _write_choice(value: object, target: Any) -> None:
    _write(value, getattr(target, _cases(target.DESCRIPTOR)[type(value).__name__]))


@functools.cache
def _cases(descriptor: Any) -> dict[str, str]:
    return {field.message_type.name: field.name for field in descriptor.fields}


@functools.cache
def _by_name(kinds: tuple[type, ...]) -> dict[str, type]:
    return {kind.__name__: kind for kind in kinds}


def _read_choice(kinds: tuple[type, ...], proto: Any) -> Any:
    case = proto.WhichOneof("kind")
    if case is None:
        return None
    chosen = getattr(proto, case)
    kind = _by_name(kinds).get(chosen.DESCRIPTOR.name)
    return kind and _read(kind, chosen)


def _write(value: Any, target: Any) -> None:
    target.SetInParent()
    if (wanted := target.DESCRIPTOR.name) == "Tensor":
        from greenroom_core.wire import tensors

        tensors.write(value, target)
    elif type(value).__name__ != wanted:
        _write_choice(value, target)
    else:
        for name in _field_names(value.__class__):
            part = getattr(value, name)
            if isinstance(part, _SCALARS):
                try:
                    setattr(target, name, part)
                except ValueError:
                    if not isinstance(part, str):
                        raise
                    # A file's name or a simulator's words can hold a lone surrogate, which UTF-8 cannot.
                    setattr(target, name, part.encode(errors="backslashreplace").decode())
            elif isinstance(part, tuple):
                _write_repeated(part, getattr(target, name))
            elif part is not None:
                _write(part, getattr(target, name))


@functools.cache
def _field_names(kind: Any) -> tuple[str, ...]:
    return tuple(field.name for field in dataclasses.fields(kind))


def _write_repeated(items: tuple[Any, ...], target: Any) -> None:
    if items and not isinstance(items[0], _SCALARS):
        for item in items:
            _write(item, target.add())
    else:
        target.extend(items)


def _read(kind: type, proto: Any) -> Any:
    fields: list[Any] = []
    for name, optional, read in _readers(kind):
        if optional and not proto.HasField(name):
            fields.append(None)
            continue
        try:
            fields.append(read(getattr(proto, name)) if read else getattr(proto, name))
        except ValueError as error:
            raise ValueError(f"{kind.__name__}.{name}: {error}") from None
    return kind(*fields)


@functools.cache
def _readers(kind: type) -> list[tuple[str, bool, Callable[[Any], Any] | None]]:
    hints = typing.get_type_hints(kind)
    return [(name, types.NoneType in typing.get_args(hint), _reader(hint)) for name, hint in hints.items()]


def _reader(hint: Any) -> Callable[[Any], Any] | None:
    """None for what is taken as it is."""
    origin = typing.get_origin(hint)
    parts = tuple(part for part in typing.get_args(hint) if part is not types.NoneType)
    if origin is tuple:
        read = _reader(parts[0])
        return lambda items: tuple(map(read, items[:]) if read else items[:])
    if origin in (types.UnionType, typing.Union):
        return _reader(parts[0]) if len(parts) == 1 else functools.partial(_read_known_choice, parts)
    if isinstance(hint, type) and dataclasses.is_dataclass(hint):
        return functools.partial(_read, hint)
    if hint is bool or hint in _SCALARS:
        return None
    from greenroom_core.wire import tensors

    return tensors.read


def _read_known_choice(kinds: tuple[type, ...], proto: Any) -> Any:
    if (value := _read_choice(kinds, proto)) is None:
        raise ValueError("it is missing, or of a kind that needs a later Greenroom")
    return value
