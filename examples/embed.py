"""Compare crops with the first one: python examples/embed.py MODEL CROP..."""

import sys

import cv2

import crosscam

embedder = crosscam.ImageEmbedder(sys.argv[1])  # Such as "person" or "vehicle".
vectors = [embedder.embed(cv2.imread(crop), colour="bgr")[0] for crop in sys.argv[2:]]
for crop, vector in zip(sys.argv[2:], vectors, strict=True):
    print(f"{vector @ vectors[0]:.2f} {crop}")
