"""ONNX Runtime, on its CUDA provider where that works and on any CPU."""

import sys
from collections.abc import Mapping
from contextlib import redirect_stdout
from pathlib import Path

import onnxruntime

from crosscam.backends import probe
from crosscam.backends.host import HostArrays
from crosscam.backends.interface import Array, Runner
from crosscam.core.errors import CrosscamError
from crosscam.engines import Built, Form
from crosscam.engines.toolchain import gpu_name

_CUDA = "CUDAExecutionProvider"
# By default it times every convolution algorithm again at each new batch size, and ours keep changing.
_CUDA_OPTIONS = {"cudnn_conv_algo_search": "HEURISTIC"}


class OnnxRuntimeBackend(HostArrays):
    name = "onnxruntime"

    def __init__(self) -> None:
        self.gpu_fault = _cuda_fault() if gpu_name() else None
        self.on_gpu = bool(gpu_name()) and not self.gpu_fault
        self.form: Form = "fp16" if self.on_gpu else "onnx"
        self.description = "onnxruntime on " + (f"{gpu_name()}, f16" if self.on_gpu else "the CPU, f32")

    def load(self, built: Built) -> Runner:
        return load_graph(built.path, on_gpu=self.on_gpu)


def load_graph(model: Path | bytes, *, on_gpu: bool = False, prepacking: bool = True) -> Runner:
    """Prepacking the weights pays only where a graph is run many times."""
    session = _session(model, on_gpu, prepacking)
    if on_gpu and _CUDA not in session.get_providers():
        raise CrosscamError("ONNX Runtime could not put a model on the GPU. Check its free memory.")
    names = [each.name for each in session.get_inputs()]

    def run(inputs: Mapping[str, Array]) -> list[Array]:
        return session.run(None, {name: inputs[name] for name in names})

    return run


def _session(model: Path | bytes, on_gpu: bool, prepacking: bool = True) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    # Idle threads that spin take the cores from the decoders and from the other models.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.add_session_config_entry("session.disable_prepacking", str(int(not prepacking)))
    provider = (_CUDA, _CUDA_OPTIONS) if on_gpu else "CPUExecutionProvider"
    session = onnxruntime.InferenceSession(model, options, [provider])
    session.disable_fallback()
    return session


def _cuda_fault() -> str | None:
    """ONNX Runtime lists providers that it cannot load, and loads some that have no kernels for the GPU."""
    if _CUDA not in onnxruntime.get_available_providers():
        return "This build has no CUDA provider. Install `onnxruntime-gpu[cuda,cudnn]` in its place."
    try:
        with redirect_stdout(sys.stderr):  # It prints its complaints, which would spoil a command's JSON.
            onnxruntime.preload_dlls()
            session = _session(probe.fp16_graph(), True)
        if _CUDA not in session.get_providers():
            raise OSError("its CUDA provider does not load")
        probe.check(session.run(None, {"images": probe.IMAGES})[0])
    except Exception as error:  # Its errors share no base.
        return (
            f"ONNX Runtime {onnxruntime.__version__} fails on the {gpu_name()}: {probe.cause(error)}. "
            "Install an `onnxruntime-gpu[cuda,cudnn]` built for this GPU and driver."
        )
    return None
