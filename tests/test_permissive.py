"""The permissive set, through every way in."""

import json
import os
import shutil
import subprocess
import sys
from email import message_from_bytes
from pathlib import Path

import pytest
import torch
from typer.testing import CliRunner

import crosscam
from crosscam.cli import app
from crosscam.core.cards import SHIPPED_MODELS, ModelCard
from crosscam.core.errors import DownloadError, InputError
from crosscam.engines import ModelSource
from crosscam.engines.terms import require_permissive
from crosscam.ingest.models import LoadedModels, choose_models
from crosscam_export.datasets import Record
from crosscam_export.models import load_model, load_named_model
from crosscam_export.training.adapt import adapt
from crosscam_export.training.retrieval import _embed_records, rank_scores
from tests.footage import RED, Blob, draw, write_clip


def with_terms(model, folder, terms):
    copy = Path(shutil.copy(model, folder))
    ModelCard.beside(model).model_copy(update={"terms": terms}).write_beside(copy)
    return str(copy)


@pytest.fixture(scope="module")
def own_models(standins, tmp_path_factory):
    folder = tmp_path_factory.mktemp("own")
    detector, embedder = (with_terms(model, folder, "MIT") for model in standins)
    return {"detector": detector, "person": embedder, "vehicle": embedder}


@pytest.fixture(scope="module")
def untuned():
    try:
        return load_named_model("person-permissive")
    except DownloadError as error:
        pytest.skip(str(error))


def test_a_config_changes_only_the_defaults(tmp_path, own_models):
    (path := tmp_path / "site.yaml").write_text(
        f"permissive: true\nmodels: {{vehicle: {own_models['vehicle']}}}"
    )
    assert dict(choose_models(crosscam.SiteConfig.load(path)).models) == {
        "detector": "facebook/detr-resnet-50",
        "person": "person-permissive",
        "vehicle": own_models["vehicle"],
    }


@pytest.mark.parametrize(
    ("role", "name", "message"),
    [
        ("person", "person", "person.safetensors is not permissive. Its terms: Research use only"),
        ("vehicle", "text", "text.safetensors is not permissive"),
        ("detector", "yolo11n", "yolo11n is not permissive. Its terms: AGPL-3.0"),
        ("detector", "owner/name", "owner/name is not known to be permissive"),
    ],
)
def test_another_model_is_refused_before_any_work(tmp_path, role, name, message):
    config = crosscam.SiteConfig.model_validate({"permissive": True, "models": {role: name}})
    option, out = role if role == "detector" else f"{role}_model", tmp_path / "out"
    for way_in in (
        lambda: crosscam.run(["gate.mp4"], out=out, permissive=True, **{option: name}),
        lambda: next(crosscam.watch(["gate.mp4"], out=out, config=config)),
        lambda: crosscam.Site(config, out=out),
        lambda: LoadedModels.load(config),  # As on a Ray worker.
    ):
        with pytest.raises(InputError, match=message):
            way_in()
    for command in (["run", "gate.mp4", "--out", str(out)], ["engines"]):
        result = CliRunner().invoke(app, [*command, "--permissive", f"--{option.replace('_', '-')}", name])
        assert message in str(result.exception)
    assert not out.exists()


@pytest.mark.parametrize(
    "terms",
    [
        "",
        "Those of the checkpoint's authors and of its training data.",
        "CC-BY-NC-4.0",
        "Apache-2.0, for non-commercial use",
        "MIT. Its teacher's terms: Research use only",
    ],
)
def test_terms_that_are_unclear_or_restricted_are_refused(standins, tmp_path, terms):
    with pytest.raises(InputError, match=r"colours\.onnx is not .*drop `permissive`"):
        require_permissive(ModelSource.reid(with_terms(standins.embedder, tmp_path, terms)))


@pytest.mark.parametrize("way", ["run", "push"])
def test_a_folder_records_its_terms_and_stays_permissive(own_models, tmp_path, way):
    clip, out = write_clip(tmp_path / "gate.mp4", [Blob(RED)]), tmp_path / "out"

    def begin(permissive):
        config = crosscam.SiteConfig.model_validate({"permissive": permissive, "models": own_models})
        if way == "run":
            return crosscam.run([clip], config=config, out=out)
        with crosscam.Site(config, out=out) as site:
            site.push("gate", 0, draw([Blob(RED)], 0), colour="rgb")

    begin(permissive=True)
    summary = json.loads((out / "run.json").read_bytes())
    assert summary["settings"]["permissive"] is True
    assert [model["terms"] for model in summary["models"].values()] == ["MIT"] * 3
    with pytest.raises(InputError, match=r"other models \(permissive\)"):
        begin(permissive=False)
    with pytest.raises(InputError, match="not permissive"), crosscam.Searcher.open(out, text_model="text"):
        pass
    with (
        crosscam.Searcher.open(out, open_vocabulary=False) as searcher,
        pytest.raises(InputError, match="permissive models needs SigLIP"),
    ):
        searcher.by_text("a man in red")


def test_the_person_model_is_built_and_run_without_ultralytics(untuned, own_models, tmp_path):
    (tmp_path / "ultralytics.py").write_text("raise SystemExit('Ultralytics was imported')")
    env = os.environ | {"PYTHONPATH": os.pathsep.join([str(tmp_path), os.environ.get("PYTHONPATH", "")])}
    clip = write_clip(tmp_path / "gate.mp4", [Blob(RED)])
    own = ["--detector", own_models["detector"], "--vehicle-model", own_models["vehicle"]]
    command = [sys.executable, "-m", "crosscam", "run", clip, "--permissive", "--out", tmp_path / "out", *own]
    subprocess.run(command, env=env, check=True)
    summary = json.loads((tmp_path / "out/run.json").read_bytes())
    assert summary["identities"] == 1
    assert summary["models"]["person"]["terms"] == untuned.card.terms


def test_adapting_on_the_first_half_of_a_scene_helps_on_the_second(untuned, scene_run, tmp_path):
    """The shipped model's identities stand for the truth."""
    run = shutil.copytree(scene_run("pets-apart"), tmp_path / "run")
    model, later = tmp_path / "new.safetensors", []
    with pytest.raises(InputError, match=r"cannot be adapted\. person\.safetensors is not permissive"):
        adapt(run, model, "person", 1, permissive=True)
    with crosscam.Store.writing(run) as store, store.transaction():
        store.state.models = {"person": {"name": "person-permissive"}}
        for sample in list(store.conclusions.samples("person")):
            if sample.time_s > 57:
                (path := tmp_path / f"{sample.id}.jpg").write_bytes(store.observations.jpeg(sample.id))
                later.append(Record(path, sample.identity, int(sample.camera == "east")))
                store.db.execute("DELETE FROM crops WHERE sample_id = ?", (sample.id,))
    adapt(run, model, "person", 1, permissive=True)
    require_permissive(ModelSource.reid(model))
    labels = torch.tensor([(record.identity, record.camera) for record in later])
    for each, floor in (untuned, 51.0), (load_model(model), 68.5):
        vectors = _embed_records(each, later)
        assert rank_scores(vectors, labels, vectors, labels)["mAP"] >= floor
        # The matcher expects 0.5. At 0.8 it merges all who pass a camera one at a time.
        assert 0.4 < (vectors @ vectors.T)[labels[:, :1] != labels[:, 0]].mean() < 0.65


def test_doctor_gives_each_models_terms():
    lines = CliRunner().invoke(app, ["doctor"]).stdout.splitlines()
    terms = dict(line.split(maxsplit=1)[1].split(": ", 1) for line in lines if line.startswith("model "))
    expected = {"person": "Research", "text": "Research", "yolo11n": "AGPL"}
    expected |= dict.fromkeys(("vehicle", "person-permissive", "facebook/detr-resnet-50"), "Apache-2.0")
    assert all(terms[name].startswith(start) for name, start in expected.items())


def test_the_wheel_declares_the_terms_of_its_weights(installed_wheel):
    (info,) = installed_wheel.folder.glob("*.dist-info")
    metadata = message_from_bytes((info / "METADATA").read_bytes())
    assert "LicenseRef-Research-Only" in metadata["License-Expression"]
    texts = "".join((info / "licenses" / name).read_text() for name in metadata.get_all("License-File"))
    assert all(f"{name}.safetensors" in texts for name in SHIPPED_MODELS)
