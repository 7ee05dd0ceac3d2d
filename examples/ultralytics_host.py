"""Add identities to your tracks: python examples/ultralytics_host.py WEIGHTS FPS VIDEO..."""

import sys

from ultralytics import YOLO

import crosscam

weights, fps, *videos = sys.argv[1:]
streams = [YOLO(weights).track(video, stream=True, verbose=False) for video in videos]
with crosscam.Site() as site:
    for index, results in enumerate(zip(*streams, strict=False)):
        for camera, tracked in zip(videos, results, strict=True):
            result = site.push(camera, index / float(fps), tracked.orig_img, tracked, colour="bgr")
            print(camera, result.identities, result.merges, *result.changes)
