"""Adapting a run's re-ID model to the run's own crops, with the matcher's identities as pseudo-labels."""

import logging
import math
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np
import torch

from crosscam.core.cards import UNKNOWN, card_path
from crosscam.core.errors import InputError
from crosscam.embedding.words import Vocabulary
from crosscam.engines import ModelSource
from crosscam.engines.terms import require_permissive
from crosscam.store import Store
from crosscam_export.datasets import Record
from crosscam_export.models import Model, build_network, load_named_model, save_model
from crosscam_export.networks import SSAN, TransReID
from crosscam_export.training.batches import TrainingSet
from crosscam_export.training.devices import choose_device
from crosscam_export.training.lda import fit_stripes
from crosscam_export.training.recipe import Augmentation, Optimisation, Recipe
from crosscam_export.training.trainer import Trainer

log = logging.getLogger(__name__)
CROPS_IN_A_GROUP = 4
MOST_CROPS_OF_AN_IDENTITY = 64
MOST_IDENTITIES = 2000
FEWEST_IDENTITIES = 4
IDENTITIES_IN_A_BATCH = 8

# Small steps, and the original model as a teacher, because some of the matcher's labels are wrong.
OPTIMISER = Optimisation(rate=1e-3, backbone_factor=0.03, layer_decay=0.9, warmup_epochs=1)
TEACHER_WEIGHT = 10.0
AUGMENT = Augmentation(
    pad=5, padding="reflection", zoom=0.5, light=0.2, low_resolution=0.2, occlusion=0.25, unknown_camera=0.25
)


def adapt(
    run: Path, out: Path, kind: str, steps: int, device: str = "auto", permissive: bool = False
) -> None:
    if out.suffix != ".safetensors" or out.exists() or card_path(out).exists() or not out.parent.is_dir():
        raise InputError(f"Cannot write {out}. Give --out a new .safetensors name in a folder that exists.")
    target = choose_device(device)
    with Store.reading(run) as store, tempfile.TemporaryDirectory() as folder:
        permissive |= store.state.permissive
        original = _model_of_run(store, run, kind, permissive)
        records, cameras = _write_crops(store, kind, original.card.view_of_heading, Path(folder))
        identities = len({record.identity for record in records})
        if identities < FEWEST_IDENTITIES:
            raise InputError(
                f"{run} has {identities} {kind} identities with {CROPS_IN_A_GROUP} crops or more, and "
                f"adapting needs {FEWEST_IDENTITIES}. Run it on more footage."
            )
        seen = f"{len(records)} model-labelled crops of {identities} identities"
        log.info("Adapting the %s model to %s.", kind, seen)
        if isinstance(original.network, TransReID) and original.network.stripes:
            fit_stripes(model := original, records, target)
        else:
            model = _for_site(original, identities, cameras)
            _fine_tune(model, original, records, steps, target)
    facts = {"training_data": f"{original.card.training_data}; then a site's {seen}", "accuracy": {}}
    save_model(out, Model(model.network, model.card.model_copy(update=facts)))
    print(f"Use it with: crosscam run ...{' --permissive' * permissive} --{kind}-model {out}")


def _fine_tune(model: Model, teacher: Model, records: list[Record], steps: int, device: torch.device) -> None:
    settings = model.network.settings
    recipe = Recipe(
        network=model.card.architecture,
        epochs=1,
        batch=CROPS_IN_A_GROUP * min(settings.classes, IDENTITIES_IN_A_BATCH),
        images_per_identity=CROPS_IN_A_GROUP,
        optimiser=OPTIMISER,
        augment=AUGMENT,
        teacher_weight=TEACHER_WEIGHT,
    )
    data = TrainingSet(records, recipe, settings.input_hw, Vocabulary(()))
    steps_an_epoch = len(data.epoch(0))
    epochs = math.ceil(steps / steps_an_epoch)
    data.recipe = recipe.model_copy(update={"epochs": epochs})
    log.info("That takes about %d steps.", epochs * steps_an_epoch)
    Trainer(model, data, device, teacher).run()


def _model_of_run(store: Store, run: Path, kind: str, permissive: bool) -> Model:
    used = store.state.models.get(kind)
    if not used:
        raise InputError(f"{run} holds no {kind} crops. Give the folder of a `crosscam run` that saw some.")
    try:
        if permissive:
            require_permissive(ModelSource.reid(used["name"]))
        model = load_named_model(used["name"])
    except InputError as error:
        raise InputError(f"The {kind} model of {run} cannot be adapted. {error}") from None
    if isinstance(model.network, SSAN):
        raise InputError(f"{used['name']} is a text model, and a run has no captions. Use another model.")
    return model


def _write_crops(
    store: Store, kind: str, view_of_heading: tuple[int, ...], folder: Path
) -> tuple[list[Record], list[str]]:
    """Crops spread over each identity's stay, and the names of the cameras that their records number."""
    samples = defaultdict(list)
    for sample in store.conclusions.samples(kind):
        samples[sample.identity].append((sample.id, sample.camera, sample.heading))
    cameras = sorted({camera for own in samples.values() for _, camera, _ in own})
    views = dict(enumerate(view_of_heading))
    records = []
    for identity, own in sorted(samples.items(), key=lambda entry: -len(entry[1]))[:MOST_IDENTITIES]:
        if len(own) < CROPS_IN_A_GROUP:
            break
        for index in np.linspace(0, len(own) - 1, min(len(own), MOST_CROPS_OF_AN_IDENTITY), dtype=int):
            number, camera, heading = own[index]
            if jpeg := store.observations.jpeg(number):
                (path := folder / f"{number}.jpg").write_bytes(jpeg)
                records.append(Record(path, identity, cameras.index(camera), views.get(heading, UNKNOWN)))
    return records, cameras


def _for_site(original: Model, identities: int, cameras: list[str]) -> Model:
    """A copy with new classifiers and, for TransReID, an SIE row for each of the site's cameras."""
    network, card = original
    settings = network.settings.model_dump() | {"classes": identities}
    weights = network.weights_without_classifiers()
    facts: dict[str, object] = {}
    if isinstance(network, TransReID):
        table = weights.get("sie.table", torch.zeros(1, 1, network.settings.width))
        rows = dict(zip(card.sie_cameras, table, strict=False))
        weights["sie.table"] = torch.stack([rows.get(camera, table.mean(0)) for camera in cameras])
        settings["cameras"], facts["sie_cameras"] = len(cameras), tuple(cameras)
    if "frozen_epochs" in settings:
        settings["frozen_epochs"] = 0
    torch.manual_seed(0)
    copy = build_network(card.architecture, settings, "adapt")
    copy.load_state_dict(copy.state_dict() | weights)
    return Model(copy, card.model_copy(update=facts))
