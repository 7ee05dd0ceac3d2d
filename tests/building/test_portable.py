import numpy as np
import onnxruntime
import pytest
from PIL import Image
from typer.testing import CliRunner

import crosscam
from crosscam.cli import app
from tests.small_networks import awkward_crops, eager_embeddings, prebuild


@pytest.fixture
def portable(small_network, standins, tmp_path):
    network = small_network("transreid")
    prebuild(network, "onnx")
    models = ["--person-model", str(network), "--vehicle-model", str(standins.embedder)]
    return lambda *options: CliRunner().invoke(app, ["engines", *models, "--out", str(tmp_path), *options])


def test_pixels_alone_give_the_vectors_of_the_chosen_row(portable, small_network, tmp_path):
    assert "SIE camera 1, view 2" in portable("--portable", "--sie-camera", "yard", "--sie-view", "2").output
    path, crops = tmp_path / "person.portable.onnx", awkward_crops()[:4]
    session = onnxruntime.InferenceSession(path)
    assert [(each.name, each.shape) for each in session.get_inputs()] == [("images", ["batch", 3, 64, 32])]
    pixels = np.stack([Image.fromarray(crop).resize((32, 64), Image.Resampling.BILINEAR) for crop in crops])
    (vectors,) = session.run(["embeddings"], {"images": np.float32(pixels).transpose(0, 3, 1, 2)})
    chosen, mean = (eager_embeddings(small_network("transreid"), crops, *rows) for rows in ((1, 2), (-1, -1)))
    assert vectors == pytest.approx(chosen, abs=1e-4)
    assert np.abs(chosen - mean).max() > 0.01
    prebuild(path, "onnx")
    assert crosscam.ImageEmbedder(path).embed(crops[0], colour="rgb")[0] @ chosen[0] > 0.995


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--portable", "--sie-camera", "roof"], "They know door, yard"),
        (["--portable", "--sie-view", "3"], "from 0 to 2"),
        ([], "go with --portable"),
        (["--portable"], "is not from --portable"),
    ],
)
def test_a_wrong_row_or_a_file_in_the_way_is_refused(portable, tmp_path, options, message):
    (tmp_path / "vehicle.portable.onnx").write_text("mine")
    assert message in str(portable(*options).exception)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
