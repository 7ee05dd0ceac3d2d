"""The terms of each model, known before it is loaded, and whether the permissive set admits it."""

import re
from pathlib import Path

from crosscam.core.cards import ModelCard, card_path
from crosscam.core.config import PERMISSIVE_DETECTOR, PERMISSIVE_PERSON
from crosscam.core.errors import InputError
from crosscam.engines.sources import ModelSource, is_onnx

HUB_TERMS = {
    PERMISSIVE_PERSON: "Apache-2.0, as is its backbone, DINOv2.",
    PERMISSIVE_DETECTOR: "Apache-2.0.",
    "google/siglip-base-patch16-224": "Apache-2.0.",
}
UNKNOWN_TERMS = "Unknown."
_ULTRALYTICS_TERMS = "AGPL-3.0, as is Ultralytics, which loads it."
_PERMISSIVE = re.compile(r"(Apache|MIT|BSD|CC0|CC[- ]BY[- ]\d|Proprietary)\b", re.IGNORECASE)
_RESTRICTED = re.compile(r"research|academic|non-?\s?commercial|\bNC\b|GPL", re.IGNORECASE)


def model_terms(source: ModelSource, otherwise: str = UNKNOWN_TERMS) -> str:
    if source.is_plugin:
        return otherwise
    if source.role == "detector" and not (is_onnx(source.location) or source.is_hugging_face):
        return _ULTRALYTICS_TERMS
    if not source.is_local:
        return HUB_TERMS.get(source.location, otherwise)
    card = ModelCard.beside(Path(source.location))
    return (card and card.terms.strip()) or otherwise


def is_restricted(terms: str) -> bool:
    return bool(_RESTRICTED.search(terms))


def require_permissive(source: ModelSource) -> None:
    """Refuse a model unless its terms begin with a permissive licence, and restrict nothing further on."""
    terms = model_terms(source)
    if is_restricted(terms):
        raise InputError(
            f"{source.name} is not permissive. Its terms: {terms} Use another model, or drop `permissive`."
        )
    if not _PERMISSIVE.match(terms):
        card = card_path(Path(source.location)) if source.is_local else "a card beside its file or folder"
        raise InputError(
            f"{source.name} is not known to be permissive. Its terms: {terms} If it is, begin `terms` in "
            f"{card} with Apache-2.0, MIT, BSD, CC0, CC-BY-4.0 or Proprietary. Else drop `permissive`."
        )
