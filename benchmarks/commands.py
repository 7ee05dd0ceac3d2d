"""How long the other commands take, on small and on large input.

    python -m benchmarks.commands RUN [MARKET_FOLDER]

RUN is a finished run of the `terrace` scene; a copy of it is used. Needs the reference data in CROSSCAM_DATA.
Times include starting Python. benchmarks.search_speed and benchmarks.linking go to far larger sites.
"""

import argparse
import resource
import shutil
import tempfile
from pathlib import Path

from benchmarks.programs import python
from benchmarks.reference import DETECTOR, scene
from crosscam import Store

COMMAND = "-m", "crosscam"
REPORT = """
import pathlib, sys, crosscam, crosscam.outputs.report
with crosscam.Store.reading(pathlib.Path(sys.argv[1])) as store:
    crosscam.outputs.report.write_report(store)
"""
LOAD_DATA = """
import pathlib, sys
from crosscam_export.datasets import read_dataset
from crosscam_export.training.images import decode_images
decode_images([record.path for record in read_dataset(pathlib.Path(sys.argv[1])).train], (256, 128))
"""


def cpu_s():
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def main():
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("market", type=Path, nargs="?")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        small, large = shutil.copytree(options.run, Path(folder, "small")), Path(folder, "large")
        tracklets, sentence = scene("market-links") / "tracklets.jsonl.gz", "a man in a black coat"
        with Store.reading(small) as store:
            (crop := Path(folder, "crop.jpg")).write_bytes(store.observations.jpeg(1))
        commands = {
            "engines": ("engines", "--detector", DETECTOR),
            "engines again, with all built": ("engines", "--detector", DETECTOR),
            "link, terrace again online": ("link", small, "--online"),
            "link, 5,072 tracklets": ("link", tracklets, "--out", large),
            "evaluate, terrace": ("evaluate", small, scene("terrace") / "truth.csv"),
            "evaluate, 5,072 tracklets": ("evaluate", large, scene("market-links") / "truth.csv"),
            "evaluate the person model, the vehicles": ("evaluate", "person", scene("vehicles")),
            "search by a crop": ("search", small, "--image", crop),
            "search by text, the first": ("search", small, "--text", sentence),
            "search by text, later": ("search", small, "--text", sentence),
        }
        programs = {name: (*COMMAND, *arguments) for name, arguments in commands.items()} | {
            "report, terrace": ("-c", REPORT, small),
            "report, 5,072 tracklets": ("-c", REPORT, large),
            "training data, the vehicles": ("-c", LOAD_DATA, scene("vehicles")),
        }
        if options.market:
            programs["training data, Market-1501"] = "-c", LOAD_DATA, options.market
            programs["evaluate the person model, Market-1501"] = (
                *COMMAND,
                "evaluate",
                "person",
                options.market,
            )
        print("| Command | Seconds | CPU seconds | Peak GB |\n|---|---|---|---|")
        for name, arguments in programs.items():
            before_s = cpu_s()
            _, seconds, peak_gb = python(*arguments)
            print(f"| {name} | {seconds:.1f} | {cpu_s() - before_s:.1f} | {peak_gb:.2f} |", flush=True)


if __name__ == "__main__":
    main()
