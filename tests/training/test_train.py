import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

from crosscam.cli import training as cli
from crosscam.core.cards import ModelCard
from crosscam.core.errors import CrosscamError, InputError
from crosscam_export.datasets import read_dataset
from crosscam_export.models import build_network, load_model
from crosscam_export.networks import NETWORKS
from crosscam_export.training import trainer
from crosscam_export.training.augment import augment
from crosscam_export.training.batches import identity_batches
from crosscam_export.training.optimiser import lr_factor
from crosscam_export.training.recipe import Augmentation, Optimisation, Recipe
from crosscam_export.training.retrieval import evaluate_model
from crosscam_export.training.train import train, untrained_model
from tests.small_networks import SETTINGS


def write_recipe(folder, network="transreid", **keys):
    phases = {"frozen_epochs": 1, "feature_penalty_from_epoch": 2} if network == "abdnet" else {}
    recipe = {"network": network, "settings": SETTINGS[network] | phases, "epochs": 2, "batch": 16} | keys
    (folder / "recipe.yaml").write_text(json.dumps(recipe))
    return folder / "recipe.yaml"


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
@pytest.mark.parametrize("network", NETWORKS)
def test_each_network_learns(network, device, tmp_path, pictures, captioned):
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("no NVIDIA GPU")
    data = captioned if network == "ssan" else pictures
    recipe = write_recipe(tmp_path, network, epochs=10, optimiser={"rate": 1e-3})
    dataset = read_dataset(data)
    untrained = untrained_model(Recipe.read(recipe), dataset, recipe)
    untrained.network.eval()
    train(recipe, data, tmp_path / "out", device=device)
    learned = ModelCard.beside(tmp_path / "out/model.safetensors").accuracy[f"{dataset.name} mAP"]
    assert learned > max(80, evaluate_model(untrained, dataset)["mAP"] + 20)


def test_stopped_training_carries_on_to_the_same_weights(tmp_path, pictures, monkeypatch):
    recipe = write_recipe(
        tmp_path, sie=["cameras"], augment={"erase": 0.5, "unknown_camera": 0.5}, storage="float32"
    )
    train(recipe, pictures, tmp_path / "straight", device="cpu")
    steps, real_step = [], trainer.Trainer._step

    def interrupted_step(self, batch):
        steps.append(batch)
        if len(steps) == 6:
            raise KeyboardInterrupt
        return real_step(self, batch)

    monkeypatch.setattr(trainer, "CHECKPOINT_EVERY_S", 0)
    monkeypatch.setattr(trainer.Trainer, "_step", interrupted_step)
    with pytest.raises(KeyboardInterrupt):
        train(recipe, pictures, tmp_path / "stopped", device="cpu")
    for _ in range(2):
        train(recipe, pictures, tmp_path / "stopped", device="cpu")
    assert len(steps) == 2 * 4 + 1
    straight, stopped = (
        ModelCard.beside(tmp_path / name / "model.safetensors") for name in ("straight", "stopped")
    )
    assert stopped == straight
    assert stopped.sie_cameras == (f"{pictures.name}/1", f"{pictures.name}/2")


def test_a_teacher_changes_what_is_learned_and_passes_on_its_restrictions(tmp_path, pictures):
    train(write_recipe(tmp_path, terms="Research only."), pictures, tmp_path / "alone")
    teacher = tmp_path / "alone/model.safetensors"
    train(write_recipe(tmp_path, teacher_weight=100), pictures, tmp_path / "taught", teacher=teacher)
    assert teacher.read_bytes() != (tmp_path / "taught/model.safetensors").read_bytes()
    assert ModelCard.beside(tmp_path / "taught/model.safetensors").terms.endswith("Research only.")


def test_other_work_in_the_folder_is_never_overwritten(tmp_path, pictures):
    train(write_recipe(tmp_path, epochs=1), pictures, tmp_path / "out")
    with pytest.raises(InputError, match="another recipe"):
        train(write_recipe(tmp_path), pictures, tmp_path / "out")
    (tmp_path / "out/training.json").write_text("{")
    with pytest.raises(InputError, match="another recipe"):
        train(write_recipe(tmp_path, epochs=1), pictures, tmp_path / "out")
    with pytest.raises(InputError, match="in use for something else"):
        train(write_recipe(tmp_path), pictures, tmp_path)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"epoch": 3}, "unknown key 'epoch'; the nearest valid one is 'epochs'"),
        ({"settings": {"dept": 3}}, "the nearest valid one is 'depth'"),
        ({"batch": 64}, "needs 16 identities and the data has 4"),
        ({"network": "ssan"}, "no captions"),
        ({"network": "scsn", "sie": ["cameras"]}, "sie is for transreid"),
        ({"settings": SETTINGS["transreid"] | {"cameras": 1}}, "has 1 cameras, .* list cameras under `sie`"),
        ({"mean": [124, 116, 104]}, "mean: is for pixels from 0 to 1"),
        ({"teacher_weight": 1}, "--teacher"),
        ({"backbone": "missing.safetensors"}, "missing.safetensors is not a readable"),
    ],
)
def test_a_bad_recipe_is_refused_before_anything_is_written(tmp_path, pictures, keys, message):
    with pytest.raises(InputError, match=message):
        train(write_recipe(tmp_path, **keys), pictures, tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_model_that_cannot_be_measured_is_kept_and_named(tmp_path, pictures):
    data = shutil.copytree(pictures, tmp_path / "data", ignore=shutil.ignore_patterns("gallery"))
    with pytest.raises(InputError, match=r"model\.safetensors is trained and can be used.*no gallery"):
        train(write_recipe(tmp_path, epochs=1), data, tmp_path / "out")
    assert load_model(tmp_path / "out/model.safetensors").card.accuracy == {}


def test_diverged_training_gives_no_model(tmp_path, pictures):
    with pytest.raises(CrosscamError, match="diverged"):
        train(write_recipe(tmp_path, optimiser={"method": "sgd", "rate": 1e30}), pictures, tmp_path / "out")
    assert not (tmp_path / "out/model.safetensors").exists()


@pytest.mark.parametrize(
    "path", sorted(Path(__file__).parents[2].glob("configs/training/*.yaml")), ids=lambda p: p.stem
)
def test_every_recipe_describes_a_network(path):
    recipe = Recipe.read(path)
    with torch.device("meta"):
        assert isinstance(build_network(recipe.network, recipe.settings, path), NETWORKS[recipe.network])


def test_the_commands_train_and_evaluate(tmp_path, pictures, capfd):
    cli.train(write_recipe(tmp_path), pictures, tmp_path / "out")
    model = capfd.readouterr().out.strip()
    cli.evaluate(model, pictures)
    scores = json.loads(capfd.readouterr().out)
    assert scores["mAP"] == ModelCard.beside(Path(model)).accuracy[f"{pictures.name} mAP"]


def test_a_batch_holds_groups_of_different_identities_and_no_picture_twice():
    members = np.split(np.arange(60), [2, 11, 20, 40])
    identity = np.repeat(np.arange(5), [len(own) for own in members])
    batches = identity_batches(members, 8, 4, np.random.default_rng(0))
    groups = identity[batches].reshape(-1, 2, 4)
    assert (groups == groups[:, :, :1]).all()
    assert (groups[:, 0, 0] != groups[:, 1, 0]).all()
    assert np.bincount(batches.ravel())[2:].max() == 1


def test_schedules():
    cosine, drops = Optimisation(warmup_epochs=5), Optimisation(drop_after_epochs=(20, 40))
    assert [lr_factor(cosine, epoch, 120) for epoch in (0, 60, 120)] == pytest.approx([0.01, 0.501, 0.002])
    assert [lr_factor(drops, epoch, 60) for epoch in (19.9, 20, 40)] == pytest.approx([1, 0.1, 0.01])


@pytest.mark.parametrize(
    "change", ["flip", "zoom", "light", "tint", "grey", "low_resolution", "occlusion", "erase"]
)
def test_each_augmentation_changes_pictures_and_none_leaves_them_alone(change):
    torch.manual_seed(0)
    images = torch.rand(8, 3, 32, 16)
    torch.testing.assert_close(augment(images, (32, 16), Augmentation(flip=0)), images)
    changed = augment(images, (32, 16), Augmentation(**{"flip": 0, change: 1}))
    assert changed.isfinite().all()
    assert ((changed - images).abs().amax((1, 2, 3)) > 0.01).all()
