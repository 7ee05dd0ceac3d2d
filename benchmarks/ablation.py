"""IDF1 with each of the matcher's cues off in turn.

    python -m benchmarks.ablation SCENE[:online|:grey]=RUN_DIR...

Each RUN_DIR is a finished `crosscam run` or `crosscam link` of that reference scene. It is only read.
`online` scores the names first announced, and `grey` takes the colour out of the second half's crops.
"""

import sys
from collections import Counter, defaultdict
from collections.abc import Iterable
from csv import DictReader
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from benchmarks.reference import DATA
from crosscam.backends import open_backend
from crosscam.embedding import load_embedder
from crosscam.matching import Cue, Piece, SiteKnowledge, Tracklet, match_offline, match_online
from crosscam.scoring import Boxes, identity_f1, read_boxes, score_boxes
from crosscam.store import Store
from crosscam.tracking.boxes import iou

MIN_IOU = 0.4
"""Some of the scenes' true boxes are loose."""
TIME_AND_PLACE = (Cue.TRANSIT, Cue.ROUTES, Cue.ZONE, Cue.CLASS, Cue.MOTION, Cue.OVERLAP)


def grey_second_half(tracklets: list[Tracklet], store: Store) -> list[Tracklet]:
    backend = open_backend()
    embedder = load_embedder(store.note("models")["person"]["name"], backend)
    middle_s = max(tracklet.end_s for tracklet in tracklets) / 2
    rows = store.db.execute(
        "SELECT camera, number, time_s, jpeg FROM tracks JOIN samples ON tracks.id = track_id "
        "JOIN crops ON samples.id = sample_id"
    )
    jpegs = {tuple(key): jpeg for *key, jpeg in rows}
    greyed = []
    for tracklet in tracklets:
        late, embeddings = tracklet.sample_time_s > middle_s, tracklet.embeddings.copy()
        for row in np.flatnonzero(late):
            jpeg = jpegs[tracklet.camera, tracklet.track, tracklet.sample_time_s[row]]
            grey = cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_GRAYSCALE)
            crop = backend.upload(np.dstack([grey] * 3))
            embeddings[row] = embedder.embed([crop], [(0, 0, *grey.shape[::-1])])[0]
        greyed.append(replace(tracklet, embeddings=embeddings, monochrome=late))
    return greyed


class Run:
    """A finished run's people, to be matched again and scored. `name` is SCENE[:online|:grey]."""

    def __init__(self, name: str, folder: Path) -> None:
        scene, _, self.mode = name.partition(":")
        truth = DATA / "scenes" / scene / "truth.csv"
        self.paths = defaultdict(list)
        with Store.reading(folder) as store:
            self.tracklets = [t for t in store.observations.tracklets() if t.kind == "person"]
            if self.mode == "grey":
                self.tracklets = grey_second_half(self.tracklets, store)
            self.cameras = sorted({tracklet.camera for tracklet in self.tracklets})
            numbers = dict(store.db.execute("SELECT id, number FROM tracks").fetchall())
            for camera in self.cameras:
                for track, chunk in store.observations.path_chunks(camera):
                    self.paths[camera, numbers[track]].append(chunk)
        if self.paths:
            self.true_boxes = read_boxes(truth, "person")
        else:
            rows = DictReader(truth.read_text(encoding="utf-8").splitlines())
            self.person = {(row["camera"], int(row["track"])): row["identity"] for row in rows}

    def pieces(self, without: Iterable[Cue] = (), clock_error_s: float = 0) -> list[Piece]:
        knowledge = SiteKnowledge(cameras={self.cameras[0]: {"clock_offset_s": clock_error_s}})
        match = match_online if self.mode == "online" else match_offline
        pieces = match(self.tracklets, knowledge, without=tuple(without)).pieces
        return [replace(piece, identity=piece.first_identity or piece.identity) for piece in pieces]

    def idf1(self, pieces: list[Piece]) -> float:
        if self.paths:
            return score_boxes(self.true_boxes, self.boxes(pieces), MIN_IOU)["idf1"]
        shared = Counter((self.person[piece.camera, piece.track], piece.identity) for piece in pieces)
        return identity_f1(shared, len(self.person), len(self.person))

    def boxes(self, pieces: list[Piece]) -> Boxes:
        boxes: Boxes = defaultdict(list)
        for piece in pieces:
            for chunk in self.paths[piece.camera, piece.track]:
                rows = chunk[(chunk["time_s"] >= piece.start_s) & (chunk["time_s"] <= piece.end_s)]
                for frame, xyxy in zip(rows["frame"].tolist(), rows["xyxy"].tolist(), strict=True):
                    boxes[piece.camera, frame].append((str(piece.identity), xyxy))
        return boxes

    def false_merges(self, pieces: list[Piece]) -> list[Piece]:
        """The pieces that mostly show one person, and seldom the one that their identity mostly shows."""
        shown, whole = [], defaultdict(Counter)
        for piece in pieces:
            boxes, hits = self.boxes([piece]), Counter()
            for key in boxes.keys() & self.true_boxes.keys():
                people, true_xyxy = zip(*self.true_boxes[key], strict=True)
                [fit] = iou(np.array([boxes[key][0][1]]), np.array(true_xyxy))
                hits.update(np.array(people)[fit >= MIN_IOU])
            whole[piece.identity] += hits
            shown.append((piece, hits, len(boxes)))
        return [
            piece
            for piece, hits, rows in shown
            if max(hits.values(), default=0) > 0.6 * rows
            and hits[whole[piece.identity].most_common(1)[0][0]] < 0.3 * rows
        ]


def main() -> None:
    named = [argument.partition("=")[::2] for argument in sys.argv[1:]]
    if not named or not all(folder for _, folder in named):
        sys.exit(__doc__)
    runs = [Run(name, Path(folder)) for name, folder in named]
    variants = {
        "Everything": {},
        **{f"No {cue}": {"without": [cue]} for cue in Cue},
        "Appearance alone": {"without": TIME_AND_PLACE},
        "One clock 10 minutes out": {"clock_error_s": 600},
    }
    print("| |", *(f"{name} |" for name, _ in named), "\n|---" + "|---" * len(runs) + "|")
    for name, settings in variants.items():
        print(f"| {name} |", *(f"{100 * run.idf1(run.pieces(**settings)):.1f} |" for run in runs), flush=True)
    wrong = (len(run.false_merges(run.pieces())) if run.paths else "" for run in runs)
    print("| False merges, with everything |", *(f"{count} |" for count in wrong))


if __name__ == "__main__":
    main()
