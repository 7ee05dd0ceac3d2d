"""From a sentence to the kind that it is about, and its vector in each text model that can read it."""

import difflib
import logging
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np

from crosscam.core.errors import CrosscamError, InputError
from crosscam.embedding import TextEncoder
from crosscam.search.models import KINDS, SearchModels
from crosscam.search.photo import Kind
from crosscam.search.sentence import check_sentence, describes, kind_named
from crosscam.search.text import TextQuery
from crosscam.search.vectors import CropVectors, Vectors
from crosscam.store import Store, vector_cache
from crosscam.store.search_queries import sightings_of_kind

log = logging.getLogger(__name__)

_CACHE_FORMAT = 1
_FEW_SIGHTINGS = 100
_CROPS_PER_SIGHTING = {"SSAN": 6, "SigLIP": 1}
"""A crop costs SigLIP about 30 times as much."""
_WEIGHTS = {"SSAN": 0.5 / 0.2, "SigLIP": 1 / 0.033}
"""Each is divided by the usual deviation of that model's cosines, which standardises them. The deviation
among the sightings in hand would make a tie of any two, and change with each filter."""


class Descriptions:
    """SSAN reads only those of persons. Either model can be left out."""

    def __init__(self, store: Store, folder: Path, models: SearchModels, ssan: bool, siglip: bool) -> None:
        self._store, self._folder, self._models = store, folder, models
        self._uses_ssan, self._uses_siglip = ssan, siglip
        self._crops: dict[str, CropVectors] = {}

    def close(self) -> None:
        for crops in self._crops.values():
            crops.close()

    def unknown_words(self, sentence: str) -> list[str]:
        return (self._siglip or self._models.ssan).vocabulary.encode(sentence)[1]

    def read(self, sentence: str, kind: Kind | None) -> tuple[Kind, list[TextQuery]]:
        check_sentence(sentence)
        kind = kind or kind_named(sentence)
        if not self._siglip:
            self._do_without_siglip(kind)
        broadest = self._siglip or self._models.ssan
        ids, unknown = broadest.vocabulary.encode(sentence)
        if unknown:
            nearest = {
                word: difflib.get_close_matches(word, broadest.vocabulary.words, 1, 0.8) for word in unknown
            }
            named = (f"{word} (did you mean {near[0]}?)" if near else word for word, near in nearest.items())
            log.warning("Words that the model does not know, and ignores: %s", ", ".join(named))
        if not describes(sentence, unknown):
            raise InputError(
                f"The model knows no describing word in '{sentence}'. Say in English what can be seen, "
                "as in 'a woman in a red top and black shorts'."
            )
        if len(ids) >= broadest.max_tokens:
            log.warning("Only the first %d words, or parts of words, are read.", broadest.max_tokens)
        vectors = {"SigLIP": _encode(self._siglip, sentence)} if self._siglip else {}
        kind = kind or (_nearest_kind(self._siglip, vectors["SigLIP"]) if self._siglip else "person")
        if kind == "person" and self._uses_ssan:
            ssan = self._models.ssan
            if describes(sentence, ssan.vocabulary.encode(sentence)[1]):
                vectors = {"SSAN": _encode(ssan, sentence)} | vectors
        return kind, [
            TextQuery(name, vector, _WEIGHTS[name], self._crop_vectors(name))
            for name, vector in vectors.items()
        ]

    def _crop_vectors(self, model: str) -> CropVectors:
        if model not in self._crops:
            encoder = self._siglip if model == "SigLIP" else self._models.ssan
            assert encoder
            name = f"text-{_CACHE_FORMAT}-{encoder.card.content_hash[:16]}{vector_cache.SUFFIX}"
            embed = partial(self._models.embed, model)
            self._crops[model] = CropVectors(
                self._store, self._folder / name, embed, _CROPS_PER_SIGHTING[model]
            )
        return self._crops[model]

    @property
    def embedded(self) -> int:
        """How many crops, so far."""
        return sum(crops.embedded for crops in self._crops.values())

    def embed_small_kinds(self) -> None:
        """While the models are loaded, so that a sentence about the other kind need not load them again."""
        for kind in KINDS:
            sightings = [row[0] for row in islice(sightings_of_kind(self._store, kind), _FEW_SIGHTINGS)]
            used = {"SSAN": self._uses_ssan and kind == "person", "SigLIP": self._siglip}
            for model in filter(used.get, used) if len(sightings) < _FEW_SIGHTINGS else ():
                self._crop_vectors(model).embed(np.array(sightings))

    @property
    def _siglip(self) -> TextEncoder | None:
        siglip = self._models.siglip if self._uses_siglip else None
        return siglip if isinstance(siglip, TextEncoder) else None

    def _do_without_siglip(self, kind: Kind | None) -> None:
        failure = self._uses_siglip and self._models.siglip
        cause = failure or "It is switched off by --no-open-vocabulary."
        if kind == "vehicle" or not self._uses_ssan:
            about = "about a vehicle" if self._uses_ssan else "with permissive models"
            raise (CrosscamError if failure else InputError)(f"A sentence {about} needs SigLIP. {cause}")
        if failure:
            log.warning("Searched with SSAN alone, which knows only persons' clothes. %s", cause)


def _nearest_kind(siglip: TextEncoder, vector: Vectors) -> Kind:
    """Zero-shot, for a sentence with no known noun, such as "a silver Prius"."""
    prompts = {"person": "a person wearing clothes", "vehicle": "a motor vehicle"}
    return max(KINDS, key=lambda kind: _encode(siglip, prompts[kind]) @ vector)


def _encode(encoder: TextEncoder, sentence: str) -> Vectors:
    return encoder.encode([encoder.vocabulary.encode(sentence)[0]])[0]
