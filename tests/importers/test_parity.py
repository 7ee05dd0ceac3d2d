"""Our networks, loaded from a file through the importers, against what the authors' own models computed."""

import json
import pickle
import re
import runpy

import numpy as np
import pytest
import torch

from crosscam_export.importers import import_checkpoint

TOLERANCE = 2e-5


class Fixture:
    def __init__(self, reference_data, name):
        folder = reference_data / "networks" / "parity"
        generate = runpy.run_path(str(folder / "fill.py"))
        document = json.loads((folder / f"{name}.json").read_bytes())
        weights = generate["state_dict"](document["state_dict"], document["seed"])
        self.weights = {key: torch.from_numpy(value) for key, value in weights.items()}
        self.images = torch.from_numpy(generate["images"](document["image_shape"], document["seed"]))
        self.arrays = {key: torch.from_numpy(value) for key, value in np.load(folder / f"{name}.npz").items()}

    def check(self, name, ours):
        expected = self.arrays[name].flatten(1)
        error = (ours.flatten(1) - expected).norm(dim=1) / expected.norm(dim=1)
        assert error.max() < TOLERANCE, name


def imported(content, folder, preset=None):
    path = folder / "theirs.pth"
    torch.save(content, path)
    network, _ = import_checkpoint(path, preset)
    path.unlink()  # Each is hundreds of megabytes.
    return network


def logits(network, features):
    return torch.stack([head(each) for head, each in zip(network.classifiers, features, strict=True)], 1)


@pytest.mark.parametrize("name", ["person", "vehicle", "baseline", "vit_small", "deit_small"])
@torch.no_grad()
def test_transreid_parity(reference_data, tmp_path, name):
    fixture = Fixture(reference_data, f"transreid_{name}")
    network = imported(fixture.weights, tmp_path, "vit" if name == "vehicle" else None)
    unknown = torch.full((4,), -1)
    camera, view = (fixture.arrays.get(key, unknown).long() for key in ("camera", "view"))
    branches = network.branch_features(fixture.images, camera, view)
    whole, *local = network.after_necks(branches)

    fixture.check("feature", network(fixture.images, camera, view))
    fixture.check("feature_after_neck", torch.cat([whole, *(each / 4 for each in local)], 1))
    fixture.check("logits", logits(network, [whole, *local]))
    if "feature_camera_alt" in fixture.arrays:
        fixture.check(
            "feature_camera_alt", network(fixture.images, fixture.arrays["camera_alt"].long(), view)
        )
    if "feature_view_alt" in fixture.arrays:
        fixture.check("feature_view_alt", network(fixture.images, camera, fixture.arrays["view_alt"].long()))


@pytest.mark.parametrize("swapped", [False, True])
@torch.no_grad()
def test_abdnet_parity(reference_data, tmp_path, swapped):
    fixture = Fixture(reference_data, "abdnet_market")
    weights = {
        re.sub(r"(?<=^branches\.)\d", lambda index: str(int(index[0]) ^ swapped), key): value
        for key, value in fixture.weights.items()
    }
    network = imported({"state_dict": weights, "rank1": np.float32(0.9), "epoch": 80}, tmp_path)
    features = network.single_pass(fixture.images).features

    fixture.check("feature", torch.cat(features, 1))
    fixture.check("logits", logits(network, features))
    fixture.check("feature_flip_mean", network(fixture.images, None, None))


@torch.no_grad()
def test_ssan_parity(reference_data, tmp_path):
    fixture = Fixture(reference_data, "ssan_cuhk")
    (tmp_path / "ind2word.pkl").write_bytes(pickle.dumps(["a", "word"]))
    network = imported({"network": fixture.weights, "test_best": np.float64(0.6), "WL": {}}, tmp_path)
    text = fixture.arrays["tokens"].long(), fixture.arrays["lengths"].long()

    for side, levels in (
        ("image", network.image_levels(fixture.images)),
        ("text", network.text_levels(*text)),
    ):
        for level, ours in zip(("global", "part", "relation"), levels, strict=True):
            fixture.check(f"{side}_{level}", ours)
    fixture.check("similarity", 3 * network(fixture.images, None, None) @ network.encode_text(*text).T)
