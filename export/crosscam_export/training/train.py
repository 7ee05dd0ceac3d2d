"""From a recipe and a dataset to a finished model with its card."""

import json
import logging
from contextlib import suppress
from pathlib import Path

import torch

from crosscam.core.cards import ModelCard, card_path
from crosscam.core.errors import InputError
from crosscam.embedding.words import Vocabulary
from crosscam.engines.terms import is_restricted
from crosscam_export.datasets import Dataset, read_dataset, sie_camera_names
from crosscam_export.datasets.layouts import VERI_VIEW_OF_HEADING
from crosscam_export.models import (
    Model,
    build_network,
    load_backbone,
    load_model,
    load_named_model,
    save_model,
)
from crosscam_export.training.batches import TrainingSet
from crosscam_export.training.devices import choose_device
from crosscam_export.training.recipe import Recipe
from crosscam_export.training.retrieval import evaluate_model
from crosscam_export.training.trainer import Trainer

log = logging.getLogger(__name__)
FORMAT_VERSION = 1


def train(
    recipe: Path,
    data: Path,
    out: Path,
    attributes: Path | None = None,
    teacher: str | Path | None = None,
    device: str = "auto",
) -> None:
    """Write `out/model.safetensors` and its card. Called again on the same folder, it carries on."""
    plan, target = Recipe.read(recipe), choose_device(device)
    if bool(plan.teacher_weight) != bool(teacher):
        raise InputError(f"{recipe}: teacher_weight and --teacher go together. Give both or neither.")
    dataset = read_dataset(data, attributes)
    model = untrained_model(plan, dataset, recipe)
    teacher_model = load_named_model(teacher) if teacher else None
    if teacher_model and is_restricted(teacher_model.card.terms) and not is_restricted(plan.terms):
        terms = f"{plan.terms} Its teacher's terms: {teacher_model.card.terms}".strip()
        model = Model(model.network, model.card.model_copy(update={"terms": terms}))
    result, checkpoint = out / "model.safetensors", out / "checkpoint.safetensors"
    job = {
        "format_version": FORMAT_VERSION,
        "recipe": plan.model_dump(mode="json", exclude_defaults=True),
        "data": model.card.training_data,
        "teacher": teacher_model and teacher_model.card.content_hash,
    }
    was_begun = _check_folder(out, job)
    if not card_path(result).exists():
        if plan.backbone and not checkpoint.exists():
            load_backbone(model.network, plan.backbone)
        vocabulary = Vocabulary(model.card.vocabulary)
        training_set = TrainingSet(dataset.train, plan, model.network.settings.input_hw, vocabulary)
        if not was_begun:
            out.mkdir(parents=True, exist_ok=True)
            (out / "training.json").write_text(json.dumps(job, indent=2), encoding="utf-8")
        Trainer(model, training_set, target, teacher_model, checkpoint).run()
        save_model(result, model, plan.storage)
        checkpoint.unlink(missing_ok=True)
    _record_accuracy(result, dataset, target)
    print(result)


def _record_accuracy(path: Path, dataset: Dataset, device: torch.device) -> None:
    """Measured on the stored weights, since rounding them to 8 or 16 bits is part of the model."""
    model = load_model(path)
    if model.card.accuracy or not dataset.query:
        return
    log.info("Measuring it on %s.", dataset.name)
    model.network.to(device)
    try:
        scores = evaluate_model(model, dataset)
    except InputError as error:
        raise InputError(f"{path} is trained and can be used, but was not measured. {error}") from None
    accuracy = {f"{dataset.name} {name}": value for name, value in scores.items()}
    model.card.model_copy(update={"accuracy": accuracy}).write_beside(path)
    log.info(", ".join(f"{name} {value}" for name, value in accuracy.items()))


def untrained_model(recipe: Recipe, dataset: Dataset, origin: object) -> Model:
    """The recipe's network, sized for the dataset's identities, cameras, views and words."""
    if not dataset.train:
        raise InputError(f"{dataset.name} has no training pictures. Check the folder.")
    identities = len({record.identity for record in dataset.train})
    settings: dict[str, object] = {
        **recipe.settings,
        "classes": identities,
        **{str(axis): getattr(dataset, axis) for axis in recipe.sie},
    }
    words: tuple[str, ...] = ()
    if recipe.network == "ssan":
        words = Vocabulary.from_sentences(text for record in dataset.train for text in record.captions).words
        if not words:
            raise InputError(f"{dataset.name} has no captions for SSAN. With Market-1501, add --attributes.")
        settings["word_rows"] = len(words) + 1
    torch.manual_seed(recipe.seed)
    network = build_network(recipe.network, settings, origin)
    for axis in ("cameras", "views"):
        rows, needed = getattr(network.settings, axis, 0), getattr(dataset, axis)
        if 0 < rows < needed:
            raise InputError(
                f"{origin}: settings has {rows} {axis}, and {dataset.name} has {needed}. "
                f"Remove that key, and list {axis} under `sie`."
            )
        if axis in recipe.sie and not needed:
            log.warning("%s does not label its %s, so the model gets no SIE for them.", dataset.name, axis)
    card = ModelCard(
        architecture=recipe.network,
        mean=recipe.mean,
        std=recipe.std,
        sie_cameras=sie_camera_names(dataset.name, dataset.cameras) if "cameras" in recipe.sie else (),
        sie_views=dataset.views if "views" in recipe.sie else 0,
        view_of_heading=VERI_VIEW_OF_HEADING if dataset.views and "views" in recipe.sie else (),
        vocabulary=words,
        training_data=f"{dataset.name}: {len(dataset.train)} pictures of {identities} identities",
        terms=recipe.terms,
    )
    return Model(network, card)


def _check_folder(out: Path, job: object) -> bool:
    """Whether `out` already holds this same job. Anything else in it is never overwritten."""
    record = out / "training.json"
    if record.exists():
        with suppress(ValueError):
            if json.loads(record.read_bytes()) == job:
                return True
        raise InputError(f"{out} holds training with another recipe, dataset or teacher. Use a new --out.")
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise InputError(f"{out} is in use for something else. Use a new or empty folder for --out.")
    return False
