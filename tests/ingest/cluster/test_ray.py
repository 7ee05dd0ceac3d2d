"""A run on two Ray nodes, stopped, resumed and then robbed of a node, against the same run at home."""

import json
import re
from collections import defaultdict
from pathlib import Path

import pytest

import crosscam
from tests.clusters import can_isolate, run_isolated
from tests.footage import BLUE, GREEN, RED, Blob, write_clip
from tests.programs import free_port, need
from tests.rtsp import MARKER
from tests.store.sites import read_csv

pytest.importorskip("ray")


@pytest.fixture(scope="module")
def runs(standins, tmp_path_factory):
    if not can_isolate():
        pytest.skip("Ray is started only in a network namespace, and none can be made here")
    folder = tmp_path_factory.mktemp("ray")
    embedder = standins.embedder
    (folder / "site.yaml").write_text(
        f"models: {{detector: {standins.detector}, person: {embedder}, vehicle: {embedder}}}"
    )
    write_clip(folder / "footage/gate_20240131_080000.mp4", [Blob(RED, end_s=40)], seconds=40)
    for start, rgb in (("080010", BLUE), ("080020", BLUE), ("080045", RED), ("080100", GREEN)):
        write_clip(folder / f"footage/yard/20240131_{start}.mp4", [Blob(rgb, end_s=10)], seconds=10)
    crosscam.run(folder / "footage", config=folder / "site.yaml", out=folder / "local")
    return folder, run_isolated(Path(__file__).with_name("on_two_nodes.py"), folder)


def test_no_footage_is_lost_and_no_row_is_doubled(runs):
    folder, facts = runs
    assert (facts["stopped"], facts["unfinished"]) == (True, False)
    assert re.match("The worker of (gate_20240131_080000|yard) was lost", facts["warnings"][0])
    local, ray = (read_csv(folder / run / "tracks.csv") for run in ("local", "ray"))
    assert len(local) == 800
    assert [(r["camera"], r["frame"], r["time_s"]) for r in ray] == [
        (r["camera"], r["frame"], r["time_s"]) for r in local
    ]
    local, ray = (json.loads((folder / run / "run.json").read_text()) for run in ("local", "ray"))
    assert ray["models"] == local["models"]
    for camera, own in local["cameras"].items():
        assert (ray["cameras"][camera]["frames"], ray["cameras"][camera]["coverage"]) == (
            400,
            own["coverage"],
        )


def test_one_file_is_shared_out_and_its_track_goes_on_over_the_cuts(runs):
    folder, facts = runs
    rows = read_csv(folder / "one file/tracks.csv")
    assert facts["parts of one file"] == 4
    assert [(int(row["frame"]), row["track"]) for row in rows] == [(frame, "1") for frame in range(400)]


def test_identities_are_those_of_the_local_run(runs):
    def groups(run):
        rows = defaultdict(set)
        for row in read_csv(runs[0] / run / "tracks.csv"):
            rows[row["identity"]].add((row["camera"], row["frame"]))
        return set(map(frozenset, rows.values()))

    assert groups("ray") == groups("local")


def test_a_lost_workers_live_camera_moves_and_carries_on_its_numbers(runs):
    need("mediamtx"), need("ffmpeg")
    folder, facts = runs[0] / "live", runs[1]
    events = [json.loads(line) for path in sorted(folder.rglob("events.jsonl")) for line in path.open()]
    own = [event for event in events if event.get("camera") == facts["moved"]]
    states = [event.get("reason", "up") for event in own if event["type"].startswith("camera")]
    assert states[-4:] == ["up", "its worker was lost", "up", "stopped"]
    started, ended = (
        [e["track"] for e in own if e["type"] == kind] for kind in ("track_started", "track_ended")
    )
    assert started == sorted(set(ended)) and len(started) >= 2
    frames = [int(row["frame"]) for row in read_csv(folder / "tracks.csv") if row["camera"] == facts["moved"]]
    assert frames == sorted(set(frames))
    assert MARKER not in str(facts)


def test_the_limit_on_refused_logins_holds_for_the_whole_cluster(runs):
    need("mediamtx"), need("ffmpeg")
    assert runs[1]["refused logins"] == 2


def test_a_reload_reaches_the_workers(runs):
    need("mediamtx"), need("ffmpeg")
    assert runs[1]["reloaded"] == ["south", "west"]


def test_live_workers_spread_over_a_nodes_gpus_and_leave_room_for_a_stand_in(runs):
    *first, _ = runs[1]["gpus"]
    assert sorted(first) == [0, 1]


def test_a_workers_refusal_reads_like_a_local_one(runs):
    folder, facts = runs
    assert facts["refusal"].startswith("The Ray worker on ") and "Traceback" not in facts["refusal"]
    assert not (folder / "refused").exists()


@pytest.mark.parametrize(
    ("address", "message"),
    [
        ("local", "Give the HOST:PORT"),
        ("ray://head:10001", "Give the HOST:PORT"),
        (None, "No Ray cluster answers"),
    ],
)
def test_no_cluster_is_started_for_a_bad_address(address, message, tmp_path, monkeypatch):
    monkeypatch.setattr("ray.init", lambda *_, **__: pytest.fail("Ray was started outside its namespace"))
    clip = write_clip(tmp_path / "gate.mp4", seconds=1)
    with pytest.raises(crosscam.CrosscamError, match=message):
        crosscam.run(clip, out=tmp_path / "run", ray=address or f"127.0.0.1:{free_port()}")
