from fractions import Fraction

import av
import numpy as np
import pytest
from av.stream import Disposition

from tests.footage import BACKGROUND, GREEN, Blob, find_blob, write_clip
from tests.video.reading import assert_blob_in_place, read


def times(frames):
    return [frame.time_s for frame in frames]


def joined(path, *parts):
    path.write_bytes(b"".join(part.read_bytes() for part in parts))
    return path


@pytest.mark.parametrize(
    ("container", "codec"),
    [
        ("mp4", "libx264"),
        ("mp4", "libx265"),
        ("mov", "libx264"),
        ("matroska", "libx264"),
        ("avi", "libx264"),
        ("avi", "mpeg4"),
        ("asf", "libx264"),
        ("flv", "libx264"),
        ("mpegts", "libx264"),
        ("mpegts", "libx265"),
        ("vob", "libx264"),
        ("vob", "mpeg2video"),
        ("h264", "libx264"),
        ("hevc", "libx265"),
    ],
)
def test_formats_with_b_frames_are_known_by_content(tmp_path, container, codec):
    clip = write_clip(
        tmp_path / "clip", seconds=2, fps=12, container=container, codec=codec, options={"bf": "2"}
    )
    frames, errors = read(clip.rename(tmp_path / "frame%d.jpg"))
    assert [frame.index for frame in frames] == list(range(24))
    assert times(frames) == pytest.approx(np.arange(24) / 12, abs=0.001)
    assert_blob_in_place(frames)
    assert not errors
    assert not any(frame.after_gap for frame in frames)


@pytest.mark.parametrize("name", ["clip.mp4", "clip.mkv", "clip.ts"])
def test_variable_frame_rate_keeps_the_container_times(tmp_path, name):
    times_s = [*np.round(np.arange(30) / 30, 3), *(1 + np.arange(5) / 5), *(9 + np.arange(5) / 5)]
    frames, errors = read(write_clip(tmp_path / name, fps=30, times_s=times_s))
    assert times(frames) == pytest.approx(times_s, abs=0.001)
    assert [frame.index for frame in frames if frame.after_gap] == [35]
    assert not errors


def test_a_time_lapse_has_no_gaps(tmp_path):
    frames, _ = read(write_clip(tmp_path / "slow.mp4", seconds=20, fps=Fraction(1, 4)))
    assert times(frames) == [0, 4, 8, 12, 16]
    assert not any(frame.after_gap for frame in frames)


@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
@pytest.mark.parametrize("mirrored", [False, True])
def test_rotated_and_mirrored_video_is_upright(tmp_path, degrees, mirrored):
    blob = Blob(from_xy=(60, 50), to_xy=(60, 50))
    clip = write_clip(
        tmp_path / "clip.mp4",
        [blob],
        seconds=0.3,
        alter=lambda image: np.rot90(image[:, ::-1] if mirrored else image, -degrees // 90),
        prepare=lambda stream: stream.set_display_rotation(degrees, hflip=mirrored),
    )
    for frame in read(clip)[0]:
        assert frame.size_wh == (320, 240)
        assert frame.rgb().flags.c_contiguous
        np.testing.assert_allclose(find_blob(frame.rgb()), blob.xyxy(0), atol=1)


def test_interlaced_video_is_not_combed(tmp_path):
    def comb(image):
        image[1::2] = np.roll(image[1::2], 12, axis=1)
        return image

    frames, _ = read(
        write_clip(tmp_path / "clip.mp4", seconds=1, alter=comb, options={"flags": "+ildct+ilme"})
    )
    assert len(frames) == 10
    red = frames[5].rgb()[90:150, :, 0] > 180
    assert red.sum(axis=1).min() > 28
    assert red.any(axis=0).sum() < 36


@pytest.mark.parametrize("pix_fmt", ["yuv420p", "yuv420p10le", "yuv444p"])
@pytest.mark.parametrize("colour_range", [1, 2], ids=["limited", "full"])
@pytest.mark.parametrize("colour_space", [1, 6, 3], ids=["bt709", "bt601", "reserved"])
def test_colours_are_true(tmp_path, pix_fmt, colour_range, colour_space):
    def tag(stream):
        stream.codec_context.color_range, stream.codec_context.colorspace = colour_range, colour_space

    clip = write_clip(tmp_path / "clip.mp4", [Blob(GREEN)], seconds=0.1, pix_fmt=pix_fmt, prepare=tag)
    (frame,), _ = read(clip)
    np.testing.assert_allclose(frame.rgb()[120, 40], GREEN, atol=5)
    np.testing.assert_allclose(frame.rgb()[10, 200], BACKGROUND, atol=4)


@pytest.mark.parametrize(("codec", "pix_fmt"), [("libx264", "gray"), ("ffv1", "gray16le")])
def test_grey_video(tmp_path, codec, pix_fmt):
    white = Blob((250, 250, 250))
    frames, _ = read(write_clip(tmp_path / "clip.mkv", [white], seconds=0.2, codec=codec, pix_fmt=pix_fmt))
    np.testing.assert_allclose(find_blob(frames[0].rgb(), white.rgb), white.xyxy(0), atol=1)


def test_odd_size(tmp_path):
    frames, _ = read(write_clip(tmp_path / "clip.avi", seconds=0.3, size_wh=(321, 243), codec="mpeg4"))
    assert frames[0].size_wh == (321, 243)
    assert frames[0].rgb().shape == (243, 321, 3)
    assert_blob_in_place(frames)


def test_non_square_pixels_are_left_as_stored(tmp_path):
    def widen(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(2)

    frames, _ = read(write_clip(tmp_path / "clip.mp4", seconds=0.3, prepare=widen))
    assert (frames[0].size_wh, frames[0].pixel_aspect) == ((320, 240), 2)
    assert_blob_in_place(frames)


@pytest.mark.parametrize("container", ["mpegts", "h264"])
def test_format_then_size_changes_midway_as_the_clock_restarts(tmp_path, container):
    parts = [
        write_clip(tmp_path / str(number), seconds=1, container=container, pix_fmt=pix_fmt, size_wh=size_wh)
        for number, (pix_fmt, size_wh) in enumerate(
            [("yuv420p", (320, 240)), ("yuv444p10le", (320, 240)), ("yuv420p", (480, 272))]
        )
    ]
    frames, errors = read(joined(tmp_path / "all", *parts))
    assert times(frames) == pytest.approx(np.arange(30) / 10, abs=0.001)
    assert [frame.index for frame in frames if frame.after_gap] == [20]
    assert not errors
    for frame in frames:
        assert frame.rgb().shape[1::-1] == frame.size_wh
        np.testing.assert_allclose(find_blob(frame.rgb()), Blob().xyxy(frame.index % 10 / 10), atol=2)


def test_the_mpeg_clock_wraps(tmp_path):
    near_wrap = {"output_ts_offset": str(2**33 // 90_000 - 1)}
    frames, _ = read(write_clip(tmp_path / "clip.ts", container_options=near_wrap))
    assert times(frames) == pytest.approx(np.arange(40) / 10, abs=0.001)


def test_a_stream_cut_between_keyframes_starts_at_the_next_one(tmp_path):
    clip = write_clip(tmp_path / "clip.ts", options={"bf": "0"})
    with av.open(clip) as video:
        cut = [packet.pos for packet in video.demux()][3]
    clip.write_bytes(clip.read_bytes()[cut:])
    frames, errors = read(clip)
    assert times(frames) == pytest.approx(0.7 + np.arange(30) / 10)
    assert not errors


def test_cover_art_is_not_the_video(tmp_path):
    clip = write_clip(tmp_path / "clip.mp4", seconds=1)
    with av.open(clip) as source, av.open(tmp_path / "song.m4a", "w", "mp4") as song:
        sound, cover = song.add_stream("aac", 8000), song.add_stream("mjpeg", pix_fmt="yuvj420p")
        cover.disposition = Disposition.attached_pic
        silence = av.AudioFrame.from_ndarray(np.zeros((1, 8000), np.float32), "fltp", "mono")
        silence.sample_rate = 8000
        song.mux(
            [*cover.encode(next(source.decode())), *cover.encode(), *sound.encode(silence), *sound.encode()]
        )
    assert {frame.camera for frame in read(tmp_path)[0]} == {"clip"}


@pytest.mark.parametrize("name", ["clip.mp4", "clip.mkv", "clip.avi", "clip.ts", "clip.vob", "clip.h264"])
@pytest.mark.parametrize("harm", ["cut off", "overwritten"])
def test_a_damaged_file_gives_what_it_can_and_others_finish(tmp_path, name, harm):
    def noisy(image):
        return image + generator.integers(0, 12, image.shape, np.uint8)

    generator = np.random.default_rng(0)
    index_first = {"movflags": "+faststart"} if name == "clip.mp4" else None
    clip = write_clip(tmp_path / name, size_wh=(160, 120), alter=noisy, container_options=index_first)
    content = clip.read_bytes()
    middle, length = len(content) * 11 // 20, len(content) // 20
    rest = generator.bytes(length) + content[middle + length :]
    clip.write_bytes(content[:middle] + (rest if harm == "overwritten" else b""))

    frames, errors = read(clip, write_clip(tmp_path / "whole.mp4"))

    kept = [frame for frame in frames if frame.camera == "clip"]
    assert times(kept[:15]) == pytest.approx(np.arange(15) / 10, abs=0.001)
    assert len(kept) >= (30 if harm == "overwritten" else 15)
    assert len(frames) - len(kept) == 40
    # Where nothing gives a frame's length, whole frames can be overwritten without a trace.
    if harm == "cut off" or name not in ("clip.vob", "clip.h264"):
        assert [(error.camera, error.source) for error in errors] == [("clip", str(clip))]
        assert "damaged or cut off" in errors[0].message
