"""OpenVINO on the CPU."""

import functools
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import openvino

from crosscam.backends.host import HostArrays
from crosscam.backends.interface import Array, Runner
from crosscam.engines import Built, Form, Signature

_COMPILED_VARIANTS = 16  # For each model: frame sizes times stream counts.


class OpenVinoBackend(HostArrays):
    name = "openvino"
    form: Form = "onnx"

    def __init__(self) -> None:
        self._core = openvino.Core()
        device = self._core.get_property("CPU", "FULL_DEVICE_NAME").strip()
        precision = self._core.get_property("CPU", "INFERENCE_PRECISION_HINT").get_type_name()
        self.description = f"openvino on the CPU ({device}), {precision} where a model allows"

    def load(self, built: Built) -> Runner:
        return _Requests(self._core, built.path, built.signature)


class _Requests:
    """Runs each row as a request of its own, side by side.

    Static shapes compile to faster kernels than a dynamic batch does, and cores that each take
    a whole image wait for each other less than cores that share one.
    """

    def __init__(self, core: openvino.Core, path: Path, signature: Signature) -> None:
        self._core, self._signature = core, signature
        self._model = core.read_model(path)
        self._max_streams = core.get_property("CPU", "RANGE_FOR_STREAMS")[1]
        self._queue = functools.lru_cache(_COMPILED_VARIANTS)(self._compile)

    def _compile(self, shapes: tuple[tuple[int, ...], ...], streams: int) -> openvino.AsyncInferQueue:
        model = self._model.clone()
        model.reshape(dict(zip(self._signature.inputs, map(list, shapes), strict=True)))
        # Pinned threads would fight the decoders for the same cores.
        settings = {"NUM_STREAMS": str(streams), "ENABLE_CPU_PINNING": "NO"}
        if self._signature.needs_fp32:
            settings["INFERENCE_PRECISION_HINT"] = "f32"
        return openvino.AsyncInferQueue(self._core.compile_model(model, "CPU", settings), streams)

    def __call__(self, inputs: Mapping[str, Array]) -> list[Array]:
        arrays = [inputs[name] for name in self._signature.inputs]
        step = self._signature.max_batch if self._signature.fixed_batch else 1
        count = len(arrays[0]) // step
        streams = min(1 << (count.bit_length() - 1), self._max_streams)
        queue = self._queue(tuple((step, *array.shape[1:]) for array in arrays), streams)
        results: dict[int, list[Array]] = {}

        def collect(request: openvino.InferRequest, index: int) -> None:
            results[index] = [tensor.data.copy() for tensor in request.output_tensors]

        queue.set_callback(collect)
        for index in range(count):
            rows = [array[index * step : (index + 1) * step] for array in arrays]
            queue.start_async(rows, index, share_inputs=True)
        queue.wait_all()
        return [np.concatenate(parts) for parts in zip(*(results[i] for i in range(count)), strict=True)]
