"""Accuracy ratchets on real detections. Raise a floor when the tracker improves; never lower one."""

import pytest

from benchmarks import tracker as benchmark

BYTETRACK_SWITCHES = 334


@pytest.fixture(scope="module")
def score(reference_data):
    clips = benchmark.read_clips(reference_data / "scenes" / "mot17")

    def run(shown, output):
        schedule = benchmark.SCHEDULES[shown]
        return benchmark.score(clips, [output(benchmark.run_crosscam(c, schedule(c))[0]) for c in clips])

    return run


def test_online(score):
    scores = score("every frame", benchmark.online)
    assert scores["HOTA"] >= 68.7
    assert scores["switches"] <= BYTETRACK_SWITCHES


@pytest.mark.parametrize(
    ("shown", "hota", "idf1"),
    [("every frame", 70.2, 81.3), ("10 Hz", 69.8, 81.0), ("5 Hz", 69.0, 80.3), ("uneven", 66.5, 79.0)],
)
def test_with_gaps_filled(score, shown, hota, idf1):
    scores = score(shown, benchmark.gaps_filled)
    assert scores["HOTA"] >= hota
    assert scores["IDF1"] >= idf1
