"""Spoils a sound input in a few places, mostly so that it still parses and reaches the checks behind."""

import copy
import json
import math

import numpy as np
from google.protobuf.descriptor import FieldDescriptor as Field

from greenroom_core.base.arrays import DTYPES

WHOLES = [
    0,
    1,
    2,
    3,
    5,
    7,
    8,
    64,
    65,
    255,
    1000,
    2**20 + 1,
    2**25,
    2**31,
    2**32 - 1,
    2**62,
    2**63 - 1,
    2**64 - 1,
]
WHOLES += [-1, -(2**63)]
REALS = [0.0, 0.5, 1.0, -1.0, 5e-324, 1e-9, 1e8, 1e11, 1e15, -1e15, 1e300, math.inf, -math.inf, math.nan]
WORDS = ["", "/", "a/" * 49, "é" * 3000, "AA==", "(99999,99999)f8", "object", "actor", "evaluator", "default"]
WORDS += ["box", "discrete", "multi_discrete", "multi_binary", "dict", "tuple", "lstm", "gru", "none", "ansi"]
WORDS += ["start", "env", "simulator", "wait/lease", "wait/credit", "inference", "encode", "['eye']"]
WORDS += ["{}", "[]", '{"a": NaN}', '{"a":' * 900 + "1" + "}" * 900, *sorted(DTYPES)]
KEYS = ["type", "shape", "dtype", "low", "high", "n", "start", "nvec", "spaces", "base64", "info", "agents"]
KEYS += ["obs", "error", "terminated", "truncated", "sources", "\ud800"]


class Dice:
    """Every choice comes from these bytes, so a fuzzer can steer it, and any case can be written down."""

    def __init__(self, data):
        self._bytes = iter(data)

    def below(self, count):
        value = next(self._bytes, 0)
        return (value if count <= 256 else value << 8 | next(self._bytes, 0)) % count

    def pick(self, options):
        return options[self.below(len(options))]

    def times(self):
        return range(self.pick([0, 1, 1, 1, 2, 2, 3, 6]))


def raw(data, dice):
    data = bytearray(data)
    for _ in range(dice.pick([0] * 7 + [1, 1, 3])):
        at = dice.below(len(data) + 1)
        match dice.below(4):
            case 0 if at < len(data):
                data[at] ^= 1 << dice.below(8)
            case 1:
                data[at : at + dice.below(3)] = [dice.below(256) for _ in range(dice.below(4))]
            case 2:
                data[at:at] = data[dice.below(at + 1) : at]
            case _:
                del data[at:]
    return bytes(data)


@np.errstate(all="ignore")
def array(sound, dice):
    match dice.below(8):
        case 0:
            return sound.astype(dice.pick(sorted(DTYPES)))
        case 1:
            return dice.pick([sound[None], sound.ravel(), sound.T, np.zeros((), sound.dtype)])
        case 2:
            return np.resize(sound, (dice.below(9), *sound.shape[1:]))
        case 3:
            return np.zeros([dice.below(4) for _ in range(dice.below(4))], sound.dtype)
    spoilt, value = sound.copy(), dice.pick(REALS if sound.dtype.kind == "f" else WHOLES)
    place = dice.below(sound.size + 1)
    spoilt.reshape(-1)[place - 1 : place] = np.array(value).astype(sound.dtype)
    return spoilt if place else np.full(sound.shape, np.array(value).astype(sound.dtype))


def tensors(sound, dice):
    spoilt = dict(sound)
    for _ in range(dice.pick([0, 0, 1, 2])):
        name = dice.pick(sorted(spoilt))
        taken = spoilt.pop(name)
        spoilt |= {name: array(taken, dice)} if dice.below(4) else {}
    return spoilt


def tree(sound, dice):
    """Of what JSON holds."""
    root = json.loads(json.dumps(sound))
    for _ in dice.times():
        places, branches = [], [(root, 0)]
        for branch, depth in branches:
            for key in list(branch) if isinstance(branch, dict) else range(min(3, len(branch))):
                places.append((branch, key))
                branches += [(branch[key], depth + 1)] * (isinstance(branch[key], dict | list) and depth < 12)
        if places:
            _edit(*dice.pick(places), places, dice)
    return root


def _edit(branch, key, places, dice):
    value = branch[key]
    match dice.below(8):
        case 0:
            del branch[key]
        case 1:
            other, other_key = dice.pick(places)
            branch[key] = copy.deepcopy(other[other_key])
        case 2:
            wrap = dice.pick([lambda v: [v], lambda v: {"a": v}, lambda v: {"type": "tuple", "spaces": [v]}])
            for _ in range(dice.pick([1, 2, 17, 70]) if len(str(value)) < 150 else 1):
                branch[key] = wrap(branch[key])
        case 3 if isinstance(branch, dict):
            branch[dice.pick(KEYS)] = branch.pop(key) if dice.below(2) else _any_value(dice)
        case 3:
            branch.append(copy.deepcopy(value))
        case 4 | 5 if isinstance(value, int | float | str):
            branch[key] = dice.pick(WORDS if isinstance(value, str) else WHOLES + REALS)
        case _:
            branch[key] = _any_value(dice)


def _any_value(dice):
    return dice.pick(dice.pick([WHOLES, REALS, WORDS, [None, True, [], {}, [[]], 10**400, "\ud800"]]))


def message(codec, sound, dice):
    """Its bytes."""
    envelope = codec._envelope.FromString(codec.encode(sound))
    for _ in dice.times():
        places, branches = [], [part for _, part in envelope.ListFields()]
        for branch in branches:
            places += [(branch, field) for field in branch.DESCRIPTOR.fields]
            for field, part in branch.ListFields():
                if field.message_type and field.message_type.name != "Tensor":
                    branches += [part] if hasattr(part, "ListFields") else part
        if places:
            _edit_field(*dice.pick(places), dice)
    return raw(envelope.SerializeToString(), dice)


def _edit_field(branch, field, dice):
    part = getattr(branch, field.name)
    if not dice.below(12):
        branch.ClearField(field.name)
    elif field.message_type and field.message_type.name == "Tensor":
        _edit_tensor(part, dice)
    elif field.message_type:
        part.add() if hasattr(part, "add") else part.SetInParent()
    elif hasattr(part, "append"):
        del part[dice.below(len(part) + 1) :]
        part.append(_scalar(field, dice))
    else:
        setattr(branch, field.name, _scalar(field, dice))


def _edit_tensor(tensor, dice):
    try:
        sound = np.frombuffer(tensor.data, tensor.dtype).reshape(tensor.shape)
    except (TypeError, ValueError):
        sound = np.zeros((2, 1))
    spoilt = array(sound, dice)
    tensor.dtype, tensor.shape[:], tensor.data = spoilt.dtype.name, spoilt.shape, spoilt.tobytes()
    if not dice.below(8):
        tensor.shape.append(dice.pick(WHOLES) % 2**64)


def _scalar(field, dice):
    match field.type:
        case Field.TYPE_STRING:
            return dice.pick(WORDS)
        case Field.TYPE_BYTES:
            return dice.pick(WORDS).encode()
        case Field.TYPE_DOUBLE:
            return dice.pick(REALS)
        case Field.TYPE_BOOL:
            return bool(dice.below(2))
        case Field.TYPE_SINT64:
            return min(dice.pick(WHOLES), 2**63 - 1)
    return dice.pick(WHOLES) % 2 ** (32 if field.type == Field.TYPE_UINT32 else 64)
