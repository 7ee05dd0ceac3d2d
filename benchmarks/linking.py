"""Time and memory of linking a simulated site: python -m benchmarks.linking [TRACKLETS ...]

100 cameras stand on a ring. Each person passes a few in turn, during one day whatever their number.
It runs the whole `link` command on a file of them, and needs about 5 kB of temporary disk for each tracklet.
"""

import csv
import json
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.programs import python
from crosscam.scoring import identity_f1

CAMERAS = 100
VISITS = 5
WIDTH = 512
DAY_S = 86_400


def simulate(count: int) -> Iterator[dict[str, Any]]:
    """Person `n` makes the tracks from `n * VISITS` on. Vectors hold 48 numbers' worth of identity."""
    random = np.random.default_rng(0)
    traits = random.standard_normal((48, WIDTH), np.float32) / 7
    biases = 1 + 0.5 * random.standard_normal((CAMERAS, WIDTH), np.float32)
    transits_s = random.uniform(5, 60, CAMERAS)
    for first_track in range(0, count, VISITS):
        camera, start_s, look = random.integers(CAMERAS), random.uniform(0, DAY_S), random.standard_normal(48)
        for track in range(first_track, min(first_track + VISITS, count)):
            vector = (look + 0.6 * random.standard_normal(48)).astype(np.float32) @ traits + biases[camera]
            end_s = start_s + random.uniform(2, 8)
            yield {
                "camera": f"c{camera}",
                "track": track,
                "label": "person",
                "start_s": start_s,
                "end_s": end_s,
                "embedding": np.rint(100 * vector).astype(int).tolist(),  # Whole numbers keep the file small.
            }
            camera, start_s = (camera + 1) % CAMERAS, end_s + transits_s[camera] * random.lognormal(0, 0.2)


def main() -> None:
    print("| Tracklets | Seconds | Peak GB | IDF1 |\n|---|---|---|---|")
    for count in list(map(int, sys.argv[1:])) or (50_000, 500_000):
        with tempfile.TemporaryDirectory() as folder:
            source, out = Path(folder, "tracklets.jsonl"), Path(folder, "out")
            with source.open("w") as file:
                file.writelines(json.dumps(record) + "\n" for record in simulate(count))
            _, seconds, peak_gb = python("-m", "crosscam", "link", source, "--out", out)
            with (out / "tracklets.csv").open(newline="", encoding="utf-8-sig") as file:
                shared = Counter(
                    (int(row["track"]) // VISITS, row["identity"]) for row in csv.DictReader(file)
                )
        idf1 = identity_f1(shared, count, count)
        print(f"| {count:,} | {seconds:.0f} | {peak_gb:.2f} | {100 * idf1:.1f} |", flush=True)


if __name__ == "__main__":
    main()
