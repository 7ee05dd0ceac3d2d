"""A re-ID model is a network with its card. This loads and saves the pair."""

from pathlib import Path
from typing import Any, NamedTuple

from crosscam.cards import ModelCard, card_path, content_hash
from crosscam.errors import InputError
from crosscam_export.networks import NETWORKS, Network
from crosscam_export.tensor_files import Storage, read_tensors, write_tensors


class Model(NamedTuple):
    network: Network
    card: ModelCard


def build_network(architecture: str, settings: dict[str, Any], origin: object) -> Network:
    """An untrained network. Faults in the settings are blamed on `origin`."""
    if architecture not in NETWORKS:
        raise InputError(f"{origin}: unknown network '{architecture}'. Use one of {', '.join(NETWORKS)}.")
    network_type = NETWORKS[architecture]
    return network_type(network_type.settings_type.checked(settings, f"{origin}: settings"))


def load_model(path: Path, preset: str | None = None) -> Model:
    """One of our own models, or a checkpoint of a network's authors, ready to evaluate on the CPU."""
    if not path.is_file():
        raise InputError(f"{path}: no such model file. Check the path.")
    if path.suffix != ".safetensors":
        from crosscam_export.importers import import_checkpoint

        network, imported_card = import_checkpoint(path, preset)
        return Model(network.eval(), imported_card)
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


def save_model(path: Path, model: Model, storage: Storage = "float16") -> None:
    """Write the weights and the card. The classifiers serve only training, and are left out."""
    network, card = model
    weights = {name: w for name, w in network.state_dict().items() if not name.startswith("classifiers.")}
    write_tensors(path, weights, storage)
    facts = {
        "settings": network.settings.model_dump(mode="json", exclude={"classes"}),
        "input_hw": network.settings.input_hw,
        "content_hash": content_hash(path),
    }
    card.model_copy(update=facts).write_beside(path)
