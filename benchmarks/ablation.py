"""IDF1 with each of the matcher's cues off in turn.

    python benchmarks/ablation.py SCENE=RUN_DIR...

Each RUN_DIR is a finished `crosscam run` or `crosscam link` of that reference scene. It is only read.
"""

import sys
from collections import Counter, defaultdict
from collections.abc import Iterable
from csv import DictReader
from pathlib import Path

from speed import DATA

from crosscam.matching import Cue, Piece, SiteKnowledge, match_offline
from crosscam.scoring import Boxes, identity_f1, read_boxes, score_boxes
from crosscam.store import Store

MIN_IOU = 0.4
"""Some of the scenes' true boxes are loose."""
TIME_AND_PLACE = (Cue.TRANSIT, Cue.ROUTES, Cue.ZONE, Cue.CLASS, Cue.MOTION, Cue.OVERLAP)


class Run:
    def __init__(self, scene: str, folder: Path) -> None:
        truth = DATA / "scenes" / scene / "truth.csv"
        self.paths = defaultdict(list)
        with Store.reading(folder) as store:
            self.tracklets = [t for t in store.observations.tracklets() if t.kind == "person"]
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

    def idf1(self, without: Iterable[Cue] = (), clock_error_s: float = 0) -> float:
        knowledge = SiteKnowledge(cameras={self.cameras[0]: {"clock_offset_s": clock_error_s}})
        pieces = match_offline(self.tracklets, knowledge, without=tuple(without)).pieces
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


def main() -> None:
    named = [argument.partition("=")[::2] for argument in sys.argv[1:]]
    if not named or not all(folder for _, folder in named):
        sys.exit(__doc__)
    runs = [Run(scene, Path(folder)) for scene, folder in named]
    variants = {
        "Everything": {},
        **{f"No {cue}": {"without": [cue]} for cue in Cue},
        "Appearance alone": {"without": TIME_AND_PLACE},
        "One clock 10 minutes out": {"clock_error_s": 600},
    }
    print("| |", *(f"{scene} |" for scene, _ in named), "\n|---" + "|---" * len(runs) + "|")
    for name, settings in variants.items():
        print(f"| {name} |", *(f"{100 * run.idf1(**settings):.1f} |" for run in runs), flush=True)


if __name__ == "__main__":
    main()
