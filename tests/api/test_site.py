"""Pushing frames, boxes, tracks and embeddings into a site."""

import gc
import json
import weakref
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

import numpy as np
import pytest
import supervision
import torch
from PIL import Image
from ultralytics.engine.results import Results

import crosscam
from crosscam.core.events import Event
from crosscam.detection.detector import Detector
from crosscam.matching import Piece
from tests.footage import BLUE, RED, Blob, draw, write_clip
from tests.matchers import given
from tests.programs import wait_until
from tests.store.sites import read_csv
from tests.video.reading import read

UPPER, LOWER = Blob(RED, (40, 60), (280, 60)), Blob(BLUE, (280, 180), (40, 180))
SCENE = {
    "gate": [UPPER, LOWER],
    "yard": [Blob(BLUE, (40, 60), (280, 60), 5, 9), Blob(RED, (280, 180), (40, 180), 5, 9)],
}
FRAME, BOX = draw([UPPER], 0), [UPPER.xyxy(0)]
NAMES = {0: "dog", 1: "person"}


def boxes_at(blobs, time_s):
    return np.array([box for blob in blobs if (box := blob.xyxy(time_s))], np.float32).reshape(-1, 4)


def own_detector(rgb, xyxy):
    return {"image": rgb, "colour": "rgb"}


def array(rgb, xyxy):
    rows = np.hstack([xyxy, np.tile([0.9, 1], (len(xyxy), 1))])
    return {"image": rgb[..., ::-1], "colour": "bgr", "detections": rows, "labels": ["dog", "Person"]}


def array_with_tracks(rgb, xyxy):
    return own_detector(rgb, xyxy) | {"detections": xyxy, "labels": "person", "tracks": np.arange(len(xyxy))}


def ultralytics(rgb, xyxy):
    rows = [[*box, number, 0.9, 1] for number, box in enumerate(xyxy.tolist(), 1)]
    boxes = torch.tensor(rows) if rows else torch.empty(0, 6)
    results = Results(np.ascontiguousarray(rgb[..., ::-1]), "clip.mp4", NAMES, boxes=boxes)
    return {"image": results.orig_img, "colour": "bgr", "detections": [results]}


def from_supervision(rgb, xyxy):
    found = supervision.Detections.from_ultralytics(ultralytics(rgb, xyxy)["detections"][0])
    return own_detector(rgb, xyxy) | {"detections": found}


def play(site, host, scene=SCENE, seconds=9):
    """The identity that each camera last gave to each colour."""
    named = {}
    for time_s in np.arange(seconds * 10) / 10:
        for camera, blobs in scene.items():
            rgb = draw(blobs, time_s)
            for each in site.push(camera, time_s, **host(rgb, boxes_at(blobs, time_s))).objects:
                x1, y1, x2, y2 = each.xyxy
                named[camera, tuple(rgb[int(y1 + y2) // 2, int(x1 + x2) // 2].tolist())] = each.identity
    return named


@pytest.mark.parametrize("host", [own_detector, array, array_with_tracks, ultralytics, from_supervision])
def test_every_host_gets_one_identity_across_cameras_and_a_folder_to_search(host, config, tmp_path):
    with crosscam.Site(config, out=tmp_path / "run") as site:
        named = play(site, host)
    assert named["gate", RED] == named["yard", RED] != named["gate", BLUE] == named["yard", BLUE]
    assert set(named.values()) == {1, 2}
    rows = read_csv(tmp_path / "run/tracks.csv")
    assert len({(row["camera"], row["frame"], row["identity"]) for row in rows}) == len(rows) > 140
    assert json.loads((tmp_path / "run/run.json").read_text())["frames"] == 180
    Image.new("RGB", (32, 80), BLUE).save(tmp_path / "crop.png")
    with crosscam.Searcher.open(tmp_path / "run", detector=config.models.detector) as searcher:
        assert searcher.by_photo(tmp_path / "crop.png")[0].identity.id == named["gate", BLUE]


def test_pushed_frames_give_the_tracks_of_a_run(config, tmp_path):
    clip = write_clip(tmp_path / "gate.mp4", SCENE["gate"])
    list(crosscam.watch([clip], config=config, out=tmp_path / "run"))
    with crosscam.Site(config, out=tmp_path / "pushed") as site:
        for frame in read(clip)[0]:
            site.push("gate", frame.time_s, frame.rgb(), colour="rgb")
    rows = read_csv(tmp_path / "run/tracks.csv")
    assert len(rows) == 80
    assert read_csv(tmp_path / "pushed/tracks.csv") == rows


def test_boxes_are_where_the_object_is_in_the_pushed_frame(site):
    walker = Blob(RED, (40, 120), (280, 120), end_s=3)  # 19 pixels between detection passes
    for time_s in np.arange(75) / 25:
        objects = site.push("gate", time_s, draw([walker], time_s), colour="rgb").objects
        if time_s > 1:
            assert [each.xyxy for each in objects] == [pytest.approx(walker.xyxy(time_s), abs=7)]


def test_results_keep_the_order_of_the_hosts_boxes_even_those_that_are_not_tracked(site):
    for time_s in np.arange(35) / 10:
        upper, lower = boxes_at([UPPER, LOWER], time_s)
        rows = [[0, 0, 9, 9, 0.9, 0], [*lower, 0.9, 1], [0, 0, 9, 9, 0.9, 1], [*upper, 0.9, 1]]
        image = draw([UPPER, LOWER], time_s)
        result = site.push("gate", time_s, image, rows, colour="rgb", labels=NAMES, tracks=[1, 70, -1, 0])
    assert [(each.label, each.track) for each in result.objects] == [
        *(("dog", None), ("person", 1), ("person", None), ("person", 2))
    ]
    assert result.identities == [None, 1, None, 2]


@pytest.mark.parametrize("pause_s", [0, 1, 60])
def test_track_numbers_that_restart_on_other_objects_swap_no_identity(site, pause_s):
    blobs = [Blob(RED, (40, 60), (280, 60), 0, 8), Blob(BLUE, (280, 180), (40, 180), 0, 8)]
    results = []
    for step in range(80):
        restarted, host = step >= 40, array_with_tracks(draw(blobs, step / 10), boxes_at(blobs, step / 10))
        host["tracks"] = [2, 1] if restarted else [1, 2]
        results.append(site.push("gate", step / 10 + restarted * pause_s, **host))
    assert [each.track for each in results[40].objects] == [3, 4]
    merges = {old: new for result in results for old, new in result.merges.items()} | site.end().merges
    assert (
        [merges.get(identity, identity) for identity in results[-1].identities]
        == results[39].identities
        == [1, 2]
    )


def test_a_later_merge_is_told_to_the_caller(site):
    """In the yard the red walker is at first too dark to know."""
    told = {}
    for time_s in np.arange(160) / 10:
        camera, start_s, end_s = ("gate", 0, 4) if time_s < 4 else ("yard", 4, 16)
        walker = Blob((0, 40, 0) if 4 <= time_s < 7 else RED, (20, 60), (300, 60), start_s, end_s)
        blobs = [walker, LOWER]
        result = site.push(camera, time_s, **array_with_tracks(draw(blobs, time_s), boxes_at(blobs, time_s)))
        told |= result.merges
        if time_s == 6.9:
            assert result.identities == [3]
        if time_s == 3.9:
            site.end("gate")
    # By then the walker has been 3 for longer than 1, and an identity takes the number that it overlaps most.
    assert (told, result.identities) == ({1: 3}, [3])


def test_a_link_that_is_taken_back_is_told_to_the_caller(scripted):
    with crosscam.Site() as site:
        scripted.answer(given(Piece("gate", 1, 0, 4, 1)))
        assert site.push_tracklet("gate", 0, 4, [1, 0]).changes == []
        scripted.answer(given(Piece("yard", 1, 9, 12, 1), Piece("gate", 1, 0, 4, 2)))
        result = site.push_tracklet("yard", 9, 12, [0, 1])
        assert (result.identity, result.merges) == (1, {})
        assert result.changes == [crosscam.Change("gate", 1, 0, None, 2, 1)]
        scripted.answer(given(Piece("gate", 1, 0, 4, 3)))
        assert site.end().changes == [crosscam.Change("gate", 1, 0, None, 3, 2)]
    assert scripted.finals == 1


def test_merges_of_one_call_lead_to_the_last_identity():
    chain = [Event("identities_merged", merged=old, identity=new) for old, new in ((9, 5), (5, 2))]
    assert crosscam.News([Event("camera_up"), *chain]).merges == {9: 2, 5: 2}


@pytest.mark.parametrize("host", [own_detector, array_with_tracks])
def test_the_hosts_buffers_are_neither_kept_nor_altered(host, config, tmp_path):
    with crosscam.Site(config, out=tmp_path) as site:
        for time_s in np.arange(75) / 25:
            image, xyxy = draw([UPPER], time_s), boxes_at([UPPER], time_s)
            site.push("gate", time_s, **host(image, xyxy))
            assert (image == draw([UPPER], time_s)).all() and (xyxy == boxes_at([UPPER], time_s)).all()
            image[:], xyxy[:] = 0, 0
        references = [weakref.ref(image), weakref.ref(xyxy)]
        del image, xyxy
        gc.collect()
        assert [reference() for reference in references] == [None, None]
    last = read_csv(tmp_path / "tracks.csv")[-1]
    assert (int(last["frame"]), float(last["x1"])) == (74, pytest.approx(UPPER.xyxy(74 / 25)[0], abs=5))


BAD_PUSHES = [
    ({"image": FRAME[..., 0]}, r"shape \(240, 320\). Expected a uint8 array of shape \(height, width, 3\)"),
    ({"image": np.dstack([FRAME, FRAME[..., 0]])}, "alpha"),
    ({"image": FRAME.transpose(2, 0, 1)}, "channels last"),
    ({"image": FRAME[None]}, "one image at a time"),
    ({"image": FRAME[:0]}, "Each side must be"),
    ({"image": FRAME / 255}, "float64 array.*Expected a uint8"),
    ({"image": FRAME.astype(np.uint16)}, "uint16 array.*8 bits"),
    ({"image": None}, "The image is None"),
    ({"image": torch.zeros(240, 320, 3)}, r"a Tensor.*\.numpy\(\)"),
    ({"colour": "hsv"}, "Expected 'rgb', or 'bgr'"),
    ({"time_s": 0.5}, "0.500. Expected one after its last frame's, 1.000"),
    ({"time_s": 1.0}, "Expected one after"),
    ({"time_s": float("nan")}, "Expected seconds"),
    ({"time_s": 1.7e12}, "not milliseconds"),
    ({"time_s": 10**400}, "Expected seconds"),
    ({"time_s": datetime(2025, 1, 1)}, r"timestamp\(\)"),
    ({"time_s": 1.7e9}, "Expected one clock for all"),
    ({"camera": 3}, "Expected its name"),
    ({"camera": "a\nb"}, "control character"),
    ({"detections": np.zeros((2, 3))}, r"shape \(2, 3\). Expected an Ultralytics Results"),
    ({"detections": BOX[0]}, r"shape \(4,\)"),
    ({"detections": "person"}, "not an array of numbers"),
    ({"detections": [[1, 2, 3, 4], [1]]}, "not an array of numbers"),
    ({"detections": [[0, 0, np.nan, 9]]}, "NaN"),
    ({"detections": [[100, 100, 30, 80]]}, "not a width and height"),
    ({"detections": [[0.1, 0.1, 0.3, 0.8]]}, "Expected pixels"),
    ({"detections": [[*BOX[0], 90]]}, "score from 0 to 1"),
    ({"detections": [[*BOX[0], 0.9, 7]], "labels": NAMES}, "class 7"),
    ({"detections": [[*BOX[0], 0.9, 0]], "labels": None}, "Classes go by name"),
    ({"labels": "forklift"}, "under `classes`"),
    ({"tracks": [1, 2]}, "Expected 1 whole numbers"),
    ({"tracks": [1.5]}, "holds 1.5"),
    ({"detections": BOX * 2, "tracks": [4, 4]}, "each number once"),
    ({"detections": None}, "came without detections"),
    ({"detections": None, "labels": None, "tracks": None}, "sent frames with detections"),
    ({"detections": ultralytics(FRAME[:99], np.array(BOX))["detections"]}, "Expected the same image"),
    ({"detections": Results(FRAME, "", NAMES, probs=torch.ones(2))}, "has no `boxes`"),
]


def test_a_bad_push_says_what_was_expected_and_changes_nothing(config, tmp_path):
    for folder, faults in (("clean", []), ("spoiled", BAD_PUSHES)):
        with crosscam.Site(config, out=tmp_path / folder) as site:
            for step in range(40):
                good = array_with_tracks(draw([UPPER], step / 10), boxes_at([UPPER], step / 10))
                good |= {"camera": "gate", "time_s": step / 10}
                for fault, message in faults if step == 11 else ():
                    with pytest.raises(crosscam.InputError, match=message):
                        site.push(**good | fault)
                site.push(**good)
    assert len(read_csv(tmp_path / "clean/tracks.csv")) == 40
    assert read_csv(tmp_path / "spoiled/tracks.csv") == read_csv(tmp_path / "clean/tracks.csv")


def test_a_site_opened_again_carries_on_its_numbers_and_identities(config, tmp_path):
    with crosscam.Site(config, out=tmp_path) as site:
        before = play(site, array, {"gate": SCENE["gate"]}, seconds=4)
    with pytest.raises(crosscam.CrosscamError, match="closed"):
        site.push("gate", 5, FRAME, colour="rgb")
    with crosscam.Site(config, out=tmp_path) as site:
        with pytest.raises(crosscam.InputError, match="choose another `out`"):
            site.push("gate", 0, FRAME, colour="rgb")
        for time_s in np.arange(35) / 10:
            result = site.push("gate", 10 + time_s, **array(draw([LOWER], time_s), boxes_at([LOWER], time_s)))
    assert [(each.track, each.identity) for each in result.objects] == [(3, before["gate", BLUE])]
    assert int(read_csv(tmp_path / "tracks.csv")[-1]["frame"]) == 74


def test_each_camera_may_push_from_its_own_thread(config, tmp_path):
    with crosscam.Site(config, out=tmp_path) as site, ThreadPoolExecutor() as pool:
        list(pool.map(lambda camera: play(site, array, {camera: [UPPER]}, seconds=4), "abcd"))
    assert [row["camera"] for row in read_csv(tmp_path / "tracks.csv")] == sorted("abcd" * 40)


def test_frames_that_wait_together_share_a_batch_and_a_bad_one_fails_alone(site, monkeypatch):
    sizes, detect = [], Detector.detect
    site.push("late", 5, FRAME, colour="rgb")
    monkeypatch.setattr(
        Detector, "detect", lambda own, images, **k: sizes.append(len(images)) or detect(own, images, **k)
    )
    with ThreadPoolExecutor(4) as pool:
        with site._lock:
            calls = [pool.submit(site.push, camera, 1, FRAME, colour="rgb") for camera in [*"abc", "late"]]
            wait_until(lambda: len(site._pushes) == 4)
        assert [len(call.result().objects) for call in calls[:3]] == [1, 1, 1]
        with pytest.raises(crosscam.InputError, match="The time of late"):
            calls[3].result()
    assert sizes == [3]


def test_tracklets_are_named_at_once_from_their_embeddings_alone(tmp_path):
    random = np.random.default_rng(0)
    people = random.normal(size=(12, 64))
    with crosscam.Site(out=tmp_path) as site:

        def pass_by(camera, start_s):
            vectors = enumerate(people + 0.2 * random.normal(size=people.shape))
            return [site.push_tracklet(camera, start_s + 5 * n, start_s + 5 * n + 3, v) for n, v in vectors]

        first = pass_by("gate", 0)
        for arguments, message in (
            ((0, 1, people), r"Expected one vector"),
            ((0, 1, people[0, :32]), "Expected 64"),
            ((0, 1, 0 * people[0]), "all zeros"),
            ((0, 1, np.full(64, np.inf)), "infinity"),
            ((5, 1, people[0]), "before start_s"),
        ):
            with pytest.raises(crosscam.InputError, match=message):
                site.push_tracklet("gate", *arguments)
        with pytest.raises(crosscam.InputError, match=r"Expected one of \['gate'\]"):
            site.end("yard")
        second = pass_by("yard", 70)
    assert [each.identity for each in first] == [each.identity for each in second] == list(range(1, 13))
    assert len(read_csv(tmp_path / "transits.csv")) == 12


def test_an_image_embedder_minds_colour_order_and_boxes(standins):
    embedder, image = crosscam.ImageEmbedder(standins.embedder), draw([UPPER, LOWER], 0)
    red, blue = embedder.embed(image, boxes_at([UPPER, LOWER], 0), colour="rgb")
    (whole,) = embedder.embed(np.full((80, 32, 3), RED[::-1], np.uint8), colour="bgr")
    assert red @ whole > 0.99 > 0.5 > red @ blue
    assert embedder.embed(image, [], colour="rgb").shape == (0, embedder.dimensions)
    with pytest.raises(crosscam.InputError, match="some area in 320x240"):
        embedder.embed(image, [[400, 0, 500, 50]], colour="rgb")
