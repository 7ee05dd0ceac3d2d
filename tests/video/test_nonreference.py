from itertools import groupby

import numpy as np
import pytest

from crosscam.video.reader import Reader
from crosscam.video.sources import find_recordings
from tests.footage import write_clip


def read(path, skip_nonreference):
    with Reader(find_recordings([str(path)]), skip=skip_nonreference) as reader:
        frames = [frame for batch in reader for frame in batch.frames]
    assert not reader.errors
    return frames


@pytest.mark.parametrize(
    ("name", "fps", "x264", "skips"),
    [
        ("pyramid.mp4", 25, "bframes=3", True),
        ("long runs.mkv", 30, "bframes=7:b-pyramid=none:open-gop=1", True),
        ("no B-frames.mp4", 25, "bframes=0", False),
        ("slow.mp4", 7, "bframes=3", False),
        ("transport.ts", 25, "bframes=3", False),
    ],
)
def test_skipping_keeps_every_frames_place_and_every_decoded_picture(tmp_path, name, fps, x264, skips):
    options = {"preset": "ultrafast", "g": "12", "x264-params": f"{x264}:b-adapt=0"}
    path = write_clip(tmp_path / name, seconds=30 / fps, fps=fps, size_wh=(1280, 720), options=options)
    whole, partial = read(path, False), read(path, True)
    assert [(f.index, f.time_s) for f in partial] == [(f.index, f.time_s) for f in whole]
    assert all(np.array_equal(a.rgb(), b.rgb()) for a, b in zip(whole, partial, strict=True) if b.decoded)
    runs = [len(list(run)) for decoded, run in groupby(frame.decoded for frame in partial) if not decoded]
    assert (sum(runs) >= 10) if skips else not runs
    assert max(runs, default=0) <= 0.1 * fps
