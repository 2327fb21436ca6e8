"""Reads the weights that a worker is sent."""

from greenroom_core.base import arrays
from greenroom_core.base.arrays import Array
from greenroom_core.base.errors import ProtocolError
from greenroom_core.network import tensor_shapes
from greenroom_core.network.architecture import Architecture
from greenroom_core.network.description import Shapes
from greenroom_core.spaces.kinds import Spaces


class WeightsReader:
    """For one stream, on which the architecture never changes. It is therefore read and checked once."""

    def __init__(self, spaces: Spaces) -> None:
        self._spaces = spaces
        self._known: tuple[object, Architecture, Shapes] | None = None

    def read(self, data: bytes) -> tuple[Architecture, dict[str, Array]]:
        """Raises ProtocolError for weights that cannot act in the worker's spaces."""
        try:
            tensors, header = arrays.unpack(data)
            form = header.get("architecture")
            known = self._known or self._first(form, tensors)
            if form != known[0]:
                raise ValueError("it has another architecture than the weights before it")
            tensor_shapes.check(tensors, known[2])
        except ValueError as error:
            raise ProtocolError(f"malformed weights ({error})") from None
        self._known = known
        return known[1], tensors

    def _first(self, form: object, tensors: dict[str, Array]) -> tuple[object, Architecture, Shapes]:
        architecture = Architecture.from_json(form)
        if self._spaces.difference(architecture.spaces):
            raise ValueError("it is for other spaces than the env's")
        return form, architecture, tensor_shapes.acting(architecture, tensors)
