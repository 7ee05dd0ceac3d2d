"""Accuracy floors of the whole product, with its defaults, on real scenes."""

import json
import subprocess
import sys

import pytest

import crosscam
from benchmarks.ablation import Run
from crosscam.matching import SiteKnowledge, match_offline


def scores(reference_data, scene, found):
    arguments = [reference_data / "tools/score.py", reference_data / "scenes" / scene / "truth.csv", found]
    return json.loads(subprocess.check_output([sys.executable, *arguments]))


@pytest.mark.parametrize(("scene", "floor"), [("terrace", 82), ("pets-apart", 88)])
def test_footage(reference_data, scene_run, scene, floor):
    assert scores(reference_data, scene, scene_run(scene) / "tracks.csv")["idf1"] >= floor


@pytest.mark.parametrize("scene", ["terrace", "pets-apart"])
def test_turning_grey_adds_no_false_merge(scene_run, scene):
    colour, grey = (Run(name, scene_run(scene)) for name in (scene, f"{scene}:grey"))
    assert len(grey.false_merges(grey.pieces())) <= len(colour.false_merges(colour.pieces()))


@pytest.mark.parametrize("cameras", [("c0", "west"), ("c1", "east")])
def test_cameras_of_unrelated_scenes_share_no_identity(scene_run, cameras):
    runs = (Run(scene, scene_run(scene)) for scene in ("terrace", "pets-apart"))
    tracklets = [tracklet for run in runs for tracklet in run.tracklets if tracklet.camera in cameras]
    seen = {(piece.identity, piece.camera) for piece in match_offline(tracklets, SiteKnowledge()).pieces}
    assert len(seen) == len({identity for identity, _ in seen}) > 10


def test_tracklets_made_elsewhere(reference_data, tmp_path):
    crosscam.link(reference_data / "scenes/market-links/tracklets.jsonl.gz", out=tmp_path)
    assert scores(reference_data, "market-links", tmp_path / "tracklets.csv")["idf1"] >= 70
    crosscam.link(tmp_path, online=True)
    assert scores(reference_data, "market-links", tmp_path / "tracklets.csv")["first_idf1"] >= 60
