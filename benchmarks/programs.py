"""Running crosscam, the peer and the scorer, each in a process of its own."""

import functools
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.reference import DATA, DETECTOR, videos


def python(*arguments):
    """Run a program. Gives the last line that it printed, its seconds, and its peak memory in GB."""
    started = time.perf_counter()
    with tempfile.TemporaryFile("w+") as errors:
        command = [sys.executable, *map(str, arguments)]
        process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=errors, text=True)
        lines = process.stdout.read().splitlines() or [""]
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            errors.seek(0)
            sys.exit(errors.read())
    return lines[-1], time.perf_counter() - started, usage.ru_maxrss * 1024 / 1e9


def score(folder, out):
    return json.loads(python(DATA / "tools/score.py", folder / "truth.csv", Path(out, "tracks.csv"))[0])


def run_arguments(folder, out):
    return "run", *videos(folder), "--out", out, "--detector", DETECTOR


@functools.cache
def crosscam(folder, *options):
    with tempfile.TemporaryDirectory() as out:
        _, seconds, peak_gb = python("-m", "crosscam", *run_arguments(folder, out), *options)
        summary = json.loads(Path(out, "run.json").read_bytes())
        figures = {"fps": summary["frames"] / summary["seconds"], "seconds": seconds, "peak_gb": peak_gb}
        if (folder / "truth.csv").exists():
            figures |= score(folder, out)
    return figures


@functools.cache
def peer(folder, *options):
    with tempfile.TemporaryDirectory() as out:
        return json.loads(python(DATA / "tools/baseline.py", folder, out, *options)[0])
