"""Still GOPs are skipped, and nobody is missed for it."""

import av
import cv2
import numpy as np
import pytest

import crosscam
from crosscam.video.decoding import read_frames
from crosscam.video.sources import find_recordings
from crosscam.video.stillness import Stillness
from tests.footage import BACKGROUND, BLUE, GREEN, RED, YELLOW, Blob, draw, write_clip
from tests.store.sites import read_csv

SIZE_WH, FPS = (256, 144), 10
RATES = {
    "variable": "crf=24",
    "constant": "bitrate=150:vbv-maxrate=150:vbv-bufsize=150",
    "capped": "crf=5:vbv-maxrate=150:vbv-bufsize=150",
    "padded": "bitrate=50:vbv-maxrate=50:vbv-bufsize=100:qpmin=28:qpmax=28:nal-hrd=cbr",
}


def film(path, blobs, seconds, codec="libx264", rate="variable", gop=20, more="bframes=0"):
    """On textured ground, with a sensor's noise."""
    generator = np.random.default_rng(0)
    ground = cv2.GaussianBlur(generator.normal(0, 80, SIZE_WH[::-1]), None, 1).astype(np.int16)

    def alter(image):
        texture = ground * (image[..., 0] == BACKGROUND[0]) + generator.integers(-1, 2, ground.shape)
        return (image + texture[..., None]).clip(0, 255).astype(np.uint8)

    settings = f"{RATES[rate]}:keyint={gop}:scenecut=0:{more}"
    if codec == "libx265":
        options = {"x265-params": f"log-level=none:pools=none:frame-threads=1:{settings}"}
    else:
        options = {"x264-params": settings, "crf": "-1"}
    return write_clip(path, blobs, seconds, FPS, SIZE_WH, codec=codec, options=options, alter=alter)


def read(path, skip=True, **options):
    faults = []
    return list(read_frames(find_recordings([str(path)])[0], faults.append, skip, **options)), faults


def skipped(frames):
    """Whether each frame has the picture of the one before."""
    return np.array(
        [index and f.original is frames[index - 1].original for index, f in enumerate(frames)], bool
    )


def visitors(unit_s):
    """Keyframes fall on each multiple of `unit_s`."""
    return {
        "stands": Blob(YELLOW, (220, 100), (220, 100), 0, 18 * unit_s, (20, 50)),
        "crosses": Blob(RED, (60, 90), (100, 90), 5 * unit_s + 0.3, 5 * unit_s + 1.2, (24, 60)),
        "is small": Blob(BLUE, (100, 20), (108, 20), 9 * unit_s + 0.3, 9 * unit_s + 1.2, (4, 10)),
        "creeps": Blob(GREEN, (-9, 60), (14, 60), 13 * unit_s, 18 * unit_s, (20, 50)),
    }


@pytest.mark.parametrize("rate", ["variable", "constant"])
@pytest.mark.parametrize(
    ("name", "codec", "gop", "more"),
    [
        ("short.mp4", "libx264", 15, "bframes=0"),
        ("long.ts", "libx264", 50, "bframes=3"),
        ("open.mkv", "libx264", 30, "bframes=3:open-gop=1"),
        ("short.ts", "libx265", 15, "bframes=0"),
        ("open.mp4", "libx265", 30, "bframes=3:open-gop=1"),
    ],
)
def test_everyone_is_in_every_frame_that_shows_them(tmp_path, rate, name, codec, gop, more):
    unit_s = max(gop / FPS, 3)
    blobs = visitors(unit_s).values()
    frames, faults = read(film(tmp_path / name, blobs, 18 * unit_s, codec, rate, gop, more))
    assert [(f.index, f.time_s) for f in frames] == [(n, n / FPS) for n in range(round(18 * unit_s * FPS))]
    assert not faults
    for frame in (frame for frame in frames if frame.decoded):
        truth = draw(blobs, frame.time_s + 1e-6, SIZE_WH)
        for blob in blobs:
            # A creeper may be a pixel behind.
            inside = cv2.erode((truth == blob.rgb).all(axis=2).astype(np.uint8), np.ones((3, 3))) > 0
            if inside.sum() > 10:
                assert np.abs(frame.rgb()[inside].mean(axis=0) - blob.rgb).max() < 75, (frame.time_s, blob)
    if rate == "variable":
        assert skipped(frames)[: round(13 * unit_s * FPS)].mean() > 0.25


@pytest.mark.parametrize("rate", ["constant", "capped", "padded"])
def test_nothing_is_skipped_where_the_rate_is_not_free(tmp_path, rate):
    frames, _ = read(film(tmp_path / "clip.ts", [], 36, rate=rate, gop=40))
    assert not skipped(frames).any()


@pytest.fixture(scope="module")
def quiet(tmp_path_factory):
    return film(tmp_path_factory.mktemp("quiet") / "yard.mp4", visitors(2).values(), 36)


def test_someone_who_stands_keeps_one_track_and_every_row(quiet, standins, tmp_path):
    models = {"person_model": standins.embedder, "vehicle_model": standins.embedder}
    crosscam.run(quiet, out=tmp_path, detector=standins.detector, **models)
    rows = read_csv(tmp_path / "tracks.csv")
    standing = [(row["track"], int(row["frame"])) for row in rows if float(row["x1"]) > 200]
    assert standing == [("1", frame) for frame in range(360)]
    assert skipped(read(quiet)[0]).sum() > 50
    assert len({row["track"] for row in rows if float(row["y2"]) > 40}) == 3


def test_skipping_can_be_off_and_is_off_on_hardware(quiet):
    assert not skipped(read(quiet, skip=False)[0]).any()
    assert not skipped(read(quiet, hardware=lambda: None)[0]).any()


def test_what_is_still_is_remembered_from_file_to_file(tmp_path):
    clip = film(tmp_path / "gate/part0.mp4", [], 6)
    for number in range(1, 8):
        clip.with_stem(f"part{number}").hardlink_to(clip)
    assert skipped(read(f"gate={clip.parent}")[0]).sum() > 50


@pytest.mark.parametrize("harm", ["packets lost", "keyframe overwritten", "frame overwritten"])
def test_damage_in_a_still_stretch(tmp_path, harm):
    """It is found as without skipping, unless it lies wholly inside a frame that nothing needed."""
    clip = film(tmp_path / "clip.ts", [], 30)
    assert skipped(read(clip)[0])[201:220].all()
    with av.open(clip) as video:
        packets = [packet for packet in video.demux() if packet.size]
    content = clip.read_bytes()
    if harm == "packets lost":
        clip.write_bytes(content[: packets[205].pos] + content[packets[210].pos :])
    else:
        end = packets[200].pos + 1000 if harm == "keyframe overwritten" else packets[206].pos
        clip.write_bytes(content[: end - 3] + b"\xff" * 3 + content[end:])
    (frames, faults), (whole, all_faults) = read(clip), read(clip, skip=False)
    assert [(f.index, f.time_s) for f in frames] == [(f.index, f.time_s) for f in whole]
    assert faults == ([] if harm == "frame overwritten" else all_faults)
    assert skipped(frames)[201:215].all() == (harm == "frame overwritten")


@pytest.mark.parametrize(
    ("pix_fmt", "colour_space", "size_wh"),
    [
        ("yuv420p", 3, (64, 48)),
        ("yuv444p10le", 1, (65, 49)),
        ("gray", 2, (16, 16)),
        ("yuvj420p", 10, (64, 48)),
    ],
)
def test_any_picture_can_be_compared(pix_fmt, colour_space, size_wh):
    def picture(level):
        made = av.VideoFrame.from_ndarray(np.full((*size_wh[::-1], 3), level, np.uint8)).reformat(
            format=pix_fmt
        )
        made.colorspace = colour_space
        return made

    stillness = Stillness(FPS)
    assert [stillness.shows_change(picture(level)) for level in (90, 92, 94, 98)] == [
        True,
        False,
        False,
        True,
    ]
