"""`greenroom_core.network.policy`, operation for operation, as an ONNX graph."""

from collections.abc import Sequence

import numpy as np
import onnx

from greenroom._commands.onnx.actions import add_actions
from greenroom._commands.onnx.graph import Graph, single, whole
from greenroom._commands.onnx.ports import Port, Ports
from greenroom._terminal.extras import need_extra
from greenroom_core.base.errors import UsageError
from greenroom_core.base.installed import need_torch
from greenroom_core.network.architecture import Architecture
from greenroom_core.network.description import Cnn, Memory, Mlp, describe_stored
from greenroom_core.network.policy import ACTING, Tensors
from greenroom_core.network.scaling import Scaling
from greenroom_core.spaces.kinds import Box, Discrete, MultiBinary, MultiDiscrete, leaves

OUTPUTS = "/outputs"  # The policy MLP's, before they become actions.
_LARGEST_FILE = 2**31 - 2**20  # Protobuf's limit, less some room for the graph.
_OPERATORS = {"tanh": "Tanh", "relu": "Relu"}


def build(
    architecture: Architecture, tensors: Tensors, ports: Ports, folders: Sequence[str] = ()
) -> onnx.ModelProto:
    refuse_if_too_large(tensors)
    graph, network = Graph(), describe_stored(architecture, tensors)
    x = _encode(graph, architecture, network.cnns, tensors, ports, folders)
    if network.memory:
        x = graph.side_by_side([recur(graph, network.memory, tensors, x), x])
    outputs = add_policy(graph, network.policy, tensors, x)
    add_actions(graph, outputs, architecture.spanned_actions, ports, squashed=architecture.squashed)
    return graph.model(ports.inputs, ports.outputs)


def refuse_if_too_large(tensors: Tensors) -> None:
    if sum(array.nbytes for name, array in tensors.items() if name.startswith(ACTING)) > _LARGEST_FILE:
        raise UsageError("This policy is larger than the 2 GB that one ONNX file can hold.")


def add_policy(graph: Graph, mlp: Mlp, tensors: Tensors, x: str) -> str:
    for i, (weight, bias) in enumerate(mlp.read(tensors)):
        x = graph.dense(graph(_OPERATORS[mlp.activation], x) if i else x, weight, bias)
    return graph("Identity", x, name=OUTPUTS)


def _encode(
    graph: Graph,
    architecture: Architecture,
    cnns: Sequence[Cnn],
    tensors: Tensors,
    ports: Ports,
    folders: Sequence[str],
) -> str:
    inputs, images = architecture.inputs, iter(architecture.inputs.images)
    scaling = Scaling.of(tensors, precise=inputs.precise)
    values: list[str] = []  # By leaf, as [batch, its features or pixels].
    for (_, leaf), columns, port in zip(
        leaves(inputs.space), inputs.columns, ports.observations, strict=True
    ):
        if not isinstance(leaf, Box):
            values.append(_one_hot(graph, port, leaf))
        elif columns is None:
            values.append(graph("Mul", _numbers(graph, port, leaf), single(next(images).scale)))
        else:
            values.append(_normalised(graph, port, leaf, scaling.part(columns)))
    if architecture.module:
        need_torch(f"Exporting {architecture.module}")
        need_extra("onnx", f"Exporting {architecture.module}", "onnxscript")
        from greenroom._commands.onnx.user_module import add_module

        return add_module(graph, values, architecture, tensors, folders)
    pictures = [x for x, columns in zip(values, inputs.columns, strict=True) if columns is None]
    features = [(columns.start, x) for x, columns in zip(values, inputs.columns, strict=True) if columns]
    encoded = [_cnn(graph, cnn, tensors, x) for cnn, x in zip(cnns, pictures, strict=True)]
    return graph.side_by_side(encoded + [x for _, x in sorted(features)])


def _numbers(graph: Graph, port: Port, box: Box) -> str:
    x = graph.reshape(graph.cast(port.name, np.float32), box.size)
    if box.dtype.kind != "f":
        return x
    wrong = graph("Not", graph("Less", graph("Abs", x), single(np.inf)))
    return graph.unless(x, wrong, f"{port.name} holds a NaN or an infinity")


def _normalised(graph: Graph, port: Port, box: Box, scaling: Scaling) -> str:
    x = _numbers(graph, port, box)
    if scaling.mean.dtype == np.float32:
        x = graph("Sub", x, scaling.mean)
    else:  # Times zero, `x` adds only its check.
        exact = graph("Sub", graph.reshape(graph.cast(port.name, np.float64), box.size), scaling.mean)
        x = graph("Add", graph.cast(exact, np.float32), graph("Mul", x, single(0)))
    return graph("Min", graph("Max", graph("Mul", x, scaling.scale), -scaling.limit), scaling.limit)


def _one_hot(graph: Graph, port: Port, leaf: Discrete | MultiDiscrete | MultiBinary) -> str:
    """Each column compares its whole number with the value that it stands for."""
    starts = np.broadcast_to(leaf.start, leaf.shape).ravel().astype(np.int64)
    owners = np.repeat(np.arange(len(starts), dtype=np.int64), leaf.counts)
    values = np.concatenate([start + np.arange(n) for start, n in zip(starts, leaf.counts, strict=True)])
    x = graph("Gather", graph.reshape(graph.cast(port.name, np.int64), len(starts)), owners, axis=1)
    x = graph.cast(graph("Equal", x, values.astype(np.int64)), np.float32)
    wrong = graph("Less", graph("ReduceSum", x, whole(1)), single(len(starts)))
    return graph.unless(x, wrong, f"{port.name} is not in its space")


def _cnn(graph: Graph, cnn: Cnn, tensors: Tensors, x: str) -> str:
    """The checkpoint's weights have their channels last, and ONNX wants them first."""
    image = cnn.image
    x = graph.reshape(x, image.frames, image.height * image.width, image.colours)
    x = graph.reshape(graph("Transpose", x, perm=[0, 1, 3, 2]), image.channels, image.height, image.width)
    for layer in cnn.convolutions:
        weight, bias = layer.read(tensors)
        strides, kernel = [layer.stride] * 2, layer.shape[1:3]
        x = graph("Conv", x, weight.transpose(0, 3, 1, 2), bias, strides=strides, kernel_shape=kernel)
        x = graph("Relu", x)
    x = graph.reshape(graph("Transpose", x, perm=[0, 2, 3, 1]), cnn.dense.shape[1])
    return graph("Relu", graph.dense(x, *cnn.dense.read(tensors)))


def recur(graph: Graph, memory: Memory, tensors: Tensors, x: str) -> str:
    """One step of the cell. It is spelt out, since not every runtime has LSTM and GRU."""

    def part(blocks: str, number: int) -> str:
        return graph.columns(blocks, number * memory.size, (number + 1) * memory.size)

    h = part("state", 0)
    new = graph.dense(x, *memory.of_input.read(tensors))
    old = graph.dense(h, *memory.of_state.read(tensors))
    gates = graph("Add", new, old)
    if memory.cell == "gru":
        reset, keep = (graph("Sigmoid", part(gates, number)) for number in (0, 1))
        fresh = graph("Tanh", graph("Add", part(new, 2), graph("Mul", reset, part(old, 2))))
        return graph("Add", fresh, graph("Mul", keep, graph("Sub", h, fresh)), name="next_state")
    write, keep, show = (graph("Sigmoid", part(gates, number)) for number in (0, 1, 3))
    written = graph("Mul", write, graph("Tanh", part(gates, 2)))
    c = graph("Add", graph("Mul", keep, part("state", 1)), written)
    h = graph("Mul", show, graph("Tanh", c))
    graph("Concat", h, c, axis=1, name="next_state")
    return h
