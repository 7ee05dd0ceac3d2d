"""Assemble the text-search test as a folder for `crosscam evaluate` and for search.

    python -m benchmarks.text_search MARKET OUT test_reid.json val_reid.json
    crosscam evaluate text OUT
    python -m benchmarks.search_captions OUT

Some of CUHK-PEDES's captions, written by people, describe images in Market-1501's `gt_bbox`. The test is
those of people who are not Market training identities, against their captioned images. Never train on them.
"""

import argparse
import json
import shutil
from pathlib import Path

from crosscam_export.datasets import read_dataset


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("market", type=Path, help="the Market-1501 folder that holds gt_bbox")
    parser.add_argument("out", type=Path, help="a new folder")
    parser.add_argument("captions", type=Path, nargs="+", help="CUHK-PEDES's test and validation rows")
    parser.add_argument("--seen", action="store_true", help="take the training identities, for development")
    arguments = parser.parse_args()

    trained_on = {record.identity for record in read_dataset(arguments.market).train}
    (arguments.out / "imgs").mkdir(parents=True)
    rows = []
    for row in (row for path in arguments.captions for row in json.loads(path.read_bytes())):
        source, _, name = row["file_path"].partition("/")
        if source == "Market" and ((identity := int(name.split("_")[0])) in trained_on) == arguments.seen:
            shutil.copyfile(arguments.market / "gt_bbox" / name, arguments.out / "imgs" / name)
            rows.append({"split": "test", "file_path": name, "id": identity, "captions": row["captions"]})
    (arguments.out / "reid_raw.json").write_text(json.dumps(rows), encoding="utf-8")
    people, captions = len({row["id"] for row in rows}), sum(len(row["captions"]) for row in rows)
    print(f"{arguments.out}: {people} people, {len(rows)} images, {captions} captions")


if __name__ == "__main__":
    main()
