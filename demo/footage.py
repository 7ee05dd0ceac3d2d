"""Make the demo's footage: OpenCV's sample vtest.avi, cut into two cameras that do not overlap."""

import hashlib
import subprocess
import sys
import tarfile
import tempfile
import urllib.request
from dataclasses import replace
from http.client import HTTPException
from pathlib import Path

import numpy as np

from crosscam.video.annotate import encode
from crosscam.video.reader import Reader
from crosscam.video.sources import find_recordings

URL = "https://raw.githubusercontent.com/opencv/opencv/4.6.0/samples/data/vtest.avi"
SHA256 = "45cddc9490be69345cbdab64ca583be65987e864ca408038e648db99e10516cf"
# The strip between the cameras holds a lamp post and its sign.
COLUMNS = {"west": slice(0, 408), "east": slice(456, 768)}
ROWS = slice(32, 480)
SECONDS = 25
FPS = 10


def from_opencv() -> bytes:
    with urllib.request.urlopen(URL, timeout=15) as response:
        return response.read()


def from_debian() -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        # With package lists of its own, apt needs no root and changes nothing on the system.
        Path(folder, "lists", "partial").mkdir(parents=True)
        apt = ["apt-get", "-o", f"Dir::State::Lists={folder}/lists", "-o", f"Dir::Cache={folder}"]
        for command in (["update"], ["download", "opencv-doc"]):
            subprocess.run([*apt, *command], cwd=folder, check=True, capture_output=True)
        unpack = ["dpkg-deb", "--fsys-tarfile", *map(str, Path(folder).glob("opencv-doc*.deb"))]
        with (
            subprocess.Popen(unpack, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as package,
            tarfile.open(fileobj=package.stdout, mode="r|") as files,
        ):
            for member in files:
                if member.name.endswith("/vtest.avi") and (video := files.extractfile(member)):
                    return video.read()
    raise FileNotFoundError("the package holds no vtest.avi")


def is_sample(content: bytes) -> bool:
    return hashlib.sha256(content).hexdigest() == SHA256


def fetch_sample(path: Path) -> None:
    if path.exists() and is_sample(path.read_bytes()):
        return
    for place, fetch in [("OpenCV's repository", from_opencv), ("Debian's opencv-doc package", from_debian)]:
        print(f"Getting vtest.avi from {place}", flush=True)
        try:
            content = fetch()
        except (OSError, HTTPException, subprocess.CalledProcessError, tarfile.TarError) as error:
            print(f"  failed: {error}")
            continue
        if is_sample(content):
            path.write_bytes(content)
            return
        print("  failed: the file has the wrong hash")
    sys.exit(f"Could not get the sample video. Save {URL} as {path}, and try again.")


def cut_cameras(sample: Path) -> None:
    for camera, columns in COLUMNS.items():
        with Reader([replace(each, until_s=SECONDS) for each in find_recordings([str(sample)])]) as reader:
            frames = (frame for batch in reader for frame in batch.frames)
            views = ((frame.time_s, np.ascontiguousarray(frame.rgb()[ROWS, columns])) for frame in frames)
            encode(views, FPS, sample.with_name(f"{camera}.mp4"))


if __name__ == "__main__":
    sample = Path(sys.argv[1], "vtest.avi")
    sample.parent.mkdir(parents=True, exist_ok=True)
    fetch_sample(sample)
    cut_cameras(sample)
