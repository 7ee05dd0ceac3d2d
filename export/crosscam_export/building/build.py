"""Building the forms of a model, each checked against the original before it enters the cache."""

import functools
import importlib.util

import numpy as np
import onnx
from filelock import FileLock

from crosscam.backends import BACKENDS, Array, Backend
from crosscam.backends.onnxruntime import load_graph
from crosscam.core.cards import content_hash
from crosscam.core.errors import CrosscamError
from crosscam.core.files import replacing
from crosscam.embedding.text import SIGLIP
from crosscam.engines import Built, Form, ModelSource, find_built
from crosscam.engines.cache import MADE_FROM, built_path, made_with, record_path
from crosscam.engines.sources import is_onnx
from crosscam.engines.toolchain import gpu_name
from crosscam_export.building.graph import Graph, probe_inputs
from crosscam_export.building.half import to_fp16
from crosscam_export.building.tensorrt import compile_engine

# The least cosine to the original's outputs that a form must reach, in 32 bits and in 16.
FP32_COSINE = 0.999
REDUCED_COSINE = 0.995


def build(source: ModelSource, forms: list[Form]) -> None:
    builder = Builder(source)
    for form in forms:
        builder.ensure(form)


def open_graph(source: ModelSource) -> Graph:
    # Each of these takes seconds to import.
    if is_onnx(source.location):
        from crosscam_export.building.onnx_file import OnnxFile

        return OnnxFile(source)
    if source.location == SIGLIP:
        from crosscam_export.building.siglip import siglip_graph

        return siglip_graph(source)
    if source.role != "detector":
        from crosscam_export.building.reid import reid_graph

        return reid_graph(source)
    if source.is_hugging_face:
        from crosscam_export.building.hugging_face import hugging_face_graph

        return hugging_face_graph(source)
    from crosscam_export.building.ultralytics import ultralytics_graph

    return ultralytics_graph(source)


class Builder:
    def __init__(self, source: ModelSource, graph: Graph | None = None) -> None:
        self._source = source
        self._graph = graph or open_graph(source)
        self._probe = probe_inputs(self._graph.signature)

    def ensure(self, form: Form) -> Built:
        """One form, built along with those it is made from unless it is sound already."""
        if form in MADE_FROM:
            self.ensure(MADE_FROM[form])
        path = built_path(self._source, form)
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise CrosscamError(
                f"{path.parent} cannot be made ({error.strerror}). Set CROSSCAM_ENGINES to a writable folder."
            ) from None
        with FileLock(path.with_name("lock")):
            if built := find_built(self._source, form):
                return built
            signature = self._graph.signature.model_copy()
            with replacing(path) as scratch:
                built = Built(path=scratch, signature=signature)
                match form:
                    case "onnx":
                        built.checked = self._write_onnx(built)
                    case "fp16":
                        built.checked = self._write_fp16(built)
                    case "engine":
                        built.checked = self._write_engine(built)
                    case "program":
                        built.checked = self._write_program(built)
                built.file_hash, built.made_with = content_hash(built.path), made_with(self._source, form)
            # A reader trusts a file only once its record is whole and names its hash.
            built.path = path
            record_path(self._source, form).write_text(built.model_dump_json(indent=2), encoding="utf-8")
            return built

    def _write_onnx(self, built: Built) -> str:
        self._graph.write_onnx(built.path)
        built.signature.inputs = _input_names(onnx.load(built.path))
        checked = self._check(load_graph(built.path)(self._probe), FP32_COSINE, "ONNX Runtime")
        if self._source.role != "sentences" and importlib.util.find_spec("openvino"):
            self._choose_precision(built)
        return checked

    def _choose_precision(self, built: Built) -> None:
        """Notes which of OpenVINO's reduced precisions it survives."""
        from crosscam.backends.quantisation import is_mostly_linear

        def passes() -> bool:
            try:
                return self._cosine(self._run(BACKENDS["openvino"](), built)) >= REDUCED_COSINE
            except CrosscamError:  # The file still serves the other backends, and other machines.
                return False

        signature = built.signature
        signature.needs_fp32 = not passes()
        signature.int8 = self._source.role == "embedder" and is_mostly_linear(built.path)
        if signature.int8 and not passes():
            signature.int8 = False

    def _write_fp16(self, built: Built) -> str:
        model = to_fp16(onnx.load(built_path(self._source, "onnx")))
        built.signature.inputs = _input_names(model)
        onnx.save(model, built.path)
        return self._check(load_graph(built.path)(self._probe), REDUCED_COSINE, "ONNX Runtime")

    def _write_engine(self, built: Built) -> str:
        fp16 = built_path(self._source, "fp16")
        built.signature.inputs = _input_names(onnx.load(fp16))
        layers = compile_engine(fp16, built.signature, built.path)
        if gpu_name() is None:
            return f"{layers}; not run, as there is no GPU"
        checked = self._check(self._run(BACKENDS["tensorrt"](), built), REDUCED_COSINE, "TensorRT")
        return f"{layers}; {checked}"

    def _write_program(self, built: Built) -> str:
        self._graph.write_program(built.path)
        from crosscam.backends.torch import TorchBackend

        return self._check(self._run(TorchBackend(), built), REDUCED_COSINE, "torch")

    def _run(self, backend: Backend, built: Built) -> list[Array]:
        outputs = backend.load(built)({name: backend.upload(array) for name, array in self._probe.items()})
        return [backend.download([output]) for output in outputs]

    @functools.cached_property
    def _expected(self) -> list[Array]:
        return self._graph.reference(self._probe)

    def _cosine(self, outputs: list[Array]) -> float:
        """The lowest of the outputs' cosines to the original's, or NaN if one is misshapen or not finite.

        Each is a median over the batch, because a near-tie in a network's argmax can change any one row.
        """
        medians = []
        for found, expected in zip(outputs, self._expected, strict=True):
            if found.shape != expected.shape or not np.isfinite(found).all():
                return np.nan
            if self._source.role == "detector":  # Some list their candidates in order of score.
                found, expected = np.sort(found), np.sort(expected)
            a, b = (np.float64(each).reshape(len(each), -1) for each in (found, expected))
            cosines = ((a * b).sum(1) + 1e-12) / (
                np.linalg.norm(a, axis=1) * np.linalg.norm(b, axis=1) + 1e-12
            )
            medians.append(np.median(cosines))
        return float(min(medians))

    def _check(self, outputs: list[Array], floor: float, runtime: str) -> str:
        cosine = self._cosine(outputs)
        checked = f"cosine {cosine:.5f} to {self._graph.reference_name} in {runtime}"
        if not cosine >= floor:
            fix = "Try another model." if floor == FP32_COSINE else "`--backend openvino` can run it in FP32."
            raise CrosscamError(
                f"{self._source.name} does not survive its export: {checked}, under {floor}. {fix}"
            )
        return checked


def _input_names(model: onnx.ModelProto) -> tuple[str, ...]:
    """These can be fewer than the network's, since the export drops an input that is ignored."""
    return tuple(each.name for each in model.graph.input)
