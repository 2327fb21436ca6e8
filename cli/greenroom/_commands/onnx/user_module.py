"""The user's own torch module, converted by torch and set into the graph."""

import contextlib
import io
import logging
import warnings
from collections.abc import Iterator, Sequence

import onnx
import torch
from onnx import compose, helper
from torch import Tensor, nn

from greenroom._commands.onnx.graph import OPSET, Graph, whole
from greenroom_core.base.errors import UsageError
from greenroom_core.network.architecture import Architecture
from greenroom_core.network.policy import Tensors
from greenroom_core.network.user_encoder import UserEncoder
from greenroom_core.spaces import packing
from greenroom_core.spaces.kinds import Box, Space, leaves


class _ByLeaf(nn.Module):
    def __init__(self, module: nn.Module, space: Space) -> None:
        super().__init__()
        self.module, self._space = module, space

    def forward(self, values: list[Tensor]) -> Tensor:
        result: Tensor = self.module(packing.nest(self._space, iter(values)))
        return result


def add_module(
    graph: Graph, values: Sequence[str], architecture: Architecture, tensors: Tensors, folders: Sequence[str]
) -> str:
    """`values` are the leaves, ready for the module but flat. Returns its features."""
    encoder, space = UserEncoder(architecture, folders), architecture.spaces.observation
    encoder.load(tensors)
    module = _ByLeaf(encoder.module, space).eval()
    shapes = [leaf.shape if isinstance(leaf, Box) else (int(leaf.counts.sum()),) for _, leaf in leaves(space)]
    try:
        with _quiet():
            program, any_batch = _trace(module, shapes)
            converted = _convert(program)
    except Exception as error:
        cause = str(error.__cause__ or error).strip().partition("\n")[0]
        raise UsageError(
            f"torch cannot convert {architecture.module} to ONNX: {cause}\n"
            "Its forward() must keep to torch's operations, and must not branch on a tensor's values."
        ) from None
    if not any_batch:
        rows = [graph.reshape(x, 1, *shape) for x, shape in zip(values, shapes, strict=True)]
        return graph.reshape(graph("Scan", *rows, body=converted, num_scan_inputs=len(rows)), encoder.size)
    for x, shape, declared in zip(values, shapes, converted.input, strict=True):
        graph("Reshape", x, whole(0, *shape), name=declared.name)
    graph.nodes += converted.node
    graph.constants += converted.initializer
    return str(converted.output[0].name)


def _trace(module: nn.Module, shapes: Sequence[tuple[int, ...]]) -> tuple[torch.export.ExportedProgram, bool]:
    """Also whether the trace takes any batch. Code such as len(x) ties it to one size: then, to one row."""

    def examples(rows: int) -> tuple[list[Tensor]]:
        return ([torch.zeros(rows, *shape) for shape in shapes],)

    with contextlib.suppress(Exception):  # Whatever is more than a fixed size fails again below.
        free = ([{0: torch.export.Dim.DYNAMIC} for _ in shapes],)
        return torch.export.export(module, examples(2), dynamic_shapes=free, strict=False), True
    return torch.export.export(module, examples(1), strict=False), False


def _convert(traced: torch.export.ExportedProgram) -> onnx.GraphProto:
    program = torch.onnx.export(traced, dynamo=True, opset_version=OPSET, verbose=False)
    assert program
    model = program.model_proto
    if (version := next(each.version for each in model.opset_import if not each.domain)) != OPSET:
        raise ValueError(f"it needs opset {version}, and the policy has {OPSET}")
    converted = compose.add_prefix_graph(model.graph, "/module/")
    del converted.value_info[:]
    _strip(converted)
    return converted


def _strip(graph: onnx.GraphProto) -> None:
    """torch notes the source of each node, with the user's paths. That has no place in a file to hand on."""
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.value_info, *graph.initializer):
        part.ClearField("metadata_props")
        part.ClearField("doc_string")
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("g"):
                _strip(helper.get_attribute_value(attribute))


@contextlib.contextmanager
def _quiet() -> Iterator[None]:
    """The converter prints whole graphs, and advice that is for its own developers."""
    logging.disable(logging.CRITICAL)
    try:
        with warnings.catch_warnings(action="ignore"), contextlib.redirect_stderr(io.StringIO()):
            yield
    finally:
        logging.disable(logging.NOTSET)
