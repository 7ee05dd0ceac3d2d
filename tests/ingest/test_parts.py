"""One long camera, read in parts by several threads, against one pass."""

import json
import time

import pytest

import crosscam
from crosscam.ingest import part_threads, parts
from crosscam.run.monitor import Monitor
from crosscam.run.planning import plan_run
from crosscam.run.running import carry_out
from crosscam.video.sources import find_recordings
from tests.footage import BLUE, GREEN, RED, Blob, write_clip
from tests.store.sites import read_csv


@pytest.fixture(scope="module")
def footage(tmp_path_factory):
    """Someone who stays, someone who crosses a cut, someone within one part; then a gap."""
    folder = tmp_path_factory.mktemp("long")
    blobs = [Blob(RED, (280, 50), (280, 50), 0, 32), Blob(BLUE, (40, 170), (280, 170), 6, 14)]
    write_clip(folder / "gate/20240131_080000.mp4", [*blobs, Blob(GREEN, (40, 60), (200, 60), 23, 27)], 32, 5)
    write_clip(folder / "gate/20240131_080040.mp4", blobs, 8, 5)
    return folder


@pytest.fixture
def run(footage, standins, tmp_path, monkeypatch):
    monkeypatch.setattr(parts, "SHORTEST_PART_S", 10)
    monkeypatch.setattr(parts, "LONGEST_PART_S", 10)
    models = dict.fromkeys(["person_model", "vehicle_model"], standins.embedder)

    def run(name, cores, monitor=None):
        monkeypatch.setattr("os.cpu_count", lambda: cores)
        plan = plan_run(footage, out=tmp_path / name, detector=standins.detector, **models)
        carry_out(plan, monitor or Monitor())
        rows = read_csv(tmp_path / name / "tracks.csv")
        coverage = json.loads((tmp_path / name / "run.json").read_bytes())["cameras"]["gate"]["coverage"]
        return [(row["frame"], row["time_s"], row["track"], row["identity"]) for row in rows], coverage

    return run


def test_tracks_go_on_over_cuts_whichever_part_ends_first(run, monkeypatch):
    starts_s, read = [], part_threads.read_recordings

    def first_is_slow(recordings, *arguments, **options):
        starts_s.append(recordings[0].span_s[0])
        time.sleep(len(starts_s) == 1)
        return read(recordings, *arguments, **options)

    whole, in_parts = run("whole", 1), run("parts", 3)
    monkeypatch.setattr(part_threads, "read_recordings", first_is_slow)
    assert run("slow", 3) == in_parts and len(starts_s) == 4
    assert in_parts[1] == whole[1] and len(whole[1]) == 2
    assert len({row[2] for row in in_parts[0]}) == 5
    assert set(whole[0]) <= set(in_parts[0]) and len(in_parts[0]) - len(whole[0]) < 3


def test_a_stop_leaves_no_hole_and_the_run_resumes(run):
    class Quitter(Monitor):
        def reading(self, frames, total):
            self.should_stop |= frames > 0

    stopped, _ = run("out", 2, Quitter())
    assert sorted({int(row[0]) for row in stopped}) == list(range(int(stopped[-1][0]) + 1))
    (resumed, coverage), (whole, whole_coverage) = run("out", 2), run("whole", 1)
    assert len(stopped) < len(resumed) and coverage == whole_coverage
    assert len(set(resumed)) == len(resumed) and {row[:2] for row in resumed} == {row[:2] for row in whole}


def test_an_error_in_one_part_ends_the_run(run, monkeypatch):
    def fail(*_, **__):
        raise crosscam.CrosscamError("The detector failed.")

    monkeypatch.setattr(part_threads, "read_recordings", fail)
    with pytest.raises(crosscam.CrosscamError, match="The detector failed"):
        run("out", 2)


def test_cameras_that_fill_the_cores_are_not_cut(footage):
    (long,) = find_recordings([str(footage)])
    (other,) = find_recordings([f"yard={footage}"])
    assert parts.long_cameras([long, other], 2) == {}
    assert parts.long_cameras([long], 2) == {"gate": parts.SHORTEST_PART_S}
