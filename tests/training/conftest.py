import json

import numpy as np
import pytest
from PIL import Image

COLOURS = {"red": (200, 40, 40), "green": (40, 200, 40), "blue": (40, 40, 200), "white": (200, 200, 200)}


def picture(path, top, random):
    """A small patch of the person's colour in clutter, so that an untrained network does badly."""
    pixels = random.integers(0, 256, (4, 2, 3)).repeat(8, 0).repeat(8, 1).astype(np.uint8)
    pixels[10:22, 4:12] = COLOURS[top]
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path)


@pytest.fixture(scope="session")
def pictures(tmp_path_factory):
    folder, random = tmp_path_factory.mktemp("pictures"), np.random.default_rng(0)
    for split, count in (("train", 16), ("query", 4), ("gallery", 8)):
        for colour in COLOURS:
            for index in range(count):
                picture(folder / split / colour / f"{index}_c{1 + index % 2}.png", colour, random)
    return folder


@pytest.fixture(scope="session")
def captioned(tmp_path_factory):
    folder, random, rows = tmp_path_factory.mktemp("captioned"), np.random.default_rng(0), []
    for identity, colour in enumerate(COLOURS):
        for index in range(24):
            picture(folder / "imgs" / f"{colour}{index}.png", colour, random)
            split = "train" if index < 16 else "test"
            rows.append(
                {
                    "id": identity,
                    "split": split,
                    "file_path": f"{colour}{index}.png",
                    "captions": [f"a {colour} top"],
                }
            )
    (folder / "reid_raw.json").write_text(json.dumps(rows))
    return folder
