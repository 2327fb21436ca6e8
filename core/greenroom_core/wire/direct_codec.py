"""Messages as a direct connection carries them. simulator.proto specifies the bytes.

One agent's Step and Frame have short forms, since protobuf takes several times as long, and a simulator
waits for all four conversions.
"""

import math
import struct
from typing import Any

import numpy as np

from greenroom_core.base import limits
from greenroom_core.base.arrays import LITTLE_ENDIAN, Array, dtype_name
from greenroom_core.base.errors import ProtocolError
from greenroom_core.protocol.sim_messages import Frame, Step
from greenroom_core.spaces.kinds import Space, Spaces
from greenroom_core.wire.services import SIMULATOR

_SIZE = struct.Struct("<I")
# Each begins with a zero byte, as no protobuf message does.
_STEP = struct.Struct("<xQQ")
_FRAME = struct.Struct("<xQd???Iddd")


def take_message(received: bytearray, most: int) -> bytes | None:
    """Removes the first message, if all of it is there. Raises ProtocolError if it is over `most` bytes."""
    if len(received) < _SIZE.size:
        return None
    if (size := _SIZE.unpack_from(received)[0]) > most:
        raise ProtocolError(f"a message of {limits.mib(size)}, which is over the limit of {limits.mib(most)}")
    if len(received) < (end := _SIZE.size + size):
        return None
    message = bytes(received[_SIZE.size : end])
    del received[:end]
    return message


class _Row:
    """An array that holds one member of a space."""

    def __init__(self, space: Space) -> None:
        self._dtype, self._shape = LITTLE_ENDIAN[dtype_name(space.dtype)], (1, *space.shape)
        self._stored = np.dtype(np.uint8) if self._dtype.kind == "b" else self._dtype
        self.size = math.prod(space.shape) * self._dtype.itemsize

    def fits(self, array: Array) -> bool:
        return array.shape == self._shape and array.dtype == self._dtype

    def read(self, data: bytes) -> Array:
        row: Array = np.ndarray(self._shape, self._stored, data)
        return row if self._stored is self._dtype else row.astype(bool)  # NumPy needs bytes of 0 or 1.


class DirectCodec:
    """It writes a message with its size, and reads one without. Reading raises ProtocolError, and gives None
    for a kind of message that only a later release knows.
    """

    def __init__(self, spaces: Spaces) -> None:
        self._observation, self._action = _Row(spaces.observation), _Row(spaces.action)

    def write_call(self, call: object) -> bytes:
        if isinstance(call, Step) and self._action.fits(call.actions):
            data = _STEP.pack(call.lease, call.number) + call.actions.tobytes()
        else:
            data = SIMULATOR.to_server.encode(call)
        return _SIZE.pack(len(data)) + data

    def read_call(self, data: bytes) -> Any:
        if not data or data[0]:
            return SIMULATOR.to_server.decode(data)
        if len(data) != (size := _STEP.size + self._action.size):
            raise ProtocolError(f"a malformed message: a short Step has {size} bytes, not {len(data)}")
        lease, number = _STEP.unpack_from(data)
        return Step(lease, number, self._action.read(data[_STEP.size :]))

    def write_reply(self, reply: object) -> bytes:
        if (
            isinstance(reply, Frame)
            and reply.agents == ("",)
            and not (reply.agent_infos or reply.sources)
            and self._observation.fits(reply.observations)
        ):
            head = _FRAME.pack(
                reply.lease,
                reply.rewards[0],
                reply.terminated[0],
                reply.truncated[0],
                reply.over,
                reply.instances,
                reply.busy,
                reply.busy_seconds,
                reply.seconds,
            )
            data = head + reply.observations.tobytes() + reply.info.encode()
        else:
            data = SIMULATOR.to_client.encode(reply)
        return _SIZE.pack(len(data)) + data

    def read_reply(self, data: bytes) -> Any:
        if not data or data[0]:
            return SIMULATOR.to_client.decode(data)
        if len(data) < (end := _FRAME.size + self._observation.size):
            raise ProtocolError(
                f"a malformed message: a short Frame has {end} bytes or more, not {len(data)}"
            )
        lease, reward, ended, cut, over, instances, busy, busy_seconds, seconds = _FRAME.unpack_from(data)
        seen, info = self._observation.read(data[_FRAME.size : end]), data[end:].decode(errors="replace")
        agent = ("",), seen, (reward,), (ended,), (cut,)
        return Frame(lease, *agent, over, info, instances, (), busy, (), busy_seconds, seconds)
