"""One live camera: a thread that keeps it connected, a thread that decodes, and a short queue of frames."""

import logging
import math
import threading
import time
from collections import deque
from dataclasses import dataclass, replace
from functools import partial
from queue import SimpleQueue
from typing import NamedTuple

import av

from crosscam.core.streams import Stream
from crosscam.video import rtsp
from crosscam.video.clock import FrameTimes, SiteClock
from crosscam.video.frame import Frame, HardwareDecoder
from crosscam.video.logins import HOLD_S, LoginGate, Outcome, wait_turn
from crosscam.video.picture import DecodedPicture, Orientation
from crosscam.video.recording import GAP_S
from crosscam.video.rtsp import Connection, Decoder, LoginError, StreamError

log = logging.getLogger(__name__)

FIRST_RETRY_S = 0.5
LONGEST_RETRY_S = 15.0
STEADY_S = 5.0
"""A connection that lasted this long starts the back-off afresh."""
PICTURE_WAIT_S = 30.0
"""A camera that sends packets but no whole picture for this long is down."""
LONGEST_KEYFRAME_WAIT_S = 300.0
"""The connection is kept this long, since a new one might miss the keyframe again."""
_KEYFRAMES_TRIED = 3
FRAME_WAIT_S = 0.15
"""Long enough to ride out one run of the detector. A frame that is older gives way to a newer one."""
PACKET_WAIT_S = 0.8
"""If decoding is this far behind, it skips to a keyframe."""
ENOUGH_FPS = 4.0
"""The usual rate of detection passes. Skipping frames costs nothing while so many are left."""
_MOST_WAITING_FRAMES = 12
_RATE_WINDOW_S = 5.0
_CONNECTING = "connecting"
SLOW_TO_ANSWER = f"no answer or no video yet; waiting up to {rtsp.HANDSHAKE_S:g} s for the handshake"
_KEYFRAME_FIX = "Set the camera's keyframe interval to 1 or 2 s, with its smart codec and encryption off"
_HELD = f"authentication failed on this host; to avoid a lock-out, logins wait {HOLD_S / 60:g} minutes"


@dataclass(frozen=True, slots=True)
class Notice:
    """A camera came up or went down."""

    camera: str
    up: bool
    time_s: float
    reason: str = ""


@dataclass(slots=True)
class CameraStatus:
    up: bool = False
    reason: str = _CONNECTING
    """Why it is not up."""
    fps: float = 0.0
    """Frames delivered per second, over the last few seconds."""
    lag_s: float = 0.0
    """The age of the last frame when its processing finished."""
    frames: int = 0
    """Delivered to the pipeline."""
    skipped: int = 0
    """Decoded, but passed over for a newer one."""
    dropped: int = 0
    """Not decoded, because decoding could not keep up."""
    overloaded: bool = False
    """In the last few seconds frames were dropped, or so many skipped that detection passes are rarer."""
    damaged: int = 0
    """Left out, because they or the frames they build on arrived incomplete."""
    reconnects: int = 0
    last_frame_s: float | None = None

    @property
    def has_only_failed(self) -> bool:
        return not (self.up or self.frames or self.reason == _CONNECTING)


class _Arrival(NamedTuple):
    decoder: Decoder
    packet: av.Packet
    after_loss: bool
    time_s: float


class Feed:
    """`changed` guards the queues and the status, and is notified of each new frame or notice.

    Hold it to call `has_news`, `take` and `status`.
    """

    def __init__(
        self,
        stream: Stream,
        first_index: int,
        clock: SiteClock,
        logins: LoginGate,
        changed: threading.Condition,
        hardware: HardwareDecoder | None,
    ) -> None:
        self.stream = stream
        # Daemons, because nothing but its time-out ends FFmpeg's wait for a silent camera.
        self.threads = [
            threading.Thread(target=self._receive, name=f"receive {stream.camera}", daemon=True),
            threading.Thread(target=self._decode, name=f"decode {stream.camera}", daemon=True),
        ]
        self._clock, self._logins, self._changed, self._hardware = clock, logins, changed, hardware
        self._closed = threading.Event()
        self._inbox: SimpleQueue[_Arrival | str | None] = SimpleQueue()
        """Packets; the reason when the camera is down; None at the close."""
        self._times, self._index = FrameTimes(), first_index
        self._last_picture_s = -math.inf
        self._is_shedding = False
        self._skipped_s = self._dropped_s = -math.inf
        self._was_down = first_index > 0
        """Since the last frame that was taken, in this run or an earlier one."""
        self._status = CameraStatus()
        self._frames: deque[Frame] = deque()
        self._notices: deque[Notice] = deque()
        self._taken_s: deque[float] = deque()
        self._announced: bool | None = None
        self._up_since_s: float | None = None

    def close(self) -> None:
        self._closed.set()
        self._inbox.put(None)

    def has_news(self) -> bool:
        return bool(self._frames or self._notices)

    def take(self, now_s: float) -> tuple[Notice | None, Frame | None]:
        """The next notice and the next frame. A frame never overtakes a notice."""
        notice = self._notices.popleft() if self._notices else None
        if notice and not notice.up:
            self._was_down |= self._status.frames > 0
            return notice, None
        if self._notices or not self._frames:
            return notice, None
        self._shed(now_s)
        frame, before_s = self._frames.popleft(), self._status.last_frame_s
        self._status.frames += 1
        self._status.last_frame_s = frame.time_s
        self._taken_s.append(now_s)
        while self._taken_s[0] < now_s - _RATE_WINDOW_S:
            self._taken_s.popleft()
        after_gap = self._was_down or (before_s is not None and frame.time_s - before_s > GAP_S)
        self._was_down = False
        return notice, replace(frame, after_gap=after_gap)

    def note_lag(self, lag_s: float) -> None:
        self._status.lag_s = max(0, lag_s)

    def status(self, now_s: float) -> CameraStatus:
        if not self._status.up or self._up_since_s is None:
            return replace(self._status, lag_s=0)
        since_s = max(self._up_since_s, now_s - _RATE_WINDOW_S)
        fps = sum(taken_s > since_s for taken_s in self._taken_s) / max(1, now_s - since_s)
        is_settled = self._up_since_s < since_s
        overloaded = self._dropped_s > since_s or (self._skipped_s > since_s and fps < ENOUGH_FPS)
        return replace(self._status, fps=fps, overloaded=is_settled and overloaded)

    def _receive(self) -> None:
        failures, retry_s = 0, FIRST_RETRY_S
        while wait_turn(self._logins, self.stream, failures, self._closed, partial(self._inbox.put, _HELD)):
            began_s = self._clock.now()
            try:
                self._relay()
            except LoginError as error:
                self._inbox.put(f"{error}. The next try is in {HOLD_S / 60:g} minutes")
            except StreamError as error:
                self._inbox.put(str(error))
            except Exception as error:
                self._inbox.put(_unexpected(error))
            failures = 0 if self._last_picture_s > began_s else failures + 1
            if self._last_picture_s > began_s + STEADY_S:
                retry_s = FIRST_RETRY_S
            self._closed.wait(retry_s)
            retry_s = min(2 * retry_s, LONGEST_RETRY_S)

    def _relay(self) -> None:
        """Connect, and pass packets on. This does nothing slow, so that it knows when each one came."""
        with self._connect() as connection:
            decoder, seen_s = connection.decoder(), self._last_picture_s
            since_s, keyframes, is_overdue = time.monotonic(), 0, False
            for packet, after_loss in connection.packets():
                if self._closed.is_set():
                    return
                if seen_s != self._last_picture_s:
                    seen_s, since_s, keyframes, is_overdue = self._last_picture_s, time.monotonic(), 0, False
                elif (waited_s := time.monotonic() - since_s) > PICTURE_WAIT_S:
                    if keyframes >= _KEYFRAMES_TRIED:
                        raise StreamError(
                            "keyframes arrive, but none can be decoded; is the stream encrypted?"
                        )
                    if waited_s > LONGEST_KEYFRAME_WAIT_S:
                        raise StreamError(
                            f"no usable keyframe for {LONGEST_KEYFRAME_WAIT_S:g} s. {_KEYFRAME_FIX}"
                        )
                    if not is_overdue:
                        is_overdue = True
                        self._inbox.put(
                            f"still waiting for a keyframe after {PICTURE_WAIT_S:g} s. {_KEYFRAME_FIX}"
                        )
                keyframes += packet.is_keyframe
                self._inbox.put(_Arrival(decoder, packet, after_loss, self._clock.now()))

    def _connect(self) -> Connection:
        """Only time tells a slow camera from a silent one, so either is reported while the wait goes on."""
        outcome = Outcome.UNKNOWN
        notice = threading.Timer(rtsp.TIMEOUT_S, self._inbox.put, [SLOW_TO_ANSWER])
        notice.daemon = True
        try:
            notice.start()
            connection = Connection(self.stream, self._hardware)
            outcome = Outcome.ACCEPTED
            return connection
        except LoginError:
            outcome = Outcome.REFUSED
            raise
        finally:
            notice.cancel()
            self._logins.report(self.stream, outcome)

    def _decode(self) -> None:
        while (arrival := self._inbox.get()) is not None:
            if isinstance(arrival, str):
                self._times.restart()
                self._announce(False, arrival)
                continue
            try:
                self._decode_packet(arrival)
            except Exception as error:
                # If this thread ended, the camera would seem up and its packets would pile up for ever.
                arrival.decoder.skip()
                self._announce(False, _unexpected(error))

    def _decode_packet(self, arrival: _Arrival) -> None:
        late = self._clock.now() - arrival.time_s > PACKET_WAIT_S
        pictures = None
        if late or arrival.after_loss:
            arrival.decoder.skip()
        else:
            pictures = arrival.decoder.decode(arrival.packet)
        self._dropped_s = arrival.time_s if late else self._dropped_s
        self._is_shedding = late or (self._is_shedding and pictures is None)
        for picture in pictures or ():
            self._offer(picture, arrival)
        if pictures is None and self._status.up:
            self._index += 1
            with self._changed:
                self._status.dropped += self._is_shedding
                self._status.damaged += not self._is_shedding

    def _offer(self, picture: av.VideoFrame, arrival: _Arrival) -> None:
        original = DecodedPicture(picture, Orientation().turned(self.stream.rotate))
        frame = Frame(
            self.stream.camera,
            self._index,
            self._times.place(arrival.decoder.stamp_s(picture), arrival.time_s),
            self.stream.address,
            original.size_wh,
            original.rgb,
            pixel_aspect=arrival.decoder.pixel_aspect ** (-1 if original.orientation.transpose else 1),
            original=original,
        )
        self._index += 1
        self._last_picture_s = arrival.time_s
        if not self._status.up:
            self._announce(True, "")
        with self._changed:
            self._frames.append(frame)
            self._shed(frame.time_s)
            self._changed.notify()

    def _shed(self, now_s: float) -> None:
        frames = self._frames
        while len(frames) > _MOST_WAITING_FRAMES or (
            len(frames) > 1 and frames[0].time_s < now_s - FRAME_WAIT_S
        ):
            frames.popleft()
            self._status.skipped, self._skipped_s = self._status.skipped + 1, now_s

    def _announce(self, up: bool, reason: str) -> None:
        camera, status, now_s = self.stream.camera, self._status, self._clock.now()
        if self._closed.is_set() or (reason == _HELD and status.reason.startswith("authentication")):
            return
        if reason == SLOW_TO_ANSWER and status.reason != _CONNECTING:
            return
        if up:
            log.info("Camera %s is up (%s)", camera, self.stream.address)
        elif reason != status.reason:
            log.warning("Camera %s is down (%s): %s", camera, self.stream.address, reason)
        with self._changed:
            status.up, status.reason = up, reason
            if up:
                status.reconnects += self._up_since_s is not None
                self._up_since_s = now_s
            else:
                status.skipped += len(self._frames)
                self._frames.clear()
            if up != self._announced:
                self._announced = up
                self._notices.append(Notice(camera, up, now_s, reason))
                self._changed.notify()


def _unexpected(error: Exception) -> str:
    """Names only the error's type, since its text may quote the address."""
    return f"unexpected {type(error).__name__}"
