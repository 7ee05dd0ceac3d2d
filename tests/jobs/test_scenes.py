"""Accuracy floors of the whole product, with its defaults, on real scenes."""

import json
import subprocess
import sys

import pytest

import crosscam


def scores(reference_data, scene, found):
    arguments = [reference_data / "tools/score.py", reference_data / "scenes" / scene / "truth.csv", found]
    return json.loads(subprocess.check_output([sys.executable, *arguments]))


@pytest.mark.parametrize(("scene", "floor"), [("terrace", 82), ("pets-apart", 88)])
def test_footage(reference_data, scene_run, scene, floor):
    assert scores(reference_data, scene, scene_run(scene) / "tracks.csv")["idf1"] >= floor


def test_tracklets_made_elsewhere(reference_data, tmp_path):
    crosscam.link(reference_data / "scenes/market-links/tracklets.jsonl.gz", out=tmp_path)
    assert scores(reference_data, "market-links", tmp_path / "tracklets.csv")["idf1"] >= 70
    crosscam.link(tmp_path, online=True)
    assert scores(reference_data, "market-links", tmp_path / "tracklets.csv")["first_idf1"] >= 60
