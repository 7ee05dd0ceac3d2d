import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image

from benchmarks.reference import scene
from crosscam.backends import open_backend
from crosscam.detection import load_detector
from crosscam.embedding import load_embedder
from crosscam.engines import ModelSource, find_built
from tests.footage import RED
from tests.standins import picture

pytest.importorskip("openvino")


def left_edge(detector, x1):
    (found,) = detector.detect([picture([((x1, 20, x1 + 20, 70), RED)], (96, 160))])
    return found.xyxy[0, 0]


def test_threads_that_share_a_detector_each_get_their_own_answers(standins):
    backend = open_backend("openvino")
    backend.callers = 4
    detector = load_detector(standins.detector, backend)
    with ThreadPoolExecutor(backend.callers) as pool:
        edges = list(pool.map(lambda x1: left_edge(detector, x1), range(10, 130)))
    assert np.abs(edges - np.arange(10, 130)).max() <= 3


def test_a_compiled_model_is_kept_and_a_damaged_one_is_made_again(standins):
    def detect():
        assert left_edge(
            load_detector(standins.detector, open_backend("openvino"), size=352), 40
        ) == pytest.approx(40, abs=3)
        return {path: path.stat() for path in folder.glob("*.blob")}

    load_detector(standins.detector, open_backend("openvino"))
    folder = find_built(ModelSource.detector(standins.detector), "onnx").path.parent
    before = detect()
    kept = max(before, key=lambda path: before[path].st_mtime_ns)
    assert detect()[kept].st_mtime_ns == before[kept].st_mtime_ns
    kept.write_bytes(kept.read_bytes()[:-100])
    assert detect()[kept].st_size > before[kept].st_size - 100


@pytest.mark.parametrize("name", ["person", "vehicle"])
def test_the_shipped_models_give_the_same_vectors_in_int8(name, reference_data):
    crops = [np.asarray(Image.open(path)) for path in sorted(scene("vehicles").rglob("*.jpg"))[:12]]
    quick, exact = (
        load_embedder(name, open_backend(backend)).embed(crops, [(0, 0, *c.shape[1::-1]) for c in crops])
        for backend in ("openvino", "onnxruntime")
    )
    assert find_built(ModelSource.reid(name), "onnx").signature.int8
    assert np.vecdot(quick, exact).min() > 0.995


FIRST_USE_BY_MANY_THREADS = """
import sys, threading
from crosscam.backends import open_backend
import openvino
open_backend("openvino")
sys.setswitchinterval(1e-6)
start = threading.Barrier(8)
def convert():
    start.wait()
    openvino.Type.f32.to_dtype()
for _ in range(8):
    threading.Thread(target=convert).start()
"""


def test_threads_that_all_begin_at_once_do_not_deadlock():
    subprocess.run([sys.executable, "-c", FIRST_USE_BY_MANY_THREADS], check=True, timeout=60)
