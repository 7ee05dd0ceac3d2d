"""How long search takes on a large site, and how often its shortlist misses what an exact scan would find.

    python -m benchmarks.search_speed [--tracklets 200000] [--dimensions 768]
    python -m benchmarks.search_speed --sentences RUN

The site is synthetic: two tracklets an identity, whose vectors have a falling spectrum as real ones do.
With --sentences it times the command on RUN, after deleting its cache. If RUN does not exist, the site of
`benchmarks.viewer`, with 100,000 identities and their crops, is written there first.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import crosscam
from benchmarks import viewer
from crosscam.core.updates import PATH_DTYPE, Sample, TrackUpdate
from crosscam.matching.records import Matching, Piece

QUERIES, TOP, CAMERAS = 30, 10, 16
SENTENCES = "a woman with blonde hair", "a white van", "a man in a blue jacket and grey trousers"


def write_site(folder: Path, vectors: np.ndarray) -> None:
    pieces = []
    with crosscam.Store.writing(folder) as store, store.transaction():
        for track, vector in enumerate(vectors):
            camera, start_s = f"camera{track % CAMERAS}", float(track)
            path = np.array([(track, start_s, (0, 0, 20, 40), 0.9, True)], PATH_DTYPE)
            samples = (Sample(start_s, 0, 0.8, False, b"", vector),)
            update = TrackUpdate(
                camera, track, 0, "person", "person", "", (640, 480), path, samples, "m", True
            )
            store.observations.add(update)
            pieces.append(Piece(camera, track, start_s, start_s, track // 2 + 1))
        store.conclusions.replace(Matching(pieces), {})


def time_sentences(run: Path) -> None:
    if not run.exists():
        viewer.write_site(run, 100_000)
    shutil.rmtree(run / "search", ignore_errors=True)
    for sentence in SENTENCES:
        start = time.perf_counter()
        command = [sys.executable, "-m", "crosscam", "search", run, "--text", sentence]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        print(f"{time.perf_counter() - start:.2f} s: {sentence}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--tracklets", type=int, default=200_000)
    parser.add_argument("--dimensions", type=int, default=768)
    parser.add_argument("--sentences", type=Path, metavar="RUN")
    arguments = parser.parse_args()
    if arguments.sentences:
        return time_sentences(arguments.sentences)
    rng = np.random.default_rng(0)
    spectrum = np.arange(1, arguments.dimensions + 1, dtype=np.float32) ** -0.5
    vectors = rng.standard_normal((arguments.tracklets + QUERIES, arguments.dimensions), np.float32)
    vectors *= spectrum
    vectors /= np.sqrt(np.einsum("ij,ij->i", vectors, vectors))[:, None]
    queries, vectors = vectors[:QUERIES], vectors[QUERIES:]
    with tempfile.TemporaryDirectory() as folder:
        write_site(Path(folder), vectors)
        for first_query in ("building the index", "loading the index"):
            with crosscam.Searcher.open(folder) as searcher:
                seconds, found = [], []
                for query in queries:
                    start = time.perf_counter()
                    hits = searcher.by_vector(query, top=TOP)
                    seconds.append(time.perf_counter() - start)
                    found.append({hit.identity.id for hit in hits})
            print(f"First query, {first_query}: {seconds[0]:.2f} s")
    print(
        f"Warm query: median {1000 * np.median(seconds[1:]):.0f} ms, slowest {1000 * max(seconds[1:]):.0f} ms"
    )
    exact = [
        list(dict.fromkeys(np.argsort(-(vectors @ query))[: 2 * TOP] // 2 + 1))[:TOP] for query in queries
    ]
    agreed = sum(len(ours.intersection(theirs)) for ours, theirs in zip(found, exact, strict=True))
    print(f"Of an exact scan's top {TOP}, found {agreed} of {QUERIES * TOP}")


if __name__ == "__main__":
    main()
