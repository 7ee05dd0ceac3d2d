"""The text-search test, put to `Searcher.by_text`: each image is a sighting and an identity of its own.

    python -m benchmarks.search_captions TEST [--permissive | --no-open-vocabulary]

TEST is the folder that `benchmarks.text_search` wrote; the site goes in TEST/run. A caption that is refused,
as for a negation, counts as a miss.
"""

import argparse
import json
import logging
import math
from pathlib import Path

import numpy as np

import crosscam
from crosscam.core.updates import PATH_DTYPE, Sample, TrackUpdate
from crosscam.matching.records import Matching, Piece


def write_site(folder: Path, images: list[Path]) -> None:
    """Identities count from 1. Re-ID vectors only order the work, and all of it is done, so one serves."""
    path = np.array([(0, 0, (0, 0, 64, 128), 1, True)], PATH_DTYPE)
    with crosscam.Store.writing(folder) as store, store.transaction():
        for track, image in enumerate(images, 1):
            samples = (Sample(0, 0, 1, False, image.read_bytes(), np.ones(1, np.float32)),)
            store.observations.add(
                TrackUpdate("all", track, 0, "person", "person", "", (64, 128), path, samples, "", True)
            )
        pieces = [Piece("all", track, 0, 0, track) for track in range(1, len(images) + 1)]
        store.conclusions.replace(Matching(pieces), {})


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("test", type=Path)
    parser.add_argument("--permissive", action="store_true")
    parser.add_argument("--no-open-vocabulary", dest="open_vocabulary", action="store_false")
    options = vars(parser.parse_args())
    test = options.pop("test")
    rows = json.loads((test / "reid_raw.json").read_bytes())
    if not (test / "run").exists():
        write_site(test / "run", [test / "imgs" / row["file_path"] for row in rows])
    logging.disable(logging.WARNING)
    right, refused = [], 0
    with crosscam.Searcher.open(test / "run", **options) as searcher:
        for person, caption in ((row["id"], caption) for row in rows for caption in row["captions"]):
            try:
                hits = searcher.by_text(caption, time_limit_s=math.inf)
            except crosscam.InputError:
                hits, refused = [], refused + 1
            right.append([rows[hit.identity.id - 1]["id"] == person for hit in hits])
    ranks = (f"Rank-{k} {100 * np.mean([any(each[:k]) for each in right]):.1f}" for k in (1, 5, 10))
    print(f"{', '.join(ranks)}; {refused} of {len(right)} captions refused")


if __name__ == "__main__":
    main()
