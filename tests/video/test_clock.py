from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from crosscam.video import clock
from crosscam.video.clock import FrameTimes, SiteClock


@pytest.fixture
def machine(monkeypatch):
    machine = SimpleNamespace(running_s=0, boot_s=1000)
    fake = SimpleNamespace(
        monotonic=lambda: machine.running_s, time=lambda: machine.boot_s + machine.running_s
    )
    monkeypatch.setattr(clock, "time", fake)
    return machine


def test_a_step_forward_is_followed_and_a_step_back_is_waited_out(machine):
    site = SiteClock()
    machine.boot_s = 2000
    assert site.now() == 2000
    machine.boot_s, machine.running_s = 1990, 100
    assert site.now() == 2095
    machine.running_s = 300
    assert site.now() == 2290


def test_time_carries_on_from_the_last_stored_time(machine):
    assert 5000 < SiteClock(not_before_s=5000).now() < 5001
    assert SiteClock(not_before_s=500).now() == 1000


def place(stamps_s, arrivals_s):
    return np.array(list(map(FrameTimes().place, stamps_s, arrivals_s)))


@pytest.mark.parametrize("rate", [0.999, 1, 1.001])
def test_frames_keep_the_cameras_spacing_through_jitter_and_drift(rate):
    true_s = np.arange(20_000) / 25
    arrivals_s = np.maximum.accumulate(true_s + np.random.default_rng(0).exponential(0.05, len(true_s)))
    times_s = place(77 + true_s * rate, arrivals_s)[100:]
    assert np.diff(times_s) == pytest.approx(0.04, abs=0.015)
    assert times_s == pytest.approx(true_s[100:], abs=0.02)


@pytest.mark.parametrize("jump_s", [-1000, 1000])
def test_a_jump_in_the_timestamps_does_not_move_the_camera(jump_s):
    true_s = np.arange(100) / 10
    assert place(true_s + jump_s * (true_s > 5), true_s) == pytest.approx(true_s)


@given(st.lists(st.tuples(st.none() | st.floats(-1e6, 1e6), st.floats(0.002, 3)), min_size=1))
def test_whatever_the_timestamps_times_rise_and_stay_near_arrival(frames):
    stamps_s, waits_s = zip(*frames, strict=True)
    arrivals_s = np.cumsum(waits_s)
    times_s = place(stamps_s, arrivals_s)
    assert (np.diff(times_s) > 0).all()
    assert arrivals_s - times_s == pytest.approx(0.5, abs=0.501)
