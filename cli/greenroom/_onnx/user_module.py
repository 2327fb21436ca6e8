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

from greenroom._onnx.graph import OPSET, Graph, whole
from greenroom_core import packing
from greenroom_core.architecture import Architecture
from greenroom_core.errors import UsageError
from greenroom_core.policy import Tensors
from greenroom_core.spaces import Box, Space, leaves
from greenroom_core.user_encoder import UserEncoder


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
    with contextlib.suppress(Exception):  # Whatever is more than a fixed batch size fails again below.
        converted = _convert(module, shapes, any_batch=True)
        if all(each.type.tensor_type.shape.dim[0].dim_param for each in converted.input):
            for x, shape, declared in zip(values, shapes, converted.input, strict=True):
                graph("Reshape", x, whole(0, *shape), name=declared.name)
            graph.nodes += converted.node
            graph.constants += converted.initializer
            return str(converted.output[0].name)
    # Code such as len(x) ties a conversion to its batch size. So this one is run on a row at a time.
    try:
        converted = _convert(module, shapes, any_batch=False)
    except Exception as error:
        cause = str(error.__cause__ or error).strip().partition("\n")[0]
        raise UsageError(
            f"torch cannot convert {architecture.module} to ONNX: {cause}\n"
            "Its forward() must keep to torch's operations, and must not branch on a tensor's values."
        ) from None
    rows = [graph.reshape(x, 1, *shape) for x, shape in zip(values, shapes, strict=True)]
    return graph.reshape(graph("Scan", *rows, body=converted, num_scan_inputs=len(rows)), encoder.size)


def _convert(module: nn.Module, shapes: Sequence[tuple[int, ...]], *, any_batch: bool) -> onnx.GraphProto:
    examples = [torch.zeros(2 if any_batch else 1, *shape) for shape in shapes]
    with _quiet():
        program = torch.onnx.export(
            module,
            (examples,),
            dynamo=True,
            opset_version=OPSET,
            dynamic_shapes=([{0: torch.export.Dim.DYNAMIC} for _ in shapes],) if any_batch else None,
            verbose=False,
        )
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
