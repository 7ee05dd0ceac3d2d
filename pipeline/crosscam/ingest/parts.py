"""Recordings in parts that are read side by side, by threads or on a cluster, and put back in order."""

import heapq
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, islice

from crosscam.core.boxes import iou
from crosscam.core.updates import TrackUpdate
from crosscam.ingest.batches import UpdateBatch
from crosscam.video.cutting import cut
from crosscam.video.recording import GAP_S, Position, Recording

SHORTEST_PART_S, LONGEST_PART_S = 30.0, 300.0
"""Each part learns anew what is still; and those that wait for an earlier one are lost if the run stops."""
LONG_SHARES = 1.5
"""A camera with less than so many readers' shares of the footage gains too little from being cut."""
SAME_OBJECT_IOU = 0.4


@dataclass(slots=True)
class Part:
    """Some of one camera's footage. Frame and track numbers are its reader's own."""

    recording: Recording
    batches: deque[UpdateBatch] = field(default_factory=deque)
    """What has been read, and waits for the camera's earlier parts."""
    finished: bool = False


def long_cameras(recordings: Sequence[Recording], readers: int) -> dict[str, float]:
    """Those that are worth cutting, with the length of each one's parts."""
    lengths_s = {each.camera: each.span_s[1] - each.span_s[0] for each in recordings}
    share_s = max(sum(lengths_s.values()) / readers, SHORTEST_PART_S)
    return {
        camera: min(share_s, LONGEST_PART_S)
        for camera, length_s in lengths_s.items()
        if length_s > LONG_SHARES * share_s
    }


class Schedule:
    """Hands out parts in order of time, and gives their batches as if each camera were read in one pass.

    Args:
        parts_s: The cameras to cut even within their files, as from `long_cameras`.
        others_s: The length of the other cameras' parts, which are whole files.
    """

    def __init__(
        self,
        recordings: Sequence[Recording],
        last_tracks: Mapping[str, int],
        parts_s: Mapping[str, float],
        others_s: float,
    ) -> None:
        self._cameras = {each.camera: _Camera(each, last_tracks.get(each.camera, 0)) for each in recordings}
        cuts = (cut(each, parts_s.get(each.camera, others_s), each.camera in parts_s) for each in recordings)
        coming = heapq.merge(*cuts, key=lambda part: part.span_s[0])
        ahead = list(islice(coming, 2))
        self.has_one_part, self._coming = len(ahead) < 2, chain(ahead, coming)
        self._next = next(self._coming, None)
        self._begun: list[list[Part]] = []

    def begin(self, readers: int, cameras: int = 1) -> Iterator[list[Part]]:
        """Work for more readers: for each, parts of up to so many cameras.

        Batches wait in memory for their camera's earlier parts, so only a few are handed out ahead.
        """
        self._begun = [work for work in self._begun if any(p.batches or not p.finished for p in work)]
        while self._next and len(self._begun) < 2 * readers:
            work: dict[str, Part] = {}
            while self._next and len(work) < cameras and (camera := self._next.camera) not in work:
                work[camera] = Part(self._next)
                self._cameras[camera].parts.append(work[camera])
                self._next = next(self._coming, None)
            self._begun.append(list(work.values()))
            yield self._begun[-1]

    def __bool__(self) -> bool:
        return bool(self._next or any(camera.parts for camera in self._cameras.values()))

    def ready(self) -> Iterator[UpdateBatch]:
        for camera in self._cameras.values():
            yield from camera.ready()


class _Camera:
    """Gives its parts' batches in order, with frames and tracks numbered on from those before."""

    def __init__(self, recording: Recording, last_track: int) -> None:
        self.parts: deque[Part] = deque()
        self._name, self._last, self._last_track = recording.camera, recording.after, last_track
        self._shift: int | None = None
        """From its reader's frame numbers to the camera's. None after a cut, where every track has ended."""
        self._tracks: dict[int, tuple[int, TrackUpdate]] = {}
        """By the reader's number: how many updates a track had before the cut, and its latest."""
        self._cut_short: list[TrackUpdate] = []
        """The last updates of the tracks that reached the last cut."""

    def ready(self) -> Iterator[UpdateBatch]:
        while self.parts:
            while self.parts[0].batches:
                yield self._renumbered(self.parts[0].batches.popleft(), self.parts[0].recording)
            if not self.parts[0].finished:
                return
            self.parts.popleft()

    def _renumbered(self, batch: UpdateBatch, part: Recording) -> UpdateBatch:
        if spans := batch.coverage.get(self._name):
            if self._shift is None:
                self._shift = self._last.index + 1 - spans[0].first_frame
                if spans[0].start_s - self._last.time_s > GAP_S + 1 / part.segments[0].fps:
                    spans[0] = spans[0]._replace(after_gap=True)
                if spans[0].after_gap:
                    self._cut_short = []
            shift = self._shift
            spans[:] = (
                s._replace(first_frame=s.first_frame + shift, last_frame=s.last_frame + shift) for s in spans
            )
            self._last = Position(spans[-1].last_frame, spans[-1].end_s)
        batch.updates = list(map(self._continued, batch.updates))
        if self._name in batch.ended:
            latest = (update for _, update in self._tracks.values())
            self._cut_short = [update for update in latest if update.path["frame"][-1] == self._last.index]
            self._shift = None
        self._tracks = {track: each for track, each in self._tracks.items() if not each[1].ended}
        return batch

    def _continued(self, update: TrackUpdate) -> TrackUpdate:
        track, path = update.track, update.path.copy()
        path["frame"] += self._shift
        update = replace(update, path=path)
        earlier, before = self._tracks.get(track) or self._begin(update)
        update = replace(update, track=before.track, sequence=earlier + update.sequence)
        # With no rows, those of the update before tell where the track is.
        self._tracks[track] = earlier, update if len(path) else replace(update, path=before.path)
        return update

    def _begin(self, first: TrackUpdate) -> tuple[int, TrackUpdate]:
        """A track goes on over a cut if one box alone overlaps its first. Other joins are the matcher's."""
        row = first.path[:1]
        same = [
            place
            for place, each in enumerate(self._cut_short)
            if (each.kind, each.frame_wh) == (first.kind, first.frame_wh)
            and each.path["frame"][-1] + 1 == row["frame"][0]
            and iou(each.path["xyxy"][-1:], row["xyxy"]).item() >= SAME_OBJECT_IOU
        ]
        if len(same) == 1:
            before = self._cut_short.pop(same[0])
            return before.sequence + 1, before
        self._last_track += 1
        return 0, replace(first, track=self._last_track)
