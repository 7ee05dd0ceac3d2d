"""Search for what is there and what is not, on real scenes.

    python -m benchmarks.search_queries sentences RUNS [--highway cctv.avi] [--permissive]
    python -m benchmarks.search_queries absent RUNS

RUNS is a folder for a run of each scene; one that is already there is used. The sentences are those of
`benchmarks.search_labels`, and `benchmarks.traffic` says where `cctv.avi` is from.
"""

import argparse
import csv
import gzip
import json
import math
from collections import Counter
from pathlib import Path

import crosscam
from benchmarks.reference import DATA, DETECTOR, scene
from benchmarks.search_labels import SENTENCES
from benchmarks.search_scenes import PERSON_IOU, clear_crops, overlaps, read_boxes
from crosscam.search.hits import Hits

CROPS_EACH = 10


def true_people(name: str, run: Path) -> dict[int, int]:
    """For each identity of a run, the person whom most of its boxes show."""
    frames = Counter()
    found = overlaps(read_boxes(run / "tracks.csv"), read_boxes(scene(name) / "truth.csv"), PERSON_IOU)
    for (_, identity, person), count in found.items():
        frames[identity, person] += count
    return dict(pair for pair, _ in reversed(frames.most_common()))


def missed_sentences(name: str, run: Path, **options: bool) -> list[str]:
    """Those that do not put a right identity first."""
    boxes, people = read_boxes(run / "tracks.csv"), {} if name == "highway" else true_people(name, run)

    def is_right(identity: int, label: int | tuple[str, int, int, int]) -> bool:
        if isinstance(label, int):
            return people.get(identity) == label
        camera, frame, x, y = label
        own = (xyxy for number, xyxy in boxes[camera, frame] if number == identity)
        return any(x1 <= x <= x2 and y1 <= y <= y2 for x1, y1, x2, y2 in own)

    with crosscam.Searcher.open(run, **options) as searcher:
        first = {each: searcher.by_text(each, time_limit_s=math.inf)[0] for each in SENTENCES[name]}
    return [
        sentence
        for sentence, hit in first.items()
        if not any(is_right(hit.identity.id, label) for label in SENTENCES[name][sentence])
    ]


def likely(hits: Hits) -> int | None:
    return None if hits.no_likely_match else hits[0].identity.id


def photo_queries(name: str, pets_two: Path) -> list[tuple[int, int | None]]:
    """For unoccluded crops of a scene: who each shows, and whom it finds in pets-two (-1 if not in truth)."""
    people = true_people("pets-two", pets_two)
    crops = clear_crops(scene(name), read_boxes(scene(name) / "truth.csv"), CROPS_EACH)
    with crosscam.Searcher.open(pets_two) as searcher:
        found = [(person, likely(searcher.by_photo(crop, "person"))) for _, person, crop in crops]
    return [(person, identity and people.get(identity, -1)) for person, identity in found]


def absent_vectors(out: Path) -> list[bool]:
    """Links campus-links without its even-numbered people. Whether each of their vectors finds anyone."""
    with (scene("campus-links") / "truth.csv").open(encoding="utf-8") as file:
        absent = {
            (row["camera"], int(row["track"])) for row in csv.DictReader(file) if not int(row["identity"]) % 2
        }
    with gzip.open(scene("campus-links") / "tracklets.jsonl.gz") as file:
        rows = list(map(json.loads, file))
    kept = (json.dumps(row) for row in rows if (row["camera"], row["track"]) not in absent)
    out.with_suffix(".jsonl").write_text("\n".join(kept), encoding="utf-8")
    crosscam.link(out.with_suffix(".jsonl"), out=out)
    with crosscam.Searcher.open(out) as searcher:
        queries = (row["embedding"] for row in rows if (row["camera"], row["track"]) in absent)
        return [likely(searcher.by_vector(query)) is not None for query in queries]


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("what", choices=("sentences", "absent"))
    parser.add_argument("runs", type=Path)
    parser.add_argument("--highway", type=Path, default=DATA / "traffic/cctv.avi")
    parser.add_argument("--permissive", action="store_true", help="search with SigLIP alone")
    arguments = parser.parse_args()

    def run(name: str) -> Path:
        if not (out := arguments.runs / name).exists():
            crosscam.run(arguments.highway if name == "highway" else scene(name), out=out, detector=DETECTOR)
        return out

    if arguments.what == "sentences":
        for name, sentences in SENTENCES.items():
            missed = missed_sentences(name, run(name), permissive=arguments.permissive)
            print(f"{name}: {len(sentences) - len(missed)} of {len(sentences)} right; missed {missed}")
        return
    found = photo_queries("pets-apart", run("pets-two"))
    right, wrong = sum(a == b for a, b in found), sum(b not in (a, None) for a, b in found)
    print(f"Of {len(found)} crops of pets-apart, {right} find their person and {wrong} another")
    found = photo_queries("terrace", run("pets-two"))
    print(f"Of {len(found)} crops of terrace, {sum(b is not None for _, b in found)} find anyone")
    finds = absent_vectors(arguments.runs / "campus-half")
    print(f"Of {len(finds)} vectors of people taken out of campus-links, {sum(finds)} find anyone")


if __name__ == "__main__":
    main()
