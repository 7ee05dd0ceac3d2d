"""OpenVINO on the CPU."""

import functools
import hashlib
import os
import threading
import zlib
from collections import deque
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import NamedTuple

import numpy as np
import openvino
import openvino.opset13 as ops

from crosscam.backends import probe, quantisation
from crosscam.backends.host import HostArrays
from crosscam.backends.interface import Array, Runner
from crosscam.core.errors import CrosscamError
from crosscam.core.files import replacing
from crosscam.engines import Built, Form, engines_folder

_COMPILED_VARIANTS = 32  # For each model: frame sizes times stream counts.
_LARGEST_KEPT_BYTES = 128 << 20  # Each compiled variant takes as much disk as the model.
_UNPINNED = {"ENABLE_CPU_PINNING": "NO"}  # Pinned threads would fight the decoders for the same cores.
_MACHINE_PROPERTIES = ("FULL_DEVICE_NAME", "OPTIMIZATION_CAPABILITIES", "RANGE_FOR_STREAMS")

_Shapes = tuple[tuple[int, ...], ...]


class _Variant(NamedTuple):
    compiled: openvino.CompiledModel
    idle: SimpleQueue[openvino.InferRequest]
    mapped: openvino.Tensor | None = None
    """The file that it was imported from, whose weights it goes on using."""


class OpenVinoBackend(HostArrays):
    name = "openvino"
    form: Form = "onnx"

    def __init__(self) -> None:
        self._core = openvino.Core()
        # The bindings set up NumPy on first use, and deadlock if two threads get there at once.
        openvino.Type.f32.to_dtype()
        device = self._core.get_property("CPU", "FULL_DEVICE_NAME").strip()
        precision = self._core.get_property("CPU", "INFERENCE_PRECISION_HINT").get_type_name()
        self.description = f"openvino on the CPU ({device}), {precision} where a model allows"

    def prove(self) -> None:
        """A pass is remembered for this CPU and version, since any compiling would slow each start."""
        passed = engines_folder() / f"openvino-{_fingerprint(self._core)}.passed"
        if os.path.lexists(passed):
            return
        images = ops.parameter(probe.IMAGES.shape, np.float32)
        sums = ops.convolution(images, probe.WEIGHTS, [1, 1], [0, 0], [0, 0], [1, 1])
        compiled = self._core.compile_model(openvino.Model(sums, [images]), "CPU", _UNPINNED)
        probe.check(compiled(probe.IMAGES)[0])
        with suppress(OSError):  # Engines may be read-only.
            passed.touch()

    def load(self, built: Built) -> Runner:
        requests = _Requests(self._core, built)
        return lambda inputs: requests.run(inputs, self.callers)


class _Requests:
    """Runs each row as a request of its own, side by side. Several threads may call it at once.

    Static shapes compile to faster kernels than a dynamic batch does, and cores that each take
    a whole image wait for each other less than cores that share one.
    """

    def __init__(self, core: openvino.Core, built: Built) -> None:
        self._core, self._built, self._signature = core, built, built.signature
        self._is_int8 = built.signature.int8 and quantisation.is_fast_here()
        self._max_streams = core.get_property("CPU", "RANGE_FOR_STREAMS")[1]
        self._variant = functools.lru_cache(_COMPILED_VARIANTS)(self._compile)
        self._compiling: dict[_Shapes, threading.Lock] = {}

    def _compile(self, shapes: _Shapes, streams: int) -> _Variant:
        settings = {"NUM_STREAMS": str(streams)} | _UNPINNED
        if self._signature.needs_fp32 or self._is_int8:
            settings["INFERENCE_PRECISION_HINT"] = "f32"
        name = _fingerprint(self._core, self._built.file_hash, shapes, settings, self._is_int8)
        kept = self._built.path.with_name(f"openvino-{name}.blob")
        if (mapped := _map_checked(kept)) is not None:
            return _Variant(self._core.import_model(mapped, "CPU", settings), SimpleQueue(), mapped)
        try:
            model = self._core.read_model(self._built.path)
            model.reshape(dict(zip(self._signature.inputs, map(list, shapes), strict=True)))
            if self._is_int8:
                quantisation.quantise(model)
            compiled = self._core.compile_model(model, "CPU", settings)
        except RuntimeError as error:  # It lacks some of ONNX's operators.
            cause = str(error).strip().rpartition("\n")[2][:200]
            raise CrosscamError(
                f"OpenVINO cannot compile {self._built.path} ({cause}). Use `--backend onnxruntime`."
            ) from None
        if self._built.file_hash and self._built.path.stat().st_size < _LARGEST_KEPT_BYTES:
            with suppress(OSError):  # Engines may be read-only.
                _write_checked(kept, compiled.export_model().getvalue())
        return _Variant(compiled, SimpleQueue())

    def run(self, inputs: Mapping[str, Array], callers: int) -> list[Array]:
        arrays = [inputs[name] for name in self._signature.inputs]
        step = self._signature.max_batch if self._signature.fixed_batch else 1
        rows = [[array[start : start + step] for array in arrays] for start in range(0, len(arrays[0]), step)]
        streams = min(callers << (len(rows).bit_length() - 1), self._max_streams)
        shapes = tuple(array.shape for array in rows[0])
        with self._compiling.setdefault(shapes, threading.Lock()):
            variant = self._variant(shapes, streams)
        running: deque[openvino.InferRequest] = deque()
        results = []

        def collect() -> None:
            request = running.popleft()
            request.wait()
            results.append([tensor.data.copy() for tensor in request.output_tensors])
            variant.idle.put(request)

        for row in rows:
            if len(running) == 2 * streams:
                collect()
            try:
                running.append(variant.idle.get_nowait())
            except Empty:
                running.append(variant.compiled.create_infer_request())
            running[-1].start_async(row, share_inputs=True)
        while running:
            collect()
        return [np.concatenate(parts) if len(parts) > 1 else parts[0] for parts in zip(*results, strict=True)]


def _fingerprint(core: openvino.Core, *parts: object) -> str:
    """Of these, the CPU and OpenVINO's version."""
    machine = [core.get_property("CPU", name) for name in _MACHINE_PROPERTIES]
    return hashlib.sha256(repr((*parts, machine, openvino.__version__)).encode()).hexdigest()[:16]


def _write_checked(path: Path, data: bytes) -> None:
    """By a rename, since another process may have the file mapped."""
    with replacing(path, shared=True) as scratch, scratch.open("wb") as file:
        file.writelines([data, zlib.crc32(data).to_bytes(4)])


def _map_checked(path: Path) -> openvino.Tensor | None:
    """None unless the file is there and whole."""
    with suppress(OSError, ValueError):
        data, checksum = np.split(np.memmap(path, np.uint8, "c"), [-4])
        if checksum.tobytes() == zlib.crc32(data.data).to_bytes(4):
            return openvino.Tensor(data, shared_memory=True)
    return None
