"""A re-ID model is a network with its card. This loads and saves the pair."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from huggingface_hub import hf_hub_download

from crosscam.core.cards import UNKNOWN, ModelCard, card_path, content_hash
from crosscam.core.config import PERMISSIVE_PERSON
from crosscam.core.errors import DownloadError, InputError
from crosscam.engines.sources import ModelSource, is_onnx
from crosscam.engines.terms import model_terms
from crosscam_export.importers import import_checkpoint
from crosscam_export.networks import NETWORKS, Network, TransReID
from crosscam_export.tensor_files import Storage, read_tensors, write_tensors

_PERMISSIVE_BACKBONE = "facebook/dinov2-small"
# A run knows this model by its name, so a change to it needs a new name.
_PERMISSIVE_SETTINGS = {
    "input_hw": (196, 98),
    "patch": 14,
    "stride": 14,
    "width": 384,
    "depth": 6,
    "heads": 6,
    "mlp_width": 1536,
    "layer_scale": True,
    "stripes": {"count": 7, "blocks": (2, 4, 6), "width": 72},
}


class Model(NamedTuple):
    network: Network
    card: ModelCard


def build_network(architecture: str, settings: dict[str, Any], origin: object) -> Network:
    """An untrained network. Faults in the settings are blamed on `origin`."""
    if architecture not in NETWORKS:
        raise InputError(f"{origin}: unknown network '{architecture}'. Use one of {', '.join(NETWORKS)}.")
    network_type = NETWORKS[architecture]
    return network_type(network_type.settings_type.checked(settings, f"{origin}: settings"))


def load_backbone(network: Network, name: str) -> None:
    try:
        path = Path(name if name.endswith(".safetensors") else hf_hub_download(name, "model.safetensors"))
    except (OSError, ValueError) as error:
        raise DownloadError(
            f"The backbone {name} could not be downloaded ({type(error).__name__}). Check the network. In "
            "a recipe, check its name, or give the path of its model.safetensors."
        ) from None
    try:
        network.load_backbone(read_tensors(path))
    except (KeyError, RuntimeError, ValueError) as error:
        # torch gives a heading and then a line for each tensor, of which one is enough.
        cause = f"it has no {error}" if isinstance(error, KeyError) else str(error).splitlines()[-1].strip()
        raise InputError(
            f"The backbone {name} does not fit the recipe: {cause.rstrip('.')}. "
            "Change `settings` or `backbone`."
        ) from None


def load_model(path: Path, preset: str | None = None) -> Model:
    """One of our own models, or a checkpoint of a network's authors, ready to evaluate on the CPU."""
    if not path.is_file():
        raise InputError(f"{path}: no such model file. Check the path.")
    if path.suffix != ".safetensors":
        return Model(*import_checkpoint(path, preset))
    card = ModelCard.beside(path)
    if card is None:
        raise InputError(f"{path} has no card. Copy {card_path(path).name} into the same folder.")
    if card.content_hash != content_hash(path):
        raise InputError(f"{path} is damaged, or {card_path(path).name} is another model's. Copy both again.")
    network = build_network(card.architecture, card.settings, card_path(path))
    try:
        network.load_state_dict(read_tensors(path))
    except RuntimeError as error:
        raise InputError(f"{path} does not fit the settings in its card. Restore the card. {error}") from None
    return Model(network.eval(), card)


def load_named_model(name: str | Path) -> Model:
    """A model as `--person-model` names it, provided that it is one of our networks."""
    source = ModelSource.reid(name)
    if source.is_plugin or is_onnx(source.location):
        raise InputError(
            f"{source.name}: a plugin or an ONNX file cannot be trained or used as a teacher. "
            "Use a .safetensors model or a checkpoint of a network's authors."
        )
    return load_source(source)


def load_source(source: ModelSource) -> Model:
    if source.location == PERMISSIVE_PERSON:
        return _permissive_person(source)
    return load_model(Path(source.location), source.preset)


@torch.no_grad()
def _permissive_person(source: ModelSource) -> Model:
    network = build_network("transreid", _PERMISSIVE_SETTINGS, source.name).eval()
    assert isinstance(network, TransReID) and network.stripes
    load_backbone(network, _PERMISSIVE_BACKBONE)
    # Any two people would have a cosine of 0.8, and where none are seen together the matcher expects 0.5.
    # Much of what they share is the network's response to any picture, such as grey noise.
    noise = torch.from_numpy(np.random.RandomState(0).standard_normal((16, 1, 14, 7))).float()
    images = torch.nn.functional.interpolate(noise, network.settings.input_hw, mode="bilinear")
    unknown = torch.full((len(images),), UNKNOWN)
    network.stripes.offset.copy_(-0.7 * network(images.expand(-1, 3, -1, -1), unknown, unknown).mean(0))
    card = ModelCard(
        architecture="transreid",
        training_data=f"That of {_PERMISSIVE_BACKBONE}",
        terms=model_terms(source),
        content_hash=source.content_hash,
        **network.settings.for_card(),
    )
    return Model(network, card)


def save_model(path: Path, model: Model, storage: Storage = "float16") -> None:
    network, card = model
    write_tensors(path, network.weights_without_classifiers(), storage)
    facts = network.settings.for_card() | {"content_hash": content_hash(path)}
    card.model_copy(update=facts).write_beside(path)
