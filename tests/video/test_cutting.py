"""The parts of a recording give the frames of one pass."""

from dataclasses import replace

import numpy as np
import pytest

from crosscam.video.cutting import cut
from crosscam.video.decoding import read_frames
from crosscam.video.files import VideoFile
from crosscam.video.recording import Position
from crosscam.video.sources import find_recordings
from tests.footage import Blob, write_clip

SIZE_WH = 64, 48
WALKER = [Blob(from_xy=(0, 24), to_xy=(64, 24), end_s=40, wh=(8, 20))]


def clip(path, seconds=30, **options):
    return write_clip(path, WALKER, seconds, size_wh=SIZE_WH, **options)


def facts(recording):
    return [(frame.time_s, frame.rgb().tobytes()) for frame in read_frames(recording, pytest.fail)]


def parts_of(source, **limits):
    """Checked against one pass."""
    recording = replace(find_recordings([f"gate={source}"])[0], **limits)
    parts = list(cut(recording, 7, within_files=True))
    assert [frame for part in parts for frame in facts(part)] == facts(recording)
    return parts


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("clip.mp4", {"options": {"bf": "0"}}),
        ("fragments.mp4", {"container_options": {"movflags": "frag_keyframe+empty_moov"}}),
        ("open.mp4", {"options": {"x264-params": "open-gop=1:bframes=3:b-adapt=0"}}),
        ("clip.mkv", {}),
        ("no index.mkv", {"container_options": {"live": "1"}}),
        ("clip.ts", {}),
        ("wraps.ts", {"container_options": {"output_ts_offset": str(2**33 // 90_000 - 12)}}),
        ("open h265.mp4", {"codec": "libx265", "options": {"g": "10"}}),
        ("open h265.ts", {"codec": "libx265", "options": {"g": "10"}}),
        ("uneven.mp4", {"times_s": [*np.cumsum(np.random.default_rng(0).integers(50, 150, 300)) / 1000]}),
    ],
)
def test_one_file_is_cut_at_keyframes(tmp_path, name, options):
    assert len(parts_of(clip(tmp_path / name, **options))) == 4


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("clip.avi", {}),
        ("clip.h264", {}),
        ("one keyframe.mp4", {"options": {"g": "1000", "sc_threshold": "0"}}),
        ("intra refresh.ts", {"options": {"x264-params": "intra-refresh=1:scenecut=0"}}),
        ("bursts.mkv", {"times_s": [n // 10 + n % 10 / 1000 for n in range(300)]}),
    ],
)
def test_a_file_with_no_sure_place_to_begin_stays_whole(tmp_path, name, options):
    assert len(parts_of(clip(tmp_path / name, **options))) == 1


def test_a_clock_that_restarts_and_a_late_first_keyframe(tmp_path):
    content = b"".join(clip(tmp_path / f"{seconds}.ts", seconds).read_bytes() for seconds in (9, 30))
    (joined := tmp_path / "joined.ts").write_bytes(content[188 * 12 :])
    assert len(parts_of(joined)) > 1


def test_files_that_repeat_each_other_and_a_gap(tmp_path):
    for start, seconds in [("00", 16), ("13", 16), ("40", 3), ("43", 3), ("46", 12)]:
        write_clip(tmp_path / f"20230131T1200{start}Z.mp4", [], seconds, size_wh=SIZE_WH)
    assert len(parts_of(tmp_path)) > 4


def test_a_resumed_file_is_entered_by_seeking_and_a_duration_holds(tmp_path, monkeypatch):
    first, *later = parts_of(clip(tmp_path / "clip.mp4", 60), after=Position(300, 30), until_s=50.05)
    assert 10 <= first.segments[0].first.time_s <= 11 and len(later) == 2
    read, packets = [], VideoFile._packets
    monkeypatch.setattr(VideoFile, "_packets", lambda video: (read.append(p) or p for p in packets(video)))
    assert 0 < len(facts(later[-1])) <= len(read) < 80


def test_the_later_parts_of_a_resumed_camera_begin_with_no_gap(tmp_path):
    for number in range(2):
        write_clip(tmp_path / f"{number}.mp4")
    (recording,) = find_recordings([f"gate={tmp_path}"])
    _, later = cut(replace(recording, after=Position(4, 0.4)), 1, within_files=False)
    assert [frame.after_gap for frame in read_frames(later, pytest.fail)] == [False] * 40
