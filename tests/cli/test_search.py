"""`crosscam search` on a run of coloured blobs."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import ExifTags, Image

from crosscam.core.cards import ModelCard
from crosscam.matching.records import Matching
from tests.footage import BLUE, RED
from tests.standins import picture
from tests.store.sites import read_csv, update, whole, write_site


@pytest.fixture
def run(blob_run, tmp_path):
    return shutil.copytree(blob_run, tmp_path / "run")


@pytest.fixture
def search(command, run):
    def search(*options):
        ending = command("search", run, "--json", "--no-open-vocabulary", *options)
        assert ending.status == 0, ending.err
        return json.loads(ending.out), ending.err

    return search


def places(hits):
    return [(hit["label"], *hit["cameras"]) for hit in hits]


def crop(rgb, wh=(32, 80)):
    Image.new("RGB", wh, rgb).save("crop.png")
    return "crop.png"


def test_a_crop_ranks_its_own_kind_best_first(search, run):
    hits, _ = search("--image", crop(BLUE))
    assert places(hits) == [("person", "yard"), ("person", "gate")]
    assert hits[0]["score"] > 0.9 > hits[1]["score"]
    (in_yard,) = (row for row in read_csv(run / "tracklets.csv") if row["camera"] == "yard")
    assert hits[0]["identity"] == int(in_yard["identity"])
    assert np.median(Image.open(hits[0]["thumbnail"]), axis=(0, 1)) == pytest.approx(BLUE, abs=10)
    assert places(search("--image", crop(RED, (80, 40)))[0]) == [("car", "gate")]


def test_a_whole_photo_is_turned_upright_and_searched_for_its_most_prominent_object(search):
    scene = picture([((200, 40, 260, 200), BLUE), ((40, 80, 72, 160), RED)])
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    Image.fromarray(np.rot90(scene)).save("photo.jpg", exif=exif)
    hits, notices = search("--image", "photo.jpg")
    assert places(hits)[0] == ("person", "yard")
    other = notices.split("Also in the photo: person at --box ")[1].split(".")[0]
    assert places(search("--image", "photo.jpg", "--box", other)[0])[0] == ("person", "gate")


def test_filters_reach_the_search(search):
    assert places(search("--image", crop(BLUE), "--camera", "gate")[0]) == [("person", "gate")]
    assert len(search("--image", crop(BLUE), "--top", 1, "--until", "0:02")[0]) == 1
    assert search("--image", crop(BLUE), "--since", "1:00")[0] == []


def test_a_sentence_ranks_persons_embeds_once_and_names_unknown_words(search):
    hits, notices = search("--text", "A man in a blue jaket and blue jeans, juggling")
    assert places(hits) == [("person", "yard"), ("person", "gate")]
    assert "jaket (did you mean jacket?), juggling" in notices and "Embedding" in notices
    assert (hits[0]["searched"], hits[0]["probability"]) == ({"SSAN": 1}, None)
    hits, notices = search("--text", "a woman in a red dress")
    assert places(hits)[0] == ("person", "gate")
    assert notices == ""


def test_the_table_leads_to_a_page_on_which_the_query_is_only_text(command, run):
    ending = command("search", run, "--no-open-vocabulary", "--text", "red <script>top</script>")
    header, *rows, pictures = ending.out.splitlines()
    assert header.split()[:2] == ["Identity", "Score"] and len(rows) == 2
    page = Path(pictures.removeprefix("Pictures: ")).read_text(encoding="utf-8")
    assert page.count("<img") == 2 and "<script>" not in page and "SSAN alone" in page


def test_someone_unlike_the_rest_has_no_likely_match(command, search, run):
    (first, other), _ = search("--image", crop(BLUE))
    assert first["probability"] > 0.5 > other["probability"]
    assert "No likely" not in command("search", run, "--image", crop(BLUE)).out
    verdict, header, row, pictures = command("search", run, "--like", first["identity"]).out.splitlines()
    assert verdict.startswith("No likely match") and "Probability" in header and "gate" in row
    assert "No likely match" in Path(pictures.removeprefix("Pictures: ")).read_text(encoding="utf-8")


def test_a_model_that_is_not_the_runs_is_refused_and_a_moved_one_accepted(command, search, run, standins):
    moved = Path(shutil.copy(standins.embedder, "moved.onnx"))
    card = ModelCard.beside(standins.embedder)
    card.model_copy(update={"mean": (0, 0, 0)}).write_beside(moved)
    ending = command("search", run, "--image", crop(BLUE), "--person-model", moved)
    assert ending.status == 2 and "cannot be compared" in ending.err
    card.write_beside(moved)
    assert places(search("--image", crop(BLUE), "--person-model", moved)[0])[0] == ("person", "yard")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([], "either --image"),
        (["--image", "crop.png", "--text", "red"], "either --image"),
        (["--image", "run/tracks.csv"], "not a picture"),
        (["--image", "crop.png", "--box", "1,2,3"], "not four numbers"),
        (["--image", "crop.png", "--box", "0,0,500,500"], "picture of 32x80"),
        (["--text", ""], "no describing word"),
        (["--text", "a zebra"], "no describing word"),
        (["--text", "red " * 1000], "Shorten it"),
        (["--text", "red", "--kind", "vehicle"], "needs SigLIP"),
        (["--text", "a white van"], "needs SigLIP"),
        (["--text", "a man without a hat"], "cannot honour 'without'"),
        (["--text", "red", "--box", "1,2,3,4"], "goes with --image"),
        (["--text", "red", "--time-limit", "nan"], "seconds from 0"),
        (["--like", "99"], "no identity 99"),
    ],
)
def test_bad_usage_is_explained(command, run, options, message):
    crop(RED)
    ending = command("search", run, "--no-open-vocabulary", *options)
    assert (ending.status, ending.out) == (2, "") and message in ending.err


def test_tracklets_made_elsewhere_have_no_model_to_read_a_photo_with(command):
    write_site(Path("linked"), [update()], Matching([whole(update(), 1)]))
    ending = command("search", "linked", "--image", crop(RED))
    assert ending.status == 2 and "made elsewhere" in ending.err


def test_search_on_a_cpu_does_not_import_torch(run, tmp_path):
    Image.new("RGB", (32, 80), RED).save(tmp_path / "crop.png")
    script = (
        "import sys, crosscam\n"
        "with crosscam.Searcher.open('run', backend='onnxruntime') as s: assert s.by_photo('crop.png')\n"
        "assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
