"""`crosscam.Site`: another program pushes frames, boxes or embeddings, and gets identities back."""

import math
import threading
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import TypeAdapter, ValidationError

from crosscam.api.camera import Push, PushedCamera
from crosscam.api.models import LazyModels
from crosscam.api.results import FrameResult, News, Tracked, TrackletResult
from crosscam.core.config import SiteConfig, StrPath, site_config
from crosscam.core.errors import CrosscamError, InputError
from crosscam.core.events import Event, EventSink
from crosscam.core.host_arrays import Colour, read_numbers, read_rgb
from crosscam.core.validation import describe_faults
from crosscam.detection.converters import Labels, read_boxes
from crosscam.ingest.batches import BatchBuilder, UpdateBatch
from crosscam.ingest.cameras import CameraGroup
from crosscam.ingest.models import choose_models, model_marks
from crosscam.ingest.writer import PUSHED
from crosscam.outputs.days import EARLIEST_DATE_S
from crosscam.run.finalising import MatchingSettings
from crosscam.run.sessions import open_session
from crosscam.run.tracklet_file import MAX_TIME_S, MAX_WIDTH, Name, Record, Roster, kind_of, too_wide
from crosscam.store.state import Job
from crosscam.video.frame import TIME_DECIMALS, Frame
from crosscam.video.reader import LARGEST_BATCH, FrameBatch
from crosscam.video.recording import Position

_MATCHING_PERIOD_S = 0.25
"""Frames that bring no update only age the tracks, which need not be checked more often."""
_NAME: TypeAdapter[str] = TypeAdapter(Name)


class Site:
    """A set of cameras whose objects share identities. Use it in a `with` block, or call `close`.

    Push the cameras together, in about the order of time. Any thread may push; frames that wait for
    their turn together share a batch of the models. A call that raises `InputError` has changed nothing.

    Args:
        config: A site config or its path. Its sources are not read.
        out: A folder for the store and the outputs, to be searched or served later. Opening it again
            carries the site on. With none, nothing is kept.
        sinks: Each gets every event, as do those in the config.
        learned_from: The folder of an earlier run on this site, whose learned matching is the starting point.
    """

    def __init__(
        self,
        config: SiteConfig | StrPath | None = None,
        *,
        out: StrPath | None = None,
        sinks: Iterable[EventSink] = (),
        learned_from: StrPath | None = None,
    ) -> None:
        self._config = site = choose_models(site_config(config))
        job: Job = {
            "sources": {PUSHED: "by a host"},
            "models": model_marks(site),
            "classes": site.classes,
        }
        with ExitStack() as stack:
            settings = MatchingSettings.of(site if config else None, learned_from, out)
            opening = open_session(out, site, job=job, sinks=sinks, settings=settings)
            self._session = stack.enter_context(opening)
            self._models = LazyModels(site, self._session)
            self._closing: ExitStack | None = stack.pop_all()
        self._cameras: dict[str, PushedCamera] = {}
        self._last_tracks = self._session.last_tracks()
        self._linked: set[str] = set()
        self._widths: dict[str, int] = {}
        self._roster = Roster()
        self._matched_s = -math.inf
        self._lock = threading.RLock()
        self._pushes: deque[Push] = deque()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        # An interrupt in mid-push fails the session, whose complaint must not take the interrupt's place.
        with suppress(CrosscamError) if failure else nullcontext():
            self.close()

    def push(
        self,
        camera: str,
        time_s: float,
        image: NDArray[np.uint8],
        detections: Any = None,
        *,
        colour: Colour,
        labels: Labels | None = None,
        tracks: ArrayLike | None = None,
    ) -> FrameResult:
        """Take a camera's next frame. Neither it nor the detections are kept or altered.

        Args:
            time_s: When it was taken, on a clock that all cameras share. It must rise within a camera.
            image: uint8, of shape (height, width, 3).
            detections: An Ultralytics `Results`, a supervision `Detections`, or rows of
                x1, y1, x2, y2[, score[, class]] in pixels. With none, crosscam detects by itself.
            colour: The order of the image's channels: `bgr` from OpenCV and Ultralytics, else usually `rgb`.
            labels: The class of every box, or the class names by number, where the detections have none.
            tracks: Your tracker's number for each box, where the detections have none; negative for none yet.
        """
        camera, time_s, rgb = _read_camera(camera), _read_time_s(time_s), read_rgb(image, colour)
        boxes = None if detections is None else read_boxes(detections, rgb.shape[:2], labels, tracks)
        if boxes is None and not (labels is None and tracks is None):
            raise InputError("`labels` or `tracks` came without detections. Expected the boxes too.")
        push = Push(camera, time_s, rgb, boxes)
        self._pushes.append(push)
        try:
            with self._turn():
                while not push.result.done():
                    self._take_pushes()
            return push.result.result()
        finally:
            push.result.cancel()

    def push_tracklet(
        self, camera: str, start_s: float, end_s: float, embedding: ArrayLike, *, label: str = "person"
    ) -> TrackletResult:
        """Name, at once, one whole passage through a camera that is known only by a vector.

        The vectors of one kind of object must all come from one model; their scale does not matter.
        """
        camera, start_s, end_s = _read_camera(camera), _read_time_s(start_s), _read_time_s(end_s)
        vector = read_numbers(embedding, "The embedding", "one vector")
        if vector.ndim != 1 or len(vector) < 2:
            raise InputError(
                f"The embedding has the shape {vector.shape}. Expected one vector, such as (512,)."
            )
        if len(vector) > MAX_WIDTH:
            raise InputError(f"The embedding {too_wide(len(vector))}.")
        fields = {"label": label, "start_s": start_s, "end_s": end_s, "embedding": vector.tolist()}
        try:
            record = Record.model_validate({"camera": camera, "track": PUSHED, **fields})
        except ValidationError as error:
            raise InputError(f"The tracklet in {camera}: {describe_faults(error)}.") from None
        with self._turn():
            self._check_clock(end_s)
            if camera in self._cameras:
                raise InputError(f"{camera} has been sent frames. Expected more of those, or another camera.")
            # A program's camera keeps the exact name by which `push` and `end` know it.
            record = self._roster.respelt(record).model_copy(update={"camera": camera})
            if (kind := kind_of(record.label, self._config.classes)) is None:
                return TrackletResult([], None, None)
            if len(vector) != (width := self._widths.get(kind, len(vector))):
                raise InputError(f"The embedding has {len(vector)} numbers. Expected {width}, as before.")
            try:
                self._roster.add(record)
            except InputError as error:
                raise InputError(f"The tracklet in {camera}: {error}") from None
            self._widths[kind] = width
            self._linked.add(camera)
            track = self._last_tracks[camera] = self._last_tracks.get(camera, 0) + 1
            events = self._session.record(UpdateBatch(tracklets=[record.tracklet(track, kind)]))
            events += self._session.match()
            return TrackletResult(events, track, events[-1].identity)

    def end(self, camera: str | None = None) -> News:
        """End the tracks of one camera, or of all, as when it goes down. It may be pushed again later.

        Ending all also matches the latest tracks once more, as closing does.
        """
        with self._turn():
            known = sorted({*self._cameras, *self._linked})
            if camera is not None and _read_camera(camera) not in known:
                raise InputError(f"Nothing was pushed as '{camera}'. Expected one of {known}.")
            batch = UpdateBatch()
            for name, pushed in self._cameras.items():
                if camera in (None, name):
                    builder = BatchBuilder(pushed.group)
                    builder.add(FrameBatch(ended=[name]))
                    batch.extend(builder.flush())
                    pushed.is_ended, pushed.is_numbered = True, False
            events = self._session.record(batch)
            return News(events + (self._session.finish() if camera is None else self._session.match()))

    def close(self) -> None:
        """End all tracks and write the outputs. To hear of merges and changes, call `end` first."""
        with self._lock:
            if self._closing:
                with self._closing:
                    try:
                        self.end()
                    finally:
                        self._closing = None

    @contextmanager
    def _turn(self) -> Iterator[None]:
        with self._lock:
            if not self._closing:
                raise CrosscamError("This site is closed. Open another on the same folder to carry on.")
            yield

    def _take_pushes(self) -> None:
        """The frames that threads have pushed while waiting for their turns, as one batch for the models."""
        taken: dict[str, Push] = {}
        try:
            builders: dict[CameraGroup, BatchBuilder] = {}
            frames: dict[CameraGroup, list[Frame]] = defaultdict(list)
            while self._pushes and self._pushes[0].camera not in taken and len(taken) < LARGEST_BATCH:
                if (push := self._pushes.popleft()).result.set_running_or_notify_cancel():
                    taken[push.camera] = push
                    try:
                        self._check_clock(push.time_s, [each.time_s for each in taken.values()][:-1])
                        self._admit(push, builders, frames)
                    except InputError as error:
                        taken.pop(push.camera).result.set_exception(error)
            batch = UpdateBatch()
            for group, builder in builders.items():
                builder.add(FrameBatch(frames[group]))
                batch.extend(builder.flush())
            events = self._record(batch) if taken else []
            for push in taken.values():
                push.result.set_result(FrameResult(events, self._objects(push)))
                events = []
        finally:
            for push in taken.values():
                if not push.result.done():
                    push.result.set_exception(CrosscamError("Another thread's push, in one batch, failed."))

    def _admit(
        self, push: Push, builders: dict[CameraGroup, BatchBuilder], frames: dict[CameraGroup, list[Frame]]
    ) -> None:
        self._check_order(push.camera, push.time_s)
        pushed, found = self._camera(push.camera, has_boxes=push.boxes is not None), None
        if push.boxes:
            found, push.positions = self._models.detections(push.boxes, pushed.is_numbered)
        self._cameras[push.camera] = pushed
        builder = builders.setdefault(pushed.group, BatchBuilder(pushed.group))
        if found is not None and found.track is not None and not pushed.is_numbered:
            # Our tracker's tracks end, and the host's numbers are followed from here on.
            builder.add(FrameBatch(ended=[push.camera]))
            pushed.is_numbered = True
        frames[pushed.group].append(pushed.next_frame(push.rgb, push.time_s, found))

    def _record(self, batch: UpdateBatch) -> list[Event]:
        events = self._session.record(batch)
        if batch.updates or self._session.now_s > self._matched_s + _MATCHING_PERIOD_S:
            self._matched_s = self._session.now_s
            events += self._session.match()
        return events

    def _check_clock(self, time_s: float, unrecorded_s: Iterable[float] = ()) -> None:
        now_s = max([self._session.now_s, *unrecorded_s])
        if now_s > -math.inf and (time_s > EARLIEST_DATE_S) != (now_s > EARLIEST_DATE_S):
            raise InputError(
                f"The time is {time_s:.3f}, and the site's clock is at {now_s:.3f}. Expected one clock "
                "for all cameras: either Unix times, or seconds from the start."
            )

    def _check_order(self, camera: str, time_s: float) -> None:
        if time_s <= (last_s := self._last(camera).time_s):
            message = (
                f"The time of {camera} is {time_s:.3f}. Expected one after its last frame's, {last_s:.3f}."
            )
            if camera not in self._cameras:
                message += f" That was pushed to {self._session.store.folder} before: choose another `out`."
            raise InputError(message)

    def _last(self, camera: str) -> Position:
        return (
            self._cameras[camera].last if camera in self._cameras else self._session.writer.position(camera)
        )

    def _camera(self, camera: str, has_boxes: bool) -> PushedCamera:
        if camera in self._linked:
            raise InputError(f"{camera} has been sent tracklets. Expected more of those, or another camera.")
        pushed = self._cameras.get(camera)
        if pushed is None:
            group = self._models.following if has_boxes else self._models.detecting
            return PushedCamera(camera, group, self._last(camera))
        if (pushed.group is self._models.following) != has_boxes:
            raise InputError(
                f"{camera} has been sent frames {'without' if has_boxes else 'with'} detections. "
                "Expected the same each time: give an empty list where nothing was found, "
                "and leave out frames that were not searched."
            )
        return pushed

    def _objects(self, push: Push) -> list[Tracked]:
        pushed, boxes, positions = self._cameras[push.camera], push.boxes, push.positions

        def tracked(xyxy: list[float], label: str, track: int | None) -> Tracked:
            return Tracked(tuple(xyxy), label, track, track and self._session.identity(pushed.name, track))

        if boxes is None:
            return [tracked(each.xyxy, each.label, each.track) for each in pushed.group.seen(pushed.name)]
        tracks = {positions[index]: track for index, track in pushed.group.track_numbers(pushed.name).items()}
        rows = enumerate(zip(boxes.xyxy.tolist(), boxes.labels, strict=True))
        return [tracked(xyxy, label, tracks.get(position)) for position, (xyxy, label) in rows]


def _read_camera(camera: object) -> str:
    try:
        return _NAME.validate_python(camera, strict=True)
    except ValidationError as error:
        raise InputError(f"The camera: {describe_faults(error)}. Expected its name, as text.") from None


def _read_time_s(time_s: Any) -> float:
    is_number = isinstance(time_s, Real) and not isinstance(time_s, bool)
    if not (is_number and abs(time_s) <= MAX_TIME_S):
        raise InputError(
            f"The time is {time_s!r:.60}. Expected seconds, not milliseconds: from the start of the footage, "
            "or as time.time() and datetime.timestamp() give them."
        )
    return round(float(time_s), TIME_DECIMALS)
