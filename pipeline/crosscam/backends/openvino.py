"""OpenVINO on the CPU."""

import functools
import threading
from collections import deque
from collections.abc import Mapping
from queue import Empty, SimpleQueue

import numpy as np
import openvino

from crosscam.backends.host import HostArrays
from crosscam.backends.interface import Array, Runner
from crosscam.engines import Built, Form

_COMPILED_VARIANTS = 32  # For each model: frame sizes times stream counts.


class OpenVinoBackend(HostArrays):
    name = "openvino"
    form: Form = "onnx"

    def __init__(self) -> None:
        self._core = openvino.Core()
        device = self._core.get_property("CPU", "FULL_DEVICE_NAME").strip()
        precision = self._core.get_property("CPU", "INFERENCE_PRECISION_HINT").get_type_name()
        self.description = f"openvino on the CPU ({device}), {precision} where a model allows"

    def load(self, built: Built) -> Runner:
        requests = _Requests(self._core, built)
        return lambda inputs: requests.run(inputs, self.callers)


class _Requests:
    """Runs each row as a request of its own, side by side. Several threads may call it at once.

    Static shapes compile to faster kernels than a dynamic batch does, and cores that each take
    a whole image wait for each other less than cores that share one.
    """

    def __init__(self, core: openvino.Core, built: Built) -> None:
        self._core, self._signature = core, built.signature
        self._model = core.read_model(built.path)
        self._max_streams = core.get_property("CPU", "RANGE_FOR_STREAMS")[1]
        self._variant = functools.lru_cache(_COMPILED_VARIANTS)(self._compile)
        self._compiling = threading.Lock()

    def _compile(
        self, shapes: tuple[tuple[int, ...], ...], streams: int
    ) -> tuple[openvino.CompiledModel, SimpleQueue[openvino.InferRequest]]:
        """A compiled model, and a place for its idle requests."""
        model = self._model.clone()
        model.reshape(dict(zip(self._signature.inputs, map(list, shapes), strict=True)))
        # Pinned threads would fight the decoders for the same cores.
        settings = {"NUM_STREAMS": str(streams), "ENABLE_CPU_PINNING": "NO"}
        if self._signature.needs_fp32:
            settings["INFERENCE_PRECISION_HINT"] = "f32"
        return self._core.compile_model(model, "CPU", settings), SimpleQueue()

    def run(self, inputs: Mapping[str, Array], callers: int) -> list[Array]:
        arrays = [inputs[name] for name in self._signature.inputs]
        step = self._signature.max_batch if self._signature.fixed_batch else 1
        rows = [[array[start : start + step] for array in arrays] for start in range(0, len(arrays[0]), step)]
        streams = min(callers << (len(rows).bit_length() - 1), self._max_streams)
        with self._compiling:
            compiled, idle = self._variant(tuple(array.shape for array in rows[0]), streams)
        running: deque[openvino.InferRequest] = deque()
        results = []

        def collect() -> None:
            request = running.popleft()
            request.wait()
            results.append([tensor.data.copy() for tensor in request.output_tensors])
            idle.put(request)

        for row in rows:
            if len(running) == 2 * streams:
                collect()
            try:
                running.append(idle.get_nowait())
            except Empty:
                running.append(compiled.create_infer_request())
            running[-1].start_async(row, share_inputs=True)
        while running:
            collect()
        return [np.concatenate(parts) if len(parts) > 1 else parts[0] for parts in zip(*results, strict=True)]
