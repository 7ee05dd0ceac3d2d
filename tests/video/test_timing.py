import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from crosscam.video.timing import MPEG_WRAP_S, Stamped, rising_times


def steadied(stamps, wraps=False):
    return [time_s for time_s, _ in rising_times([Stamped(stamp, 1, None) for stamp in stamps], wraps)]


@pytest.mark.parametrize(
    ("stamps", "expected"),
    [
        pytest.param([], [], id="empty"),
        pytest.param([None, None, None], [0, 1, 2], id="no timestamps"),
        pytest.param([None, 50, None, 53], [0, 1, 2, 4], id="some timestamps"),
        pytest.param([50, 51, 90, 91], [0, 1, 40, 41], id="a gap is kept"),
        pytest.param([50, 51, 0, 1, 3], [0, 1, 2, 3, 5], id="the clock restarts"),
        pytest.param([50, 51, 9000, 53, 54], [0, 1, 2, 3, 4], id="one is far ahead"),
        pytest.param([50, 51, 2, 53, 54], [0, 1, 2, 3, 4], id="one is far behind"),
        pytest.param([50, 51, 51, 53], [0, 1, 1.001, 3], id="one repeats"),
    ],
)
def test_times(stamps, expected):
    assert steadied(stamps) == pytest.approx(expected)


def test_a_restart_is_no_gap_even_if_the_demuxer_took_it_for_a_wrap():
    assert steadied([500, 501, MPEG_WRAP_S, MPEG_WRAP_S + 1], wraps=True) == pytest.approx([0, 1, 2, 3])


@given(st.lists(st.none() | st.floats(-1e6, 1e6)), st.booleans())
def test_every_frame_is_kept_and_time_rises(stamps, wraps):
    times_s = steadied(stamps, wraps)
    assert len(times_s) == len(stamps)
    assert (np.diff(times_s) > 0).all()
