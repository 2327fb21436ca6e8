"""Counts a message's fields and list entries without building them.

Two bytes on the wire can be an object of hundreds, so a message's size alone does not bound its memory.
"""

from typing import Any

from google.protobuf.descriptor import FieldDescriptor

_VARINT, _FIXED_64, _SIZED, _FIXED_32 = 0, 1, 2, 5
_NO_LARGER_IN_MEMORY = (FieldDescriptor.TYPE_BYTES, FieldDescriptor.TYPE_STRING)


def exceed(data: bytes, descriptor: Any, most: int) -> bool:
    """Raises ValueError if the bytes are not protobuf."""
    # Each takes a byte at least, so this is done as soon as it has passed a fragment's observations.
    count, possible, at = 0, len(data), 0
    inside = [(descriptor, len(data))]
    while possible > most and count <= most and at < len(data):
        while at >= inside[-1][1]:
            inside.pop()
        kind, end = inside[-1]
        tag, at = _varint(data, at)
        count += 1
        if tag & 7 == _SIZED:
            size, at = _varint(data, at)
            if size > end - at:
                raise ValueError("it is cut short")
            field = kind.fields_by_number.get(tag >> 3 & 0x1FFFFFFF)
            if field and field.message_type:
                inside.append((field.message_type, at + size))
                continue
            if field and field.type not in _NO_LARGER_IN_MEMORY:  # A packed list of numbers.
                count += size // 8 if field.type == FieldDescriptor.TYPE_DOUBLE else size
            else:
                possible -= size
            at += size
        elif tag & 7 == _VARINT:
            at = _varint(data, at)[1]
        elif tag & 7 in (_FIXED_64, _FIXED_32):
            at += 8 if tag & 7 == _FIXED_64 else 4
        else:
            raise ValueError("it is not proto3")
    return count > most


def _varint(data: bytes, at: int) -> tuple[int, int]:
    if at < len(data) and data[at] < 128:
        return data[at], at + 1
    value = 0
    for place, byte in enumerate(data[at : at + 10]):
        value |= (byte & 127) << 7 * place
        if byte < 128:
            return value, at + place + 1
    raise ValueError("it is cut short")
