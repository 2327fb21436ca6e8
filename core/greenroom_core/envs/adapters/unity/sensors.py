"""From an agent's sensors to its observation."""

import importlib.util
import io
import re
from collections.abc import Sequence

import numpy as np

from greenroom_core.base.arrays import Array
from greenroom_core.base.errors import BrokenContract, UsageError
from greenroom_core.base.installed import how_to_add
from greenroom_core.protocol.unity_messages import Sensor
from greenroom_core.spaces import packing
from greenroom_core.spaces.kinds import Box, DictSpace, Space

_PNG_END = b"\0\0\0\0IEND\xaeB`\x82"
_NOT_RENDERED = re.compile("grid|match3", re.IGNORECASE)  # Unity's names for its other sensors of three axes.


class Sensors:
    """One sensor is the observation. Several are a Dict, with the names that a model's inputs have in Unity.

    `like` are those of one agent. Whatever Unity sends, a picture's channels come first.
    """

    def __init__(self, like: Sequence[Sensor], *, channels_last: bool) -> None:
        if not like:
            raise UsageError("The Unity agent has no sensors. Give it observations in Unity.")
        if any(isinstance(each.data, bytes) for each in like) and not importlib.util.find_spec("PIL"):
            raise UsageError(
                "The Unity agent's pictures need Pillow. Install Greenroom's extra `unity`: "
                f"{how_to_add('unity')} (in a Compose cluster, add pillow to requirements.txt)."
            )
        self._forms, self._channels_last = [_form(each) for each in like], channels_last
        self._boxes = [self._box(each) for each in like]
        keyed: dict[str, Space] = {f"obs_{i}": box for i, box in enumerate(self._boxes)}
        self.space: Space = DictSpace.of(keyed) if len(like) > 1 else self._boxes[0]
        self._order = sorted(range(len(like)), key=str)  # A Dict's keys are sorted as text.
        self.has_camera = any(len(each.shape) == 3 and not _NOT_RENDERED.search(each.name) for each in like)

    def observation(self, sensors: Sequence[Sensor]) -> Array:
        if (forms := [_form(each) for each in sensors]) != self._forms:
            raise UsageError(
                f"The agents of one behaviour need the same sensors, but one has {', '.join(self._forms)} "
                f"and another {', '.join(forms) or 'none'}."
            )
        return packing.pack(
            self.space, [self._read(sensors[i]).reshape(self._boxes[i].shape) for i in self._order]
        )

    def _shape(self, sensor: Sensor) -> tuple[int, ...]:
        shape = sensor.shape
        return (shape[2], *shape[:2]) if len(shape) == 3 and self._channels_last else shape

    def _box(self, sensor: Sensor) -> Box:
        shape = self._shape(sensor)
        if len(shape) == 3 and shape[2] <= shape[0]:  # It would be taken for [height, width, channels].
            shape = (*shape, 1)
        pixels = isinstance(sensor.data, bytes)
        low, high = np.array([0, 255], np.uint8) if pixels else np.array([-np.inf, np.inf], np.float32)
        try:
            return Box(shape, np.asarray(low), np.asarray(high))
        except ValueError as error:
            raise UsageError(f"The Unity sensor {sensor.name} cannot be used: {error}.") from None

    def _read(self, sensor: Sensor) -> Array:
        shape = self._shape(sensor)
        try:
            if isinstance(sensor.data, bytes):
                return _picture(sensor.data, sensor.channel_of_plane, shape)
            numbers = sensor.data.reshape(sensor.shape)
        except (ValueError, OSError, SyntaxError) as error:  # Pillow raises the last for a damaged file.
            raise BrokenContract(
                f"The data of the Unity sensor {sensor.name} does not fit its shape, {list(sensor.shape)}: "
                f"{error}."
            ) from None
        return numbers.transpose(2, 0, 1) if len(shape) == 3 and self._channels_last else numbers


def _form(sensor: Sensor) -> str:
    return f"{'a PNG of ' * isinstance(sensor.data, bytes)}{list(sensor.shape)}"


def _picture(pngs: bytes, channel_of_plane: Sequence[int], shape: tuple[int, ...]) -> Array:
    """Each file holds three planes. A grey channel is the mean of three, and a plane may be only padding."""
    from PIL import Image

    files = [Image.open(io.BytesIO(each + _PNG_END), formats=["PNG"]) for each in pngs.split(_PNG_END)[:-1]]
    channels, height, width = shape
    if {file.size for file in files} != {(width, height)}:
        raise ValueError(f"it is not PNGs that are {width} wide and {height} high")
    planes = np.concatenate([np.asarray(file.convert("RGB")).transpose(2, 0, 1) for file in files])
    owners = np.array(channel_of_plane or ([0] * len(planes) if channels == 1 else range(len(planes))))
    if len(owners) != len(planes) or not set(range(channels)) <= set(owners.tolist()):
        raise ValueError(f"its {len(planes)} planes belong to the channels {owners.tolist()}")
    parts = (planes[owners == channel] for channel in range(channels))
    return np.stack([part[0] if len(part) == 1 else part.mean(0).round().astype(np.uint8) for part in parts])
