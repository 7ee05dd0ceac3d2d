"""English descriptions generated from Market-1501's attributes, for training a text model with no captions."""

import dataclasses
import random
import re
from collections import defaultdict
from functools import cache
from pathlib import Path

from crosscam.errors import InputError
from crosscam.validation import read_yaml
from crosscam_export.datasets.appearance import Appearance, measure_appearance, read_attributes
from crosscam_export.datasets.records import Dataset, Record

CAPTIONS_PER_IMAGE = 16
SENTENCES_PER_IMAGE = 4
"""A person's images draw their captions from one pool, which grows by this many with each image."""
QUERY_SHARE = 0.25
"""The share of terse queries; the rest read like a witness's report."""


def with_generated_captions(dataset: Dataset, attributes: Path) -> Dataset:
    """`dataset` with captions on its training and query images. The same input gives the same captions."""
    labels = read_attributes(attributes)
    if unlabelled := {record.identity for record in dataset.train + dataset.query} - labels.keys():
        raise InputError(
            f"{attributes} has no attributes for identity {min(unlabelled)} of {dataset.name}. "
            "They describe Market-1501 only."
        )
    return dataclasses.replace(
        dataset,
        train=_captioned(dataset.train, labels, CAPTIONS_PER_IMAGE),
        query=_captioned(dataset.query, labels, 1),
    )


def describe(person: Appearance, count: int, rng: random.Random) -> list[str]:
    bindings = _bindings(person)
    sentences = []
    for _ in range(count):
        bindings |= _thing_bindings(person, rng)
        words = _expand("query" if rng.random() < QUERY_SHARE else "report", bindings, rng)
        sentences.append(re.sub(r"\ba (?=[aeio])", "an ", words))
    return sentences


def _captioned(records: list[Record], labels: dict[int, dict[str, int]], captions: int) -> list[Record]:
    rng = random.Random(0)
    images = defaultdict(list)
    for record in records:
        images[record.identity].append(record.path)
    pools = {
        identity: describe(
            measure_appearance(labels[identity], paths),
            captions + len(paths) * min(captions, SENTENCES_PER_IMAGE),
            rng,
        )
        for identity, paths in images.items()
    }
    return [dataclasses.replace(r, captions=tuple(rng.sample(pools[r.identity], captions))) for r in records]


def _bindings(person: Appearance) -> dict[str, str]:
    """Which rule of the grammar stands behind each name that depends on the person."""
    sex, top, lower = person.sex, person.top, person.lower
    denim = lower.shade in ("blue", "light_blue", "navy")
    dark = lower.shade in ("black", "dark_gray", "gray")
    legs = "trousers" if person.lower_length == "long" else "shorts"
    return {
        "person": f"{sex}_{person.age}",
        **{name: f"{name}_{sex}" for name in ("he", "his", "pattern")},
        **{name: f"{name}_{person.hair}" for name in ("hair", "hair_length")},
        **{name: f"{name}_{person.sleeves}" for name in ("sleeves", "sleeve_noun")},
        "outfit": "one_piece" if person.skirt and (top == lower or lower.pattern) else "separates",
        "top_word": "top_long" if person.sleeves == "long" else f"top_{sex}",
        "top_colour": top.pattern or top.shade,
        "lower_colour": lower.shade,
        "pattern_colour": top.shade if top.shade != "white" else "black",
        "lower": "lower_skirt" if person.skirt else f"lower_{legs}",
        "dress_length": f"dress_{person.lower_length}",
        "plain_trousers": f"trousers_{sex}",
        "trousers": "trousers_blue" if denim else "trousers_dark" if dark else f"trousers_{sex}",
        "plain_shorts": f"shorts_{sex}",
        "shorts": "shorts_blue" if denim else f"shorts_{sex}",
        "shoe_word": f"shoes_{sex}",
        "bag_word": f"bag_{sex}",
        "shoe_colour": "any_shoe_colour",
        "bag_colour": "any_bag_colour",
    }


def _thing_bindings(person: Appearance, rng: random.Random) -> dict[str, str]:
    thing = rng.choice(person.things or ("nothing",))
    manner = "worn" if thing in ("hat", "nothing") else "carried"
    return {"extra": thing, "has_extra": f"has_{manner}", "carrying_extra": f"carrying_{manner}"}


def _expand(name: str, bindings: dict[str, str], rng: random.Random) -> str:
    alternatives = _grammar()[bindings.get(name, name)]
    text, *rest = alternatives[int(rng.random() * len(alternatives))]
    for position in range(0, len(rest), 2):
        text += _expand(rest[position], bindings, rng) + rest[position + 1]
    return text


@cache
def _grammar() -> dict[str, list[list[str]]]:
    """Each rule's alternatives, repeated by weight, as text and rule names in turn."""
    grammar = defaultdict(list)
    for name, rule in read_yaml(Path(__file__).with_name("phrasings.yaml")).items():
        for alternative in rule.split("|"):
            weight, _, text = alternative.strip().rpartition("*")
            grammar[name] += [re.split(r"\{(\w+)\}", re.sub("^_", " ", text))] * int(weight or 1)
    return dict(grammar)
