"""One camera's tracks between updates: their paths, labels and chosen crops."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import NamedTuple

import numpy as np

from crosscam.backends.interface import Picture
from crosscam.core.boxes import Floats, occluded_share
from crosscam.core.detections import Detections
from crosscam.core.updates import TrackUpdate
from crosscam.tracking import crops
from crosscam.tracking.crop_selection import CropBudget, CropSelector, View
from crosscam.tracking.external import ExternalTracker
from crosscam.tracking.paths import fill_path
from crosscam.tracking.tracker import Step, Tracker
from crosscam.video.frame import Frame

UPDATE_PERIOD_S = 0.9
"""Leaves room for uneven steps within the promised second."""
TENTATIVE_ROWS = 100
"""What is kept of a track that stays tentative, such as a post that resembles a person."""
MAX_PIXEL_ASPECT = 4.0
"""No real format is near this; it keeps a damaged header from filling the memory."""

Draft = tuple[TrackUpdate, crops.Crop | None]
"""An update that lacks its sample, and the crop from which to make that."""


class Seen(NamedTuple):
    """A confirmed track at one moment."""

    track: int
    label: str
    xyxy: list[float]


@dataclass(slots=True)
class _Track:
    source: str
    selector: CropSelector
    number: int | None = None
    """Given on confirmation, so that false positives use none up."""
    sequence: int = 0
    votes: dict[int, float] = field(default_factory=dict)
    rows: list[tuple[float, ...]] = field(default_factory=list)
    """Detections as (frame, time_s, x1, y1, x2, y2, score). After an update, the first was already sent."""

    @property
    def label(self) -> int:
        return max(self.votes, key=self.votes.__getitem__)


class CameraTracks:
    """Follows one sequence: footage from one camera with no gap in it."""

    def __init__(
        self,
        first: Frame,
        labels: Sequence[str],
        kinds: Sequence[str],
        next_number: int,
        numbered: bool = False,
        adaptive: bool = False,
        score_power: float | None = None,
    ) -> None:
        """With `numbered`, detections come with another tracker's numbers, which are followed.

        With `adaptive`, only as many frames are due as the tracks need.
        """
        self.next_number = next_number
        self.numbers: dict[int, int] = {}
        """The confirmed track of each detection in the last detection pass, by its index."""
        self.picture_wh = _square_pixel_wh(first)
        """The size at which the models should see the frames. They miss many people who are squeezed."""
        self._frame_wh = first.size_wh
        self._to_source = np.divide(first.size_wh * 2, self.picture_wh * 2)
        self._camera, self._labels, self._kinds = first.camera, labels, kinds
        self._tracker = ExternalTracker(kinds) if numbered else Tracker(kinds, self.picture_wh, score_power)
        self._tracks: dict[int, _Track] = {}
        self._budget = CropBudget()
        self._frames: list[tuple[int, float, float]] = []
        """Each frame for which a row may still be needed, as `fill_path` takes them."""
        self._detected_s = self._checked_s = self._updated_s = first.time_s
        """The latest frame that the tracker saw, that was due, and that gave updates."""
        self._adaptive, self._interval_s = adaptive, 0.0

    @property
    def is_empty(self) -> bool:
        return not self._tracks

    def continues_with(self, frame: Frame) -> bool:
        same_shape = frame.size_wh == self._frame_wh and _square_pixel_wh(frame) == self.picture_wh
        return same_shape and not frame.after_gap

    def skip(self, frame: Frame, shown_s: float | None = None) -> None:
        """Note a frame with no detection pass. A copy gives the time at which its picture first came.

        Any that a live camera left out before it are spread evenly, and get rows too.
        """
        if self._frames:
            index, time_s, _ = self._frames[-1]
            for missing in range(index + 1, frame.index):
                missing_s = time_s + (frame.time_s - time_s) * (missing - index) / (frame.index - index)
                self._frames.append((missing, missing_s, missing_s))
        self._frames.append((frame.index, frame.time_s, frame.time_s if shown_s is None else shown_s))

    def is_due(self, frame: Frame, frame_step_s: float) -> bool:
        """Whether this frame is nearer than the next to the time for a detection pass."""
        return frame.time_s + frame_step_s / 2 - self._checked_s >= self._interval_s

    def expected(self, time_s: float) -> Detections:
        """The boxes in the picture where tracks need the detector, whether or not anything changes there."""
        assert isinstance(self._tracker, Tracker)
        return self._tracker.expected(time_s)

    def seen(self, time_s: float) -> list[Seen]:
        """The confirmed tracks where their motion puts them at `time_s`, at or after the last detection."""
        if not self._tracks:
            return []
        assert isinstance(self._tracker, Tracker)
        keys, xyxy = self._tracker.predict(time_s)
        tracks = (self._tracks[key] for key in keys.tolist())
        return [
            Seen(track.number, self._labels[track.label], [x1, y1, x2, y2])
            for track, (x1, y1, x2, y2) in zip(tracks, self._in_source(xyxy).tolist(), strict=True)
            if track.number is not None and x1 < x2 and y1 < y2
        ]

    def rest(self, frame: Frame) -> bool:
        """Take a due frame in which nothing changed. False if it must be observed, for an update's sake."""
        if not self._tracks:
            self._frames.clear()
            self._updated_s = frame.time_s
        elif self._update_is_due(frame.time_s):
            return False
        self._checked_s = frame.time_s
        return True

    def observe(self, frame: Frame, picture: Picture, detections: Detections) -> list[Draft]:
        """Take what was detected in the frame's picture."""
        self.skip(frame)
        detections = replace(detections, xyxy=detections.xyxy.clip(0, self.picture_wh * 2))
        step = self._tracker.update(detections, frame.time_s, picture.thumbnail)
        self._budget.note_pass(int(step.confirmed.sum()))
        self.numbers = {}
        if len(step.key):
            self._record(frame, picture, detections[step.detection], step)
        drafts = self._drafts([self._tracks.pop(key) for key in step.ended], frame.time_s, ended=True)
        if self._adaptive and isinstance(self._tracker, Tracker):
            self._interval_s = self._tracker.detection_interval_s()
        if self._update_is_due(frame.time_s):
            drafts += self._drafts(list(self._tracks.values()), frame.time_s, ended=False)
            self._updated_s = frame.time_s
            oldest = min((track.rows[0][0] for track in self._tracks.values()), default=math.inf)
            self._frames = [row for row in self._frames if row[0] >= oldest]
        self._detected_s = self._checked_s = frame.time_s
        return drafts

    def end(self) -> list[Draft]:
        return self._drafts(list(self._tracks.values()), self._detected_s, ended=True)

    def _in_source(self, xyxy: Floats) -> Floats:
        return (xyxy * self._to_source).clip(0, self._frame_wh * 2)

    def _update_is_due(self, time_s: float) -> bool:
        next_s = time_s + max(time_s - self._checked_s, self._interval_s)
        return next_s - self._updated_s > UPDATE_PERIOD_S

    def _record(self, frame: Frame, picture: Picture, found: Detections, step: Step) -> None:
        kind = self._tracker.kind_of_label[found.label]
        occlusion = occluded_share(found.xyxy, kind).sum(axis=1).clip(max=1)
        quality = crops.quality(found.xyxy, found.score, occlusion, self.picture_wh)
        heading = crops.heading(step.velocity_xy, step.xyxy)
        frame_is_grey = cache(lambda: crops.is_grey(picture.thumbnail))

        def cut(view: View) -> crops.Crop:
            pixels = crops.cut_out(picture, view.xyxy)
            return crops.Crop(view.time_s, view.heading, view.quality, pixels, frame_is_grey())

        columns = (
            step.key,
            step.detection,
            step.confirmed,
            self._in_source(step.xyxy),
            found.score,
            found.label,
            found.xyxy,
            heading,
            quality,
            occlusion,
        )
        rows = zip(*(column.tolist() for column in columns), strict=True)
        for key, detection, confirmed, xyxy, score, label, *view in rows:
            track = self._tracks.get(key)
            if track is None:
                track = self._tracks[key] = _Track(frame.source, CropSelector(frame.time_s))
            elif track.rows[-1][1] < self._detected_s:
                track.selector.interrupt(self._detected_s)
            if confirmed and track.number is None:
                track.number = self.next_number
                self.next_number += 1
            if track.number is not None:
                self.numbers[detection] = track.number
            track.votes[label] = track.votes.get(label, 0) + score
            track.rows.append((frame.index, frame.time_s, *xyxy, score))
            track.selector.offer(View(frame.time_s, *view), cut)

    def _drafts(self, tracks: list[_Track], time_s: float, ended: bool) -> list[Draft]:
        frames = np.array(self._frames if tracks else ())
        drafts = []
        for track in tracks:
            if track.number is None:
                del track.rows[:-TENTATIVE_ROWS]
        confirmed = [track for track in tracks if track.number is not None]
        chosen = self._budget.take([track.selector for track in confirmed], time_s, ended)
        for track, crop in zip(confirmed, chosen, strict=True):
            assert track.number is not None
            update = TrackUpdate(
                camera=self._camera,
                track=track.number,
                sequence=track.sequence,
                kind=self._kinds[track.label],
                label=self._labels[track.label],
                source=track.source,
                frame_wh=self._frame_wh,
                path=fill_path(np.array(track.rows), frames)[min(track.sequence, 1) :],
                samples=(),
                model_hash="",
                ended=ended,
            )
            drafts.append((update, crop))
            track.sequence += 1
            del track.rows[:-1]
        return drafts


def _square_pixel_wh(frame: Frame) -> tuple[int, int]:
    width, height = frame.size_wh
    return math.ceil(width * min(frame.pixel_aspect, MAX_PIXEL_ASPECT)), height
