"""A quiet camera's footage with one real walker pasted in, at any size, place and time."""

import csv
import functools
import subprocess
from typing import NamedTuple

import cv2
import numpy as np

from benchmarks.reference import scene

FPS = 25
WALKER, POSES = "1", slice(8, 22)


class Visit(NamedTuple):
    """The feet go in a straight line. Places and the height are shares of the picture's."""

    start_s: float
    end_s: float
    height: float
    from_x: float
    to_x: float
    y: float = 0.6


@functools.cache
def ground_and_poses():
    """The first view of `pets-two` with nobody in it, and a walker's cut-outs with their masks."""
    capture, frames = cv2.VideoCapture(str(scene("pets-two") / "view1.mp4")), []
    while (result := capture.read())[0]:
        frames.append(result[1])
    ground, poses = np.median(frames[::25], axis=0).astype(np.uint8), []
    with (scene("pets-two") / "truth.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if (row["camera"], row["identity"]) == ("view1", WALKER)]
    for row in rows[POSES]:
        x1, y1, x2, y2 = (max(0, round(float(row[side]))) for side in ("x1", "y1", "x2", "y2"))
        pose = frames[int(row["frame"])][y1:y2, x1:x2]
        poses.append((pose, (cv2.absdiff(pose, ground[y1:y2, x1:x2]).max(axis=2) > 35).astype(np.uint8)))
    return ground, poses


def pictures(visits, seconds, size_wh):
    ground, poses = ground_and_poses()
    ground = cv2.resize(ground, size_wh, interpolation=cv2.INTER_AREA)
    for time_s in np.arange(seconds * FPS) / FPS:
        picture = ground.copy()
        for visit in (each for each in visits if each.start_s <= time_s < each.end_s):
            way = (visit.to_x - visit.from_x) * (time_s - visit.start_s) / (visit.end_s - visit.start_s)
            height = round(visit.height * size_wh[1])
            pose, mask = poses[int(8 * abs(way) * size_wh[0] / height) % len(poses)]
            wh = round(height * pose.shape[1] / pose.shape[0]), height
            x, y = round((visit.from_x + way) * size_wh[0]), round(visit.y * size_wh[1]) - height
            window = picture[y : y + height, x : x + wh[0]]
            cv2.copyTo(cv2.resize(pose, wh), cv2.resize(mask, wh), window)
        yield picture


def write(path, visits, seconds, size_wh, encoding, noise=4):
    """With a sensor's noise. A file that is there is kept."""
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_name(f".{path.name}")
        source = f"-v error -y -f rawvideo -pix_fmt bgr24 -s {size_wh[0]}x{size_wh[1]} -r {FPS} -i -"
        command = f"ffmpeg {source} -vf format=yuv420p,noise=alls={noise}:allf=t {encoding}".split()
        with subprocess.Popen([*command, partial], stdin=subprocess.PIPE) as encoder:
            for picture in pictures(visits, seconds, size_wh):
                encoder.stdin.write(picture)
        partial.replace(path)
    return path
