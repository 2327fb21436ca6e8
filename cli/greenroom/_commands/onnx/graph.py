"""Writes an ONNX graph as one writes array code. A value is known by its name."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
from numpy.typing import DTypeLike
from onnx import helper, numpy_helper

import greenroom
from greenroom._commands.onnx.ports import Port
from greenroom_core.base.arrays import Array

OPSET = 18
_IR_VERSION = 8  # The opset's own. The library would write its newest, which older runtimes refuse.


class Graph:
    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []

    def __call__(self, operator: str, *inputs: str | Array, name: str = "", **attributes: Any) -> str:
        """Adds a node. An array among its inputs becomes a constant."""
        name = name or f"/{operator}_{len(self.nodes)}"
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        self.nodes.append(helper.make_node(operator, names, [name], name, **attributes))
        return name

    def _constant(self, array: Array) -> str:
        self.constants.append(numpy_helper.from_array(np.asarray(array), f"/constant_{len(self.constants)}"))
        return self.constants[-1].name

    def cast(self, x: str, dtype: DTypeLike) -> str:
        return self("Cast", x, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def reshape(self, x: str, *row: int) -> str:
        """Keeps the batch axis."""
        return self("Reshape", x, whole(0, *row))

    def columns(self, x: str, start: int, stop: int) -> str:
        return self("Slice", x, whole(start), whole(stop), whole(1))

    def side_by_side(self, blocks: Sequence[str]) -> str:
        return blocks[0] if len(blocks) == 1 else self("Concat", *blocks, axis=1)

    def dense(self, x: str, weight: Array, bias: Array) -> str:
        return self("Gemm", x, weight.astype(np.float32), bias.astype(np.float32), transB=1)

    def unless(self, x: str, wrong: str, complaint: str) -> str:
        """`x`, but the run fails if any of `wrong` is true. Both are [batch, any].

        ONNX cannot raise. It can index out of bounds, and the runtime's error then gives the node's name.
        """
        index = self.cast(self("ReduceMax", self.cast(wrong, np.float32), whole(1)), np.int64)
        return self("Add", x, self("Gather", np.zeros(1, np.float32), index, name=complaint))

    def model(self, inputs: Sequence[Port], outputs: Sequence[Port]) -> onnx.ModelProto:
        graph = helper.make_graph(
            self.nodes, "policy", list(map(_declared, inputs)), list(map(_declared, outputs)), self.constants
        )
        return helper.make_model(
            graph,
            ir_version=_IR_VERSION,
            opset_imports=[helper.make_opsetid("", OPSET)],
            producer_name="greenroom",
            producer_version=greenroom.__version__,
        )


def whole(*numbers: int) -> Array:
    return np.array(numbers, np.int64)


def single(value: float) -> Array:
    return np.array(value, np.float32)


def _declared(port: Port) -> onnx.ValueInfoProto:
    kind = helper.np_dtype_to_tensor_dtype(port.dtype)
    return helper.make_tensor_value_info(port.name, kind, ["batch", *port.shape], port.meaning)
