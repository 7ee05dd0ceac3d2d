"""INT8 for a transformer's linear layers in OpenVINO: weights scaled by channel, and activations by token.

The activations' scales are found as the model runs (dynamic quantisation), so it needs no calibration
pictures, and no camera can be unlike them.
"""

import math
from pathlib import Path

import numpy as np
import openvino
import openvino.opset13 as ops

MIN_LINEAR_SHARE = 0.8
"""Of the weights. The other layers then run in FP32, which a convolutional network would lose by."""
_PEAK = 127


def is_fast_here() -> bool:
    """With AVX2 alone, OpenVINO's INT8 is slower than its FP32. Only Linux says what the CPU has."""
    cpu = Path("/proc/cpuinfo")
    return cpu.exists() and bool({b"avx512bw", b"avx_vnni"} & set(cpu.read_bytes().split()))


def is_mostly_linear(path: Path) -> bool:
    try:
        model = openvino.Core().read_model(path)
    except RuntimeError:  # OpenVINO lacks some of ONNX's operators.
        return False
    weights = sum(math.prod(node.shape) for node in model.get_ops() if node.get_type_name() == "Constant")
    return sum(math.prod(each.shape) for _, each in _linear_layers(model)) > MIN_LINEAR_SHARE * weights


def quantise(model: openvino.Model) -> None:
    for layer, constant in _linear_layers(model):
        weights = constant.get_data() if layer.get_attributes()["transpose_b"] else constant.get_data().T
        steps = np.abs(weights).max(axis=1, keepdims=True).clip(1e-12) / _PEAK
        levels = ops.constant(np.rint(weights / steps).astype(np.int8, order="C"))
        tokens = layer.input_value(0)
        peaks = ops.add(ops.reduce_max(ops.abs(tokens), [-1], True), np.float32(1e-12))
        limits = np.array([-(_PEAK + 1) / _PEAK, 1] * 2, np.float32)
        scaled = ops.fake_quantize(ops.multiply(tokens, ops.divide(np.float32(1), peaks)), *limits, 256)
        product = ops.matmul(scaled, ops.multiply(ops.convert(levels, np.float32), steps), False, True)
        layer.output(0).replace(ops.multiply(product, peaks).output(0))


def _linear_layers(model: openvino.Model) -> list[tuple[openvino.Node, openvino.Node]]:
    """Each product with a matrix of FP32 weights, and that matrix."""
    return [
        (node, weights)
        for node in model.get_ordered_ops()
        if node.get_type_name() == "MatMul"
        and not node.get_attributes()["transpose_a"]
        and (weights := node.input_value(1).get_node()).get_type_name() == "Constant"
        and len(weights.shape) == 2
        and weights.get_element_type() == openvino.Type.f32
    ]
