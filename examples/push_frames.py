"""Push your own frames: python examples/push_frames.py SITE.yaml VIDEO..."""

import sys

import cv2

import crosscam

videos = {name: cv2.VideoCapture(name) for name in sys.argv[2:]}
with crosscam.Site(sys.argv[1]) as site:
    while frames := {name: read[1] for name, video in videos.items() if (read := video.read())[0]}:
        for camera, frame in frames.items():
            result = site.push(camera, videos[camera].get(cv2.CAP_PROP_POS_MSEC) / 1000, frame, colour="bgr")
            print(camera, result.identities, result.merges, *result.changes)
