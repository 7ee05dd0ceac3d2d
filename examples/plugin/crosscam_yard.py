"""One plugin of each kind, for a grey yard in which everything that matters is brightly coloured."""

from pathlib import Path

import cv2
import numpy as np


class YardDetector:
    labels = ("forklift", "cone", "worker")

    def __init__(self, least_saturation="100"):
        self.least_saturation = int(least_saturation)

    def detect(self, images):
        return [list(self._boxes(rgb)) for rgb in images]

    def _boxes(self, rgb):
        bright = cv2.cvtColor(rgb, cv2.COLOR_RGB2HSV)[..., 1] > self.least_saturation
        for x, y, width, height, area in cv2.connectedComponentsWithStats(np.uint8(bright))[2][1:]:
            label = "cone" if area < 1000 else "worker" if height > width else "forklift"
            yield x, y, x + width, y + height, 0.9, self.labels.index(label)


class HueEmbedder:
    def embed(self, crops):
        angles = [np.median(cv2.cvtColor(rgb, cv2.COLOR_RGB2HSV)[..., 0]) * np.pi / 90 for rgb in crops]
        waves = np.outer(angles, np.arange(1, 17))
        return np.hstack([np.sin(waves), np.cos(waves)])


class Logbook:
    def __init__(self, path):
        self.file = Path(path).open("a", encoding="utf-8")  # noqa: SIM115

    def publish(self, event):
        print(event.to_json(), file=self.file, flush=True)

    def close(self):
        self.file.close()
