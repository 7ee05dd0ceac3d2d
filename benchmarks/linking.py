"""Time and memory of matching on a simulated site: python -m benchmarks.linking [TRACKLETS ...]

100 cameras stand on a ring. Each person passes a few in turn, during one day whatever their number.
"""

import resource
import sys
import time
from collections import Counter

import numpy as np

from crosscam.matching import SiteKnowledge, Tracklet, match_offline
from crosscam.scoring import identity_f1
from crosscam.updates import PATH_DTYPE

CAMERAS = 100
VISITS = 5
WIDTH = 512
DAY_S = 86_400


def simulate(count: int) -> list[Tracklet]:
    """Person `n` makes the tracks from `n * VISITS` on. Vectors hold 48 numbers' worth of identity."""
    random = np.random.default_rng(0)
    traits = random.standard_normal((48, WIDTH), np.float32) / 7
    biases = 1 + 0.5 * random.standard_normal((CAMERAS, WIDTH), np.float32)
    transits_s = random.uniform(5, 60, CAMERAS)
    same = {
        "heading": np.full(1, -1, np.int8),
        "quality": np.ones(1, np.float32),
        "monochrome": np.zeros(1, bool),
    }
    no_path = np.empty(0, PATH_DTYPE)
    tracklets: list[Tracklet] = []
    for _ in range(count // VISITS):
        camera, start_s, look = random.integers(CAMERAS), random.uniform(0, DAY_S), random.standard_normal(48)
        for _ in range(VISITS):
            vector = (look + 0.6 * random.standard_normal(48)).astype(np.float32) @ traits + biases[camera]
            end_s = start_s + random.uniform(2, 8)
            names = f"c{camera}", len(tracklets), "person", "person"
            tracklets.append(
                Tracklet(
                    *names,
                    start_s,
                    end_s,
                    "simulated",
                    vector[None],
                    np.array([start_s]),
                    path=no_path,
                    **same,
                )
            )
            camera, start_s = (camera + 1) % CAMERAS, end_s + transits_s[camera] * random.lognormal(0, 0.2)
    return tracklets


def main() -> None:
    print("| Tracklets | Seconds | CPU seconds | Peak GB, input included | IDF1 |\n|---|---|---|---|---|")
    for count in sorted(map(int, sys.argv[1:])) or (50_000, 500_000):
        tracklets = simulate(count)
        wall_s, cpu_s = time.perf_counter(), time.process_time()
        pieces = match_offline(tracklets, SiteKnowledge()).pieces
        wall_s, cpu_s = time.perf_counter() - wall_s, time.process_time() - cpu_s
        peak_gb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
        idf1 = identity_f1(Counter((p.track // VISITS, p.identity) for p in pieces), count, count)
        print(f"| {count:,} | {wall_s:.0f} | {cpu_s:.0f} | {peak_gb:.1f} | {100 * idf1:.1f} |", flush=True)


if __name__ == "__main__":
    main()
