"""Exporting a PyTorch module to ONNX and to a `torch.export` program."""

import copy
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from crosscam.backends import Array
from crosscam.engines import Signature
from crosscam_export.building.graph import DETECTOR_OUTPUTS, probe_inputs

_OPSET = 17  # The first in which LayerNorm is one node, which can then be kept in FP32.


@dataclass
class TorchGraph:
    module: nn.Module
    """Takes the signature's inputs in order, and returns a tuple."""
    signature: Signature
    reference_name: str = "PyTorch"

    def __post_init__(self) -> None:
        self.module.eval().requires_grad_(False)

    def reference(self, inputs: dict[str, Array]) -> list[Array]:
        return [output.numpy() for output in self.module(*map(torch.from_numpy, inputs.values()))]

    def write_onnx(self, path: Path) -> None:
        outputs = DETECTOR_OUTPUTS if self.signature.card.labels else ("embeddings",)
        axes = {name: {0: "batch"} for name in (*self.signature.inputs, *outputs)}
        if self._free_size:
            axes["images"] |= {2: "height", 3: "width"}
            for name in outputs:
                axes[name] |= {2: "candidates"}
        # The tracing exporter is several times quicker than the dynamo one, and a first run waits for it.
        # What tracing can freeze, the batch and the size, is checked afterwards on other shapes.
        with warnings.catch_warnings(action="ignore"):
            torch.onnx.register_custom_op_symbolic("aten::mT", _matrix_transpose, _OPSET)
            torch.onnx.export(
                self.module,
                self._examples("cpu"),
                path,
                input_names=self.signature.inputs,
                output_names=outputs,
                dynamic_axes=axes,
                opset_version=_OPSET,
                dynamo=False,
            )

    def write_program(self, path: Path) -> None:
        # Traced where it will run, since memory layouts differ between devices.
        device = "cuda" if torch.cuda.is_available() else "cpu"
        examples, free = self._examples(device), torch.export.Dim.DYNAMIC
        shapes = [{0: free} for _ in examples]
        if self._free_size:
            shapes[0] |= {2: free, 3: free}
        module = _InHalf(self.module).to(device)
        program = torch.export.export(module, examples, dynamic_shapes=(tuple(shapes),))
        with path.open("wb") as file:
            torch.export.save(program, file)

    @property
    def _free_size(self) -> bool:
        return "images" in self.signature.inputs and self.signature.card.input_hw is None

    def _examples(self, device: str) -> tuple[Tensor, ...]:
        inputs = probe_inputs(self.signature, rows=2, free_hw=(160, 224))
        return tuple(torch.from_numpy(array).to(device) for array in inputs.values())


def _matrix_transpose(graph: Any, tensor: Any) -> Any:
    """`Tensor.mT`, which the tracing exporter does not know."""
    *leading, rows, columns = range(tensor.type().dim())
    return graph.op("Transpose", tensor, perm_i=[*leading, columns, rows])


class _InHalf(nn.Module):
    """FP16 inside, FP32 outside."""

    def __init__(self, module: nn.Module) -> None:
        super().__init__()
        self.inner = copy.deepcopy(module).half()

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        images, *indices = inputs
        return tuple(output.float() for output in self.inner(images.half(), *indices))
