import csv
import itertools
import random
from importlib.resources import files

import numpy as np
import pytest
from PIL import Image
from scipy.io import savemat

from crosscam import InputError
from crosscam.embedding.words import MAX_WORDS, split_words
from crosscam_export.datasets import read_dataset
from crosscam_export.datasets.appearance import Appearance, measure_appearance
from crosscam_export.datasets.sentences import describe

PLAIN = dict.fromkeys(["gender", "hair", "down", "hat", "backpack", "bag", "handbag", "upred", "upgreen"], 1)
PLAIN |= {"age": 2, "up": 2, "clothes": 2, "downblue": 2}
PEOPLE = {9001: PLAIN | {"gender": 2, "upred": 2, "backpack": 2}, 9002: PLAIN | {"upgreen": 2, "down": 2}}


def write_person(path, top_rgb):
    path.parent.mkdir(exist_ok=True)
    image = Image.new("RGB", (64, 128), (40, 55, 95))
    image.paste(top_rgb, (0, 0, 64, 64))
    image.save(path)
    return path


@pytest.fixture
def market(tmp_path):
    for identity, rgb in ((9001, (140, 30, 40)), (9002, (40, 140, 50))):
        for folder, frame in itertools.product(["bounding_box_train", "query"], range(5)):
            write_person(tmp_path / folder / f"{identity}_c1s1_{frame}_00.jpg", rgb)
    columns = {name: [person[name] for person in PEOPLE.values()] for name in PLAIN}
    columns["image_index"] = np.array(list(map(str, PEOPLE)), object)
    savemat(tmp_path / "attributes.mat", {"market_attribute": {"train": columns}})
    return tmp_path, tmp_path / "attributes.mat"


def test_captions_are_varied_repeatable_and_true_to_the_attributes(market):
    dataset = read_dataset(*market)
    assert dataset == read_dataset(*market)
    assert {len(record.captions) for record in dataset.train} == {16}
    assert {len(record.captions) for record in dataset.query} == {1}
    hers, his = ({c for r in dataset.train if r.identity == who for c in r.captions} for who in PEOPLE)
    assert min(len(hers), len(his)) > 25
    her_words, his_words = (set(split_words(" ".join(captions))) for captions in (hers, his))
    assert {"woman", "she", "jeans", "backpack"} <= her_words - his_words
    assert {"man", "he", "shorts"} <= his_words - her_words
    assert sum("red" in split_words(caption) for caption in hers) > len(hers) / 2


def test_attributes_that_do_not_fit_are_refused(market):
    folder, attributes = market
    write_person(folder / "query/9003_c1s1_0_00.jpg", "red")
    with pytest.raises(InputError, match="no attributes for identity 9003"):
        read_dataset(folder, attributes)
    attributes.write_text("attributes")
    with pytest.raises(InputError, match="is not Market-1501's"):
        read_dataset(folder, attributes)


@pytest.mark.parametrize(
    ("rgb", "shade"),
    [((140, 30, 40), "red"), ((190, 140, 150), "pink"), ((75, 25, 35), "maroon"), ((190, 75, 40), "orange")],
)
def test_pixels_tell_apart_the_shades_that_are_all_labelled_red(tmp_path, rgb, shade):
    labels = PEOPLE[9001] | {"image_index": 9001}
    assert measure_appearance(labels, [write_person(tmp_path / "person.png", rgb)]).top == shade


def test_every_row_of_details_gives_sentences_that_a_model_can_read():
    rng = random.Random(0)
    with files("crosscam_export.datasets").joinpath("market_details.csv").open(encoding="utf-8") as file:
        rows = [{name: cell for name, cell in row.items() if cell} for row in csv.DictReader(file)]
    for details in rows:
        choices = [
            ("man", "woman"),
            ("child", "young", "adult", "old"),
            *[("short", "long")] * 3,
            (False, True),
        ]
        colours = details.get("top", "white"), details.get("lower", "navy")
        things = tuple(rng.sample(["backpack", "bag", "handbag", "hat"], rng.randrange(3)))
        for sentence in describe(Appearance(*map(rng.choice, choices), *colours, things, details), 8, rng):
            assert not set(sentence) & set("{}|*_") and "  " not in sentence
            assert 2 <= len(split_words(sentence)) <= MAX_WORDS
