"""Decoding one video file."""

import functools
import logging
import math
import os
import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from itertools import dropwhile, pairwise, takewhile
from pathlib import Path
from typing import Self

import av
import av.logging
from av.format import Flags
from av.stream import Disposition

from crosscam.core.errors import InputError
from crosscam.video.frame import TIME_DECIMALS, HardwareDecoder
from crosscam.video.gops import Read, gops
from crosscam.video.nonreference import NonReferenceSkipper
from crosscam.video.recording import Keyframe
from crosscam.video.stillness import Stillness
from crosscam.video.timing import BURST_STEP_S, MPEG_WRAP_S, Item, Stamped, evened, rising_times

# Self-contained video formats only. FFmpeg would also play pictures, text, and lists of files or addresses.
_FORMATS = (
    "asf,av1,avi,dhav,dv,flv,h264,hevc,hxvs,ifv,ivf,live_flv,m4v,matroska,mov,mpeg,mpegts,mpegvideo,mpjpeg,"
    "mxf,mxg,nut,obu,ogg,vvc,yuv4mpegpipe"
)
_WRAPPING_FORMATS = {"mpeg", "mpegts"}
_DECODE_ORDER_FORMATS = {"asf", "avi"}
_TIMED_FORMATS = ("mov", "matroska", "mpegts")
"""Each packet has its own time, so a frame's place is known without decoding it."""
_SKIPPABLE_CODECS = {"h264", "hevc"}
_STEADY_FRAMES = 32
"""More than a decoder holds back, and enough for the usual step between frames to be learned."""
_LONGEST_SEARCH_S = 3600
"""A file with no place to begin for so long is not scanned to its end."""
_STILL_BRANDS = {"avif", "heic", "heix", "mif1"}
_TS_PACKET_BYTES = (188, 192, 204)
_UNSTATED_FPS = 25
_FASTEST_FPS = 300
_REORDER_S = 0.5
_LONGEST_KEYFRAME_WAIT_S = 30
# An MPEG stream's stated length is its last timestamp less its first, wrong if the clock restarted between.
# Counting its frames is right, but reads the whole file.
_ALWAYS_COUNT_BYTES = 64 << 20
_LONGEST_TRUSTED_S = 6 * 3600

# FFmpeg hides most damage and tells only its log, where recorders' harmless quirks are errors too.
DAMAGE = re.compile(
    "error while decoding MB|missing reference picture|co located POCs unavailable"  # H.264
    "|could not find ref with POC|invalid undecodable NALU"  # H.265
    "|partial file|ended prematurely|EBML number|exceeds containing master",  # MP4 and Matroska
    re.IGNORECASE,
)

_Picture = Stamped[av.VideoFrame | None]


@functools.cache
def listen_to_ffmpeg() -> None:
    """Not on import, since this holds for the whole process, and a host may only be pushing frames."""
    av.logging.set_level(av.logging.WARNING)
    av.logging.set_skip_repeated(False)
    logging.getLogger("libav").addHandler(logging.NullHandler())
    logging.getLogger("libav").propagate = False


class UnreadableError(InputError):
    def __init__(self, path: Path, cause: str) -> None:
        super().__init__(f"{path}: {cause}. Name a video file or a folder of them.")
        self.cause = cause


class VideoFile:
    """An open file, good for one pass. Any thread may use it, one at a time.

    The pass begins at `first`, one of its `keyframes`. If seeking misses that, there are no pictures.
    """

    def __init__(
        self, path: Path, hardware: HardwareDecoder | None = None, first: Keyframe | None = None
    ) -> None:
        self.damage = ""
        """The first sign of damage that decoding has met, and when."""
        self.may_be_cut = False
        """The last packet has been read, in a format that would not show a cut between packets."""
        self._first, self._time_s, self._has_started = first, first.time_s if first else 0.0, False
        listen_to_ffmpeg()
        with ExitStack() as stack, av.logging.Capture() as log:
            try:
                self.status = path.stat()
                if not self.status.st_size or not path.is_file():
                    raise UnreadableError(path, "the file is empty")
                # A bare descriptor has no name, so FFmpeg judges by content and sees no protocol or pattern.
                descriptor = stack.enter_context(path.open("rb", buffering=0)).fileno()
                file = stack.enter_context(os.fdopen(descriptor, "rb", closefd=False))
                options = {"format_whitelist": _FORMATS, "protocol_whitelist": "none"}
                hwaccel = hardware() if hardware else None
                self._container = stack.enter_context(
                    av.open(file, "r", container_options=options, hwaccel=hwaccel)
                )
            except av.FFmpegError:
                unfinished = any("moov atom not found" in message for _, _, message in log)
                cause = "the recording was cut off before its index" if unfinished else "not a video file"
                raise UnreadableError(path, cause) from None
            except OSError as error:
                raise UnreadableError(path, str(error.strerror).lower()) from None
            streams = [
                s for s in self._container.streams.video if Disposition.attached_pic not in s.disposition
            ]
            if not streams or self._container.metadata.get("major_brand") in _STILL_BRANDS:
                raise UnreadableError(path, "not a video file")
            self._stream = streams[0]
            if self._stream.codec_context is None:
                raise UnreadableError(path, "its video codec is unknown, or the video is encrypted")
            self._resources = stack.pop_all()
        # Cameras are decoded side by side, and the log of a decoder's own threads could not be told apart.
        self._stream.codec_context.thread_count = 1
        self._format = self._container.format.name
        bare = Flags.no_timestamps in Flags(self._container.format.flags)
        rate = self._stream.codec_context.framerate if bare else self._stream.guessed_rate
        self.rate_is_assumed = bare and not rate
        self.fps = float(rate or _UNSTATED_FPS)
        mean_fps = float(self._stream.average_rate or 0)
        self._burst_step_s = (
            min(BURST_STEP_S, 0.25 / mean_fps) if 0 < mean_fps < _FASTEST_FPS else BURST_STEP_S
        )
        self._leading_packets = 0
        """Those before the first picture."""
        self._is_timed = self._format.startswith(_TIMED_FORMATS) and self._stream.start_time is not None
        self.pixel_aspect = float(self._stream.sample_aspect_ratio or 1)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._resources.close()

    def pictures(
        self, skip_nonreference: bool = False, since_s: float = 0, stillness: Stillness | None = None
    ) -> Iterator[tuple[float, _Picture]]:
        """All that can be decoded, each picture with its time since the start of the video.

        With `skip_nonreference`, some after the first may be None: they were passed over to save time.
        With `stillness`, a GOP in which nothing moves is its keyframe's picture, repeated.
        Most of those before `since_s` are left out.
        """
        lead_s = None
        reads = self._packets_for(since_s) if since_s > 0 else self._packets()
        skipper = NonReferenceSkipper(self._stream, self.fps if skip_nonreference else 0)
        if stillness and self._is_timed and self._stream.codec_context.name in _SKIPPABLE_CODECS:
            frames = self._decode_moving(reads, skipper, stillness)
        else:
            frames = self._decode(reads, skipper)
        for time_s, stamped in self._timed(frames):
            if lead_s is None:
                lead_s = self._lead_s(stamped.stamp_s)
            self._time_s = lead_s + time_s
            yield self._time_s, stamped

    def keyframes(self, start_s: float, start_pts: int | None) -> Iterator[Keyframe]:
        """Those amid frames whose times are just as stamped, found without decoding.

        The arguments are the time and the stamp of the file's first picture.
        """
        timed = takewhile(lambda gop: self._is_timed and gop.is_timed, gops(self._packets()))
        packets = dropwhile(lambda each: each.pts != start_pts, (each for gop in timed for each in gop.shown))
        steady: deque[tuple[float, av.Packet]] = deque(maxlen=_STEADY_FRAMES)
        offset_s, found_s = math.inf, 0.0
        for time_s, (stamp_s, _, packet) in self._timed(self._stamped(p.pts, p.duration, p) for p in packets):
            assert stamp_s is not None
            if abs(time_s - stamp_s - offset_s) > 10**-TIME_DECIMALS:
                steady.clear()
            offset_s = time_s - stamp_s
            steady.append((start_s + time_s, packet))
            if len(steady) == _STEADY_FRAMES and (key := steady[1][1]).is_keyframe and key.pos is not None:
                assert key.pts is not None
                found_s = time_s
                yield Keyframe(steady[1][0], key.pts, key.pts if key.dts is None else key.dts, key.pos)
            elif time_s - found_s > _LONGEST_SEARCH_S:
                return

    def stated_length(self) -> tuple[float, int] | None:
        """Seconds and (roughly) frames, where the file states them and can be believed."""
        duration_s = self._seconds(self._stream.duration)
        if tag := re.fullmatch(r"(\d+):(\d+):(\d+\.?\d*)", self._stream.metadata.get("DURATION", "")):
            end_s = int(tag[1]) * 3600 + int(tag[2]) * 60 + float(tag[3])
            duration_s = end_s - (self._seconds(self._stream.start_time) or 0)
        if not duration_s or duration_s < 0 or self._format == "asf":
            return None
        small = (self._container.size or 0) < _ALWAYS_COUNT_BYTES
        if self._format in _WRAPPING_FORMATS and (small or duration_s > _LONGEST_TRUSTED_S):
            return None
        # A stated count includes frames that an edit hides, and the empty ones that pad an AVI file.
        frames = max(1, round(duration_s * self.fps))
        return duration_s, min(frames, self._stream.frames or frames)

    def counted_length(self) -> tuple[float, int]:
        """Seconds and frames, from reading the whole file without decoding it."""
        packets = (
            self._stamped(packet.dts, packet.duration, None) for packet, _ in self._packets() if packet
        )
        end_s, frames = 0.0, 0
        for time_s, stamped in rising_times(packets, self._format in _WRAPPING_FORMATS):
            end_s, frames = time_s + stamped.period_s, frames + 1
        return end_s, frames

    def _timed(self, frames: Iterable[Stamped[Item]]) -> Iterator[tuple[float, Stamped[Item]]]:
        return evened(rising_times(frames, self._format in _WRAPPING_FORMATS), self._burst_step_s)

    def _demux(self) -> Iterator[av.Packet]:
        if not (first := self._first):
            yield from self._container.demux(self._stream)
            return
        self._container.seek(first.dts, stream=self._stream)
        packets = self._container.demux(self._stream)
        packet = next((each for each in packets if (each.pos or 0) >= first.position), None)
        if packet is not None and (packet.pos, packet.pts) == (first.position, first.pts):
            yield packet
            # In an open GOP, the frames that are shown before the keyframe need the GOP before.
            yield from dropwhile(lambda each: each.pts is not None and each.pts < first.pts, packets)

    def _packets(self) -> Iterator[Read]:
        """The video's packets, and then None."""
        packets, damage = self._demux(), ""
        recent: deque[av.Packet] = deque(maxlen=3)
        while True:
            with av.logging.Capture() as log:
                try:
                    packet = next(packets, None)
                except (av.FFmpegError, OSError) as error:
                    packet, damage = None, damage or str(error.strerror)
            damage = damage or _logged_damage(log)
            if packet is None:
                break
            if packet.size:
                recent.append(packet)
                yield Read(packet, damage or ("data is missing" if self._lost_data(recent) else ""))
                damage = ""
        if self._format == "mpegts" and all((self._container.size or 0) % n for n in _TS_PACKET_BYTES):
            damage = damage or "it ends inside a packet"
        yield Read(None, damage)

    def _packets_for(self, since_s: float) -> Iterator[Read]:
        """Those up to the second keyframe, which fix the start, and from the last before `since_s`."""
        reads, keyframes, held = self._packets(), 0, list[Read]()
        if self._stream.start_time is None:  # Its packets have no times.
            since_s = -math.inf
        since_s += self._seconds(self._stream.start_time) or 0
        for read in reads:
            if read.packet is None or (self._seconds(read.packet.dts) or 0) >= since_s - _REORDER_S:
                yield from (*held, read)
                break
            keyframes += read.packet.is_keyframe
            if keyframes < 2:
                yield read
            elif read.packet.is_keyframe:
                held = [read]
            else:
                held.append(read)
        yield from reads

    def _lost_data(self, recent: Sequence[av.Packet]) -> bool:
        flagged = any(packet.is_corrupt for packet in recent)
        if not flagged or self._format != "mpegts":
            return flagged
        # Joining transport streams end to end sets the flag too, but skips no frames.
        times_s = [time_s for packet in recent if (time_s := self._seconds(packet.dts)) is not None]
        return any(1.5 / self.fps < b - a < MPEG_WRAP_S / 2 for a, b in pairwise(times_s))

    def _decode(self, reads: Iterable[Read], skipper: NonReferenceSkipper) -> Iterator[_Picture]:
        for packet, damage in reads:
            self._note_damage(damage)
            if packet is None:
                self.may_be_cut = self._format in _WRAPPING_FORMATS
            if packet is None or not skipper.passes_over(packet):
                yield from self._decode_packet(packet, skipper)

    def _decode_packet(self, packet: av.Packet | None, skipper: NonReferenceSkipper) -> Iterator[_Picture]:
        """None drains the decoder."""
        pictures, damage = self._send(packet)
        self._leading_packets += not self._has_started
        # A file cut from a stream starts with frames that refer to ones it lacks. That is no damage.
        if self._has_started or packet is None or packet.is_keyframe:
            self._note_damage(damage)
        for picture in pictures:
            self._has_started = True
            if picture.is_corrupt:
                self._note_damage("part of a frame is missing")
            for ticks in skipper.passed_before(picture):
                yield self._stamped(*ticks, None)
            stamp = picture.dts if self._format in _DECODE_ORDER_FORMATS else picture.pts
            yield self._stamped(stamp, picture.duration, picture)
        for ticks in skipper.passed_before(None) if packet is None else ():
            yield self._stamped(*ticks, None)

    def _decode_moving(
        self, reads: Iterable[Read], skipper: NonReferenceSkipper, stillness: Stillness
    ) -> Iterator[_Picture]:
        """Of a still GOP, only the keyframe is decoded."""
        picture = None  # That of the GOP's keyframe, if the GOP before was skipped.
        for gop in gops(reads):
            is_drained = picture is not None
            if stillness.may_skip(gop.sizes) and self._has_started:
                if picture is None:
                    yield from self._decode_packet(None, skipper)
                    is_drained, picture = True, self._unchanged(gop.reads[0].packet, stillness)
                if picture and (following := self._unchanged(gop.following, stillness)):
                    yield from self._undecoded(gop.shown, picture)
                    picture = following
                    continue
            picture = None
            if is_drained:
                yield from self._undecoded(gop.take_leading(), None)
            for frame in self._decode(gop.reads, skipper):
                stillness.watch(frame.item)
                yield frame

    def _undecoded(self, packets: list[av.Packet], picture: av.VideoFrame | None) -> Iterator[_Picture]:
        return (self._stamped(packet.pts, packet.duration, picture) for packet in packets)

    def _unchanged(self, keyframe: av.Packet | None, stillness: Stillness) -> av.VideoFrame | None:
        """A keyframe's picture, if it is whole and shows no change. The decoder must have been drained."""
        self._stream.codec_context.flush_buffers()
        pictures, damage = self._send(keyframe, None)
        self._stream.codec_context.flush_buffers()
        # The two fields of an interlaced frame may be two packets.
        if damage or len(pictures) != 1 or pictures[0].is_corrupt or pictures[0].interlaced_frame:
            return None
        return None if stillness.shows_change(pictures[0]) else pictures[0]

    def _send(self, *packets: av.Packet | None) -> tuple[list[av.VideoFrame], str]:
        """What the decoder gives for these, and any sign of damage."""
        with av.logging.Capture() as log:
            try:
                pictures = [each for packet in packets for each in self._stream.codec_context.decode(packet)]
            except av.FFmpegError as error:
                return [], str(error.strerror)
        return pictures, _logged_damage(log)

    def _stamped(self, stamp: int | None, duration: int | None, item: Item) -> Stamped[Item]:
        # In an AVI file, a frame's duration is one tick of the clock, whatever the frame rate.
        period_s = None if self._format == "avi" else self._seconds(duration)
        return Stamped(self._seconds(stamp), period_s or 1 / self.fps, item)

    def _lead_s(self, first_stamp_s: float | None) -> float:
        """How much video comes before the first picture that can be decoded."""
        if self._first and first_stamp_s is not None:
            return self._first.time_s + first_stamp_s - (self._seconds(self._first.pts) or 0)
        start_s = self._seconds(self._stream.start_time)
        if start_s is None or first_stamp_s is None or self._format in _DECODE_ORDER_FORMATS:
            return 0
        # A longer wait than its packets could fill is a jump of the clock.
        longest_s = _LONGEST_KEYFRAME_WAIT_S + 2 * self._leading_packets / self.fps
        return first_stamp_s - start_s if 0 < first_stamp_s - start_s < longest_s else 0

    def _seconds(self, ticks: int | None) -> float | None:
        unit = self._stream.time_base
        return None if ticks is None or unit is None else ticks * unit.numerator / unit.denominator

    def _note_damage(self, sign: str) -> None:
        if sign and not self.damage:
            self.damage = f"damaged or cut off near {self._time_s:.1f} s ({sign})"


def _logged_damage(log: list[tuple[int, str, str]]) -> str:
    return next((message.strip() for _, _, message in log if DAMAGE.search(message)), "")
