"""How well search finds people in `pets-apart`, and vehicles in a synthetic clip.

    python -m benchmarks.search_scenes people RUN      RUN is `crosscam run` of pets-apart
    python -m benchmarks.search_scenes vehicles OUT    composes the clip in OUT, runs it and searches it

The synthetic clip slides one still crop of each held-out vehicle across a plain road in each camera.
It exercises every stage, but it is no measure of accuracy in traffic.
"""

import argparse
import csv
import math
import random
from collections import Counter, defaultdict
from pathlib import Path

import av
import numpy as np
from PIL import Image, ImageOps

import crosscam
from benchmarks.reference import DATA
from crosscam.backends import open_backend
from crosscam.core.boxes import iou, shared_area
from crosscam.embedding import load_embedder
from crosscam.search.photo import read_photo
from crosscam_export.datasets import Record, read_dataset

DESCRIPTIONS = {
    "a woman in a red jacket and blue jeans": 6,
    "a man in a blue jacket and grey trousers": 7,
    "a woman in a light blue coat and jeans with a white hat and a shoulder bag": 16,
    "a man dressed in a black jacket and black trousers": 8,
}
"""Model-labelled: a sentence, and the person in the truth whom it describes."""
PERSON_IOU, VEHICLE_IOU = 0.4, 0.1
"""A vehicle's truth is its whole crop, road and rider included, and only one is ever in view."""
ROAD_WH, ROAD_RGB, FPS = (640, 480), (110, 110, 112), 10
CROSSING_FRAMES, PERIOD_FRAMES, DELAY_FRAMES = 20, 25, 60
VEHICLES_PER_TYPE = 10

Boxes = dict[tuple[str, int], list[tuple[int, list[float]]]]
"""The identities and boxes in each camera and frame."""


def read_boxes(path: Path, name_column: str = "identity", riders: bool = True) -> Boxes:
    boxes = defaultdict(list)
    with path.open(encoding="utf-8-sig", newline="") as file:
        for row in csv.DictReader(file):
            if riders or row["label"] != "person":
                xyxy = [float(row[corner]) for corner in ("x1", "y1", "x2", "y2")]
                boxes[row["camera"], int(row["frame"])].append((int(row[name_column]), xyxy))
    return boxes


def overlaps(found: Boxes, truth: Boxes, min_iou: float) -> Counter[tuple[str, int, int]]:
    """For each camera, found name and true identity, the frames in which their boxes agree."""
    counts: Counter[tuple[str, int, int]] = Counter()
    for camera, frame in found.keys() & truth.keys():
        (names, ours), (identities, theirs) = (
            zip(*side[camera, frame], strict=True) for side in (found, truth)
        )
        fit = iou(np.array(ours), np.array(theirs))
        counts.update(
            (camera, names[i], identities[j]) for i, j in enumerate(fit.argmax(1)) if fit[i, j] >= min_iou
        )
    return counts


def truth_of_tracks(tracks: Boxes, truth: Boxes, min_iou: float) -> dict[tuple[str, int], int]:
    counts = overlaps(tracks, truth, min_iou)
    return {(camera, track): identity for (camera, track, identity), _ in reversed(counts.most_common())}


def clear_crops(scene: Path, truth: Boxes, count: int) -> list[tuple[str, int, np.ndarray]]:
    """Crops of each person in each camera, spread evenly over the frames in which nobody touches them."""
    clear = defaultdict(list)
    for (camera, frame), present in sorted(truth.items()):
        xyxy = np.array([box for _, box in present])
        for (identity, box), touching in zip(present, (shared_area(xyxy, xyxy) > 0).sum(1), strict=True):
            if touching == 1:
                clear[camera, identity].append((frame, np.rint(box).astype(int).clip(0)))
    wanted = defaultdict(list)
    for (camera, identity), views in clear.items():
        for place in range(count):
            frame, box = views[int((place + 0.5) * len(views) / count)]
            wanted[camera, frame].append((identity, box))
    crops = []
    for camera in sorted({camera for camera, _ in clear}):
        with av.open(str(scene / f"{camera}.mp4")) as video:
            for number, frame in enumerate(video.decode(video=0)):
                for identity, (x1, y1, x2, y2) in wanted.get((camera, number), ()):
                    crops.append((camera, identity, frame.to_ndarray(format="rgb24")[y1:y2, x1:x2]))
    return crops


def search_people(scene: Path, run: Path, crops_each: int) -> tuple[list[bool], dict[str, int | None]]:
    """Whether each crop finds its person first in the other camera, and the rank that each sentence gives."""
    truth = read_boxes(scene / "truth.csv")
    true_identity = truth_of_tracks(read_boxes(run / "tracks.csv", "track"), truth, PERSON_IOU)
    with crosscam.Searcher.open(run) as searcher:

        def people(hits: list) -> list[int | None]:
            return [true_identity.get((hit.best.camera, hit.best.track)) for hit in hits]

        other = {"east": "west", "west": "east"}
        found_first = [
            people(searcher.by_photo(crop, cameras=[other[camera]], top=1)) == [identity]
            for camera, identity, crop in clear_crops(scene, truth, crops_each)
        ]
        ranked = {
            sentence: people(searcher.by_text(sentence, time_limit_s=math.inf, top=100))
            for sentence in DESCRIPTIONS
        }
    ranks = {s: ranked[s].index(who) + 1 if who in ranked[s] else None for s, who in DESCRIPTIONS.items()}
    return found_first, ranks


def vehicle_type(record: Record) -> str:
    return record.path.name.split("_")[0]


def compose_traffic(vehicles: Path, out: Path) -> tuple[Boxes, dict[int, Path]]:
    """Write `first.mp4` and `second.mp4`. Returns their truth, and each vehicle's picture from the first."""
    dataset, rng = read_dataset(vehicles), random.Random(0)
    by_type = defaultdict(list)
    for record in sorted(dataset.query, key=lambda record: record.path.name):
        by_type[vehicle_type(record)].append(record.identity)
    order = [
        identity
        for group in by_type.values()
        for identity in rng.sample(group, min(VEHICLES_PER_TYPE, len(group)))
    ]
    rng.shuffle(order)
    truth: Boxes = defaultdict(list)
    for camera, records, delay in (("first", dataset.query, 0), ("second", dataset.gallery, DELAY_FRAMES)):
        paths = {record.identity: record.path for record in records}
        pictures = [ImageOps.contain(Image.open(paths[identity]), (260, 200)) for identity in order]
        with av.open(str(out / f"{camera}.mp4"), "w") as video:
            stream = video.add_stream("libx264", FPS, {"preset": "veryfast", "crf": "20"})
            stream.codec_context.width, stream.codec_context.height = ROAD_WH
            for frame in range(len(order) * PERIOD_FRAMES + delay):
                road = Image.new("RGB", ROAD_WH, ROAD_RGB)
                turn, step = divmod(frame - delay, PERIOD_FRAMES)
                if turn >= 0 and step < CROSSING_FRAMES:
                    x, y = 20 + 16 * step, 260 - 10 * step
                    road.paste(pictures[turn], (x, y))
                    box = [x, y, x + pictures[turn].width, y + pictures[turn].height]
                    truth[camera, frame].append((order[turn], box))
                video.mux(stream.encode(av.VideoFrame.from_image(road)))
            video.mux(stream.encode())
        # Vehicles overtake between the cameras, so the order of arrival does not give them away.
        order = [order[i] for i in sorted(range(len(order)), key=lambda i: i + rng.uniform(0, 3))]
    return truth, {record.identity: record.path for record in dataset.query if record.identity in order}


def search_vehicles(data: Path, out: Path) -> dict[str, int]:
    out.mkdir(parents=True, exist_ok=True)
    truth, pictures = compose_traffic(data / "scenes/vehicles", out)
    run = out / "run"
    crosscam.run([out / "first.mp4", out / "second.mp4"], out=run, detector=data / "weights/yolo11n.pt")
    counts = overlaps(read_boxes(run / "tracks.csv", riders=False), truth, VEHICLE_IOU)
    named = {(camera, true): name for (camera, name, true), _ in reversed(counts.most_common())}
    in_both = [true for true in pictures if ("first", true) in named and ("second", true) in named]
    true_identity = truth_of_tracks(read_boxes(run / "tracks.csv", "track", riders=False), truth, VEHICLE_IOU)
    with crosscam.Searcher.open(run) as searcher:
        hits = {
            true: searcher.by_photo(pictures[true], "vehicle", cameras=["second"], top=1) for true in in_both
        }
        kinds = searcher.store.db.execute("SELECT count(DISTINCT kind) FROM sightings GROUP BY identity")
        mixed = sum(count > 1 for (count,) in kinds)
    owners = Counter(name for name, _ in {(name, true) for (_, true), name in named.items()})
    return {
        "vehicles": len(pictures),
        "tracked in both cameras": len(in_both),
        "given one identity of their own": sum(
            named["first", true] == named["second", true] and owners[named["first", true]] == 1
            for true in in_both
        ),
        "found first by photo": sum(
            true_identity.get(("second", hits[t][0].best.track)) == t for t in in_both
        ),
        "identities that mix a person and a vehicle": mixed,
    }


def rank_one_by_type(vehicles: Path) -> dict[str, list[bool]]:
    """Whether each held-out crop of the first camera is nearest to its own among all of the second's."""
    dataset, backend = read_dataset(vehicles), open_backend()
    embedder = load_embedder("vehicle", backend)
    queries, gallery = (
        embedder.embed(list(map(backend.upload, crops)), [(0, 0, *crop.shape[1::-1]) for crop in crops])
        for crops in ([read_photo(r.path) for r in side] for side in (dataset.query, dataset.gallery))
    )
    found_first = defaultdict(list)
    for record, nearest in zip(dataset.query, (queries @ gallery.T).argmax(1), strict=True):
        found_first[vehicle_type(record)].append(dataset.gallery[nearest].identity == record.identity)
    return found_first


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("what", choices=("people", "vehicles"))
    parser.add_argument("folder", type=Path)
    arguments = parser.parse_args()
    if arguments.what == "vehicles":
        for name, found_first in rank_one_by_type(DATA / "scenes/vehicles").items():
            print(f"Rank-1 on the crops, {name}: {sum(found_first)} of {len(found_first)}", flush=True)
        for name, count in search_vehicles(DATA, arguments.folder).items():
            print(f"{count:4} {name}")
        return
    for crops_each in (1, 10):
        found_first, ranks = search_people(DATA / "scenes/pets-apart", arguments.folder, crops_each)
        print(f"Found first ({crops_each} a person and camera): {sum(found_first)} of {len(found_first)}")
    for sentence, rank in ranks.items():
        print(f"Rank {rank}: {sentence}")


if __name__ == "__main__":
    main()
