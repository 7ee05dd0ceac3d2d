"""Putting FP16 into an ONNX graph, since a strongly typed engine has exactly the precision of its graph.

Convolutions and matrix products go to FP16. A cheap, harmless step follows them when all of its data is
already FP16. All else stays FP32: norms, softmax, sums, marked steps, and the graph's inputs and outputs.
"""

from collections.abc import Iterator

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

_FULL_PRECISION_MARK = "/full_precision"
_HEAVY = {"Conv", "ConvTranspose", "Gemm", "MatMul"}
_ARITHMETIC = {"Add", "Sub", "Mul", "Div", "Max", "Min", "Neg", "BatchNormalization"}
_RECTIFIERS = {"Clip", "Gelu", "HardSwish", "LeakyRelu", "PRelu", "Relu"}
_SIGMOIDS = {"Erf", "HardSigmoid", "Sigmoid", "Tanh"}
_POOLS = {"AveragePool", "GlobalAveragePool", "GlobalMaxPool", "MaxPool", "ReduceMax", "Resize"}
_MOVES = {"Concat", "Expand", "Flatten", "Gather", "Identity", "Pad", "Reshape", "Shape", "Slice", "Split"}
_FOLLOWERS = _ARITHMETIC | _RECTIFIERS | _SIGMOIDS | _POOLS | _MOVES | {"Squeeze", "Transpose", "Unsqueeze"}


def to_fp16(model: onnx.ModelProto) -> onnx.ModelProto:
    model = onnx.shape_inference.infer_shapes(model)
    graph = model.graph
    tensors = _Tensors(graph)
    for node in graph.node:
        if node.output[0] in tensors.constants:
            continue
        # Resize's other float inputs are its scales, which must be FP32.
        data = [
            name for name in node.input[: 1 if node.op_type == "Resize" else None] if name in tensors.floats
        ]
        if data and _suits_fp16(node, data, tensors):
            node.input[:] = [tensors.half(name) if name in data else name for name in node.input]
            node.output[:] = [tensors.made_in_half(n) if n in tensors.floats else n for n in node.output]
        else:
            for name in _names_read(node):
                tensors.restore(name)
        tensors.nodes.append(node)
    for output in graph.output:
        tensors.restore(output.name)
    used = {name for node in tensors.nodes for name in _names_read(node)} | {o.name for o in graph.output}
    weights = [
        numpy_helper.from_array(array, name) for name, array in tensors.constants.items() if name in used
    ]
    graph.CopyFrom(helper.make_graph(tensors.nodes, graph.name, graph.input, graph.output, weights))
    return model


class _Tensors:
    """The new graph so far. A tensor keeps its name in FP32, and has a suffix in FP16."""

    def __init__(self, graph: onnx.GraphProto) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
        for node in graph.node:
            if node.op_type == "Constant" and node.attribute[0].name == "value":
                self.constants[node.output[0]] = numpy_helper.to_array(node.attribute[0].t)
            elif node.op_type == "Identity" and node.input[0] in self.constants:
                self.constants[node.output[0]] = self.constants[node.input[0]]
        values = (*graph.input, *graph.value_info, *graph.output)
        self.floats = {
            value.name for value in values if value.type.tensor_type.elem_type == TensorProto.FLOAT
        }
        self.floats |= {name for name, array in self.constants.items() if array.dtype == np.float32}
        self.born_half: set[str] = set()
        self._cast: set[str] = set()

    def made_in_half(self, name: str) -> str:
        self.born_half.add(name)
        return f"{name}/fp16"

    def half(self, name: str) -> str:
        half_name = f"{name}/fp16"
        if name in self.constants:
            self.constants[half_name] = self.constants[name].astype(np.float16)
        elif name not in self.born_half:
            self._cast_once(name, half_name, TensorProto.FLOAT16)
        return half_name

    def restore(self, name: str) -> None:
        if name in self.born_half:
            self._cast_once(f"{name}/fp16", name, TensorProto.FLOAT)

    def _cast_once(self, source: str, target: str, to: int) -> None:
        if target not in self._cast:
            self._cast.add(target)
            self.nodes.append(helper.make_node("Cast", [source], [target], to=to))


def _suits_fp16(node: onnx.NodeProto, data: list[str], tensors: _Tensors) -> bool:
    constants = [tensors.constants[name] for name in data if name in tensors.constants]
    if _FULL_PRECISION_MARK in node.name or not all(map(_fits_fp16, constants)):
        return False
    if node.op_type in _HEAVY:
        return True
    variables = [name for name in data if name not in tensors.constants]
    is_square = node.op_type == "Mul" and node.input[0] == node.input[1]
    return (
        node.op_type in _FOLLOWERS
        and not is_square
        and bool(variables)
        and set(variables) <= tensors.born_half
    )


def _fits_fp16(array: np.ndarray) -> bool:
    """False for a huge mask value, and for an epsilon that would become zero."""
    largest, limits = float(np.abs(array).max(initial=0)), np.finfo(np.float16)
    return largest <= float(limits.max) and not (
        array.size == 1 and 0 < largest < float(limits.smallest_normal)
    )


def _names_read(node: onnx.NodeProto) -> Iterator[str]:
    yield from node.input
    for attribute in node.attribute:
        for inner in attribute.g.node:
            yield from _names_read(inner)
