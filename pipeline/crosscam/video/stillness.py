"""Telling, without decoding it, that nothing moves in a group of pictures (GOP).

Its keyframe and the next show whatever stays or creeps. Only the sizes of its packets show what comes and
goes between them, and only where the encoder's rate is free.
"""

import math
from collections import deque
from collections.abc import Sequence

import av
import cv2
import numpy as np
from av.video.reformatter import VideoReformatter

MOST_FRAME_SHARE = 0.03
"""Of the keyframe's bytes. Larger frames fill a bit rate or code noise, and a walker adds nothing."""
WALKER_SHARE = 0.0006
"""Of the keyframe's bytes: a little less than the smallest detectable person adds to each frame."""
EMPTY_FRAME_BYTES = 100
"""Headers and skipped blocks. Any more comes in coded blocks, so it varies at least as a Poisson count."""
PADDED_RUN = 4
"""So many frames in a row have one size only if filler makes it up."""
SIGMAS = 3.0
BASELINE_GOPS, LEAST_RESIDUALS = 8, 40
"""The second gives the sizes' standard deviation to about 10%."""
LOOK_PERIOD_S = 0.5
SETTLING_S = 1.5
"""The picture must have stood for so long, so no track is moving."""
CELLS_ACROSS, LEAST_CELL_PX = 320, 4
LEAST_LEVELS, MOST_LEVELS = 4, 10
"""A cell has changed if its mean moved by a quarter of the picture's contrast, kept within these. The motion
gate samples its cells, and would take the ringing of each new keyframe for a change."""


class Stillness:
    """One camera's. It is shown each GOP's sizes in turn, and then its pictures if it was decoded."""

    def __init__(self, fps: float) -> None:
        """`fps` is in real time."""
        self._fps, self._reformatter = fps, VideoReformatter()
        self._levels = 0.0
        self._reference: np.ndarray = np.empty(0)
        """A thumbnail from the last change, so that slow change adds up."""
        self._baseline: deque[Sequence[int]] = deque(maxlen=BASELINE_GOPS)
        """The sizes of the latest still GOPs of one length."""
        self._sizes: Sequence[int] = ()
        """Those of the current GOP, until its picture changes."""
        self._is_watching = False
        self._unchanged_frames, self._unseen_frames = 0, math.inf

    def may_skip(self, sizes: Sequence[int]) -> bool:
        """Take the next GOP's packet sizes, the keyframe's first. If true, its keyframes decide."""
        if self._sizes:
            if self._baseline and len(self._baseline[0]) != len(self._sizes):
                self._baseline.clear()
            self._baseline.append(self._sizes)
        self._sizes = sizes
        self._is_watching = _may_be_free(sizes)
        if not self._is_watching:
            self._note_change()
        return self._unchanged_frames >= SETTLING_S * self._fps and self._fits_baseline(sizes)

    def watch(self, picture: av.VideoFrame | None) -> None:
        """Take each frame of a GOP that is decoded."""
        self._unchanged_frames += 1
        self._unseen_frames += 1
        if self._is_watching and picture and self._unseen_frames >= LOOK_PERIOD_S * self._fps:
            self.shows_change(picture)

    def shows_change(self, picture: av.VideoFrame) -> bool:
        cell_px = max(max(picture.width, picture.height) / CELLS_ACROSS, LEAST_CELL_PX)
        width, height = (2 * math.ceil(side / cell_px / 2) for side in (picture.width, picture.height))
        # Any colour space will do for a comparison, and FFmpeg refuses some that cameras state.
        small = self._reformatter.reformat(
            picture, width, height, "yuv420p", "ITU601", "ITU601", "AREA", threads=1
        )
        cells, self._unseen_frames = small.to_ndarray(), 0
        if (
            cells.shape == self._reference.shape
            and cv2.norm(cells, self._reference, cv2.NORM_INF) <= self._levels
        ):
            return False
        self._reference, self._levels = cells, min(max(cells[:height].std() / 4, LEAST_LEVELS), MOST_LEVELS)
        self._note_change()
        return True

    def _note_change(self) -> None:
        self._sizes, self._unchanged_frames = (), 0

    def _fits_baseline(self, sizes: Sequence[int]) -> bool:
        """Whether each second has the bytes that it has in still GOPs, to within what a walker would add."""
        gops, frames = len(self._baseline), len(sizes) - 1
        if (gops - 1) * frames < LEAST_RESIDUALS or len(self._baseline[0]) != len(sizes):
            return False
        # Sizes depend on the distance from the keyframe, so each is compared with those in its own place.
        baseline = np.array(self._baseline)[:, 1:]
        usual, variance = baseline.mean(axis=0), baseline.var(axis=0, ddof=1).mean()
        window = min(math.ceil(self._fps), frames)
        noise = SIGMAS * math.sqrt(variance * window)
        is_controlled = variance < usual.mean() - EMPTY_FRAME_BYTES
        excess = np.convolve(sizes[1:] - usual, np.ones(window), "valid")
        return not is_controlled and np.abs(excess).max() <= noise <= WALKER_SHARE * sizes[0] * window


def _may_be_free(sizes: Sequence[int]) -> bool:
    """Whether a GOP's frames are small beside its keyframe, and none are filled out to one size."""
    if len(sizes) <= PADDED_RUN or np.mean(sizes[1:]) > MOST_FRAME_SHARE * sizes[0]:
        return False
    runs = np.lib.stride_tricks.sliding_window_view(sizes[1:], PADDED_RUN)
    return not ((runs.min(axis=1) > EMPTY_FRAME_BYTES) & (np.ptp(runs, axis=1) <= 1)).any()
