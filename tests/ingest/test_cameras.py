import io
import pickle
from collections import defaultdict
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

from crosscam.backends.host import HostArrays
from crosscam.core.cards import ModelCard
from crosscam.core.detections import Detections
from crosscam.ingest.batches import UpdateBatch
from crosscam.ingest.cameras import CameraGroup
from crosscam.video.frame import Frame
from tests.footage import BLUE, GREEN, RED, SIZE_WH, Blob, draw
from tests.ingest.steps import batch_of, end, process

WALKER = Blob(end_s=4.01)


class Stage:
    """Films blobs, and plays the detector by reporting where it drew them. Blue blobs are vehicles."""

    labels = ("person", "car", "truck")
    kinds = ("person", "vehicle", "vehicle")
    score_power = None

    def __init__(self, score=0.9, **options):
        self.score, self.drawn, self.batches = score, [], []
        self.embedder = MeanColour()
        self.group = CameraGroup(HostArrays(), self, {"person": self.embedder}, **options)

    def film(self, blobs, times, camera="gate"):
        def frame(index, time_s):
            def rgb():
                self.drawn.append([(blob, time_s) for blob in blobs if blob.xyxy(time_s)])
                return draw(blobs, time_s)

            return Frame(camera, index, time_s, f"{camera}.mp4", SIZE_WH, rgb)

        return [frame(index, float(time_s)) for index, time_s in enumerate(times)]

    def input_hw(self, frame_hw, doubled=False):
        return None

    def detect(self, images, doubled=False):
        self.batches.append(len(images))
        drawn, self.drawn = self.drawn, []
        return [
            Detections(
                np.array([blob.xyxy(time_s) for blob, time_s in seen], np.float32).reshape(-1, 4),
                np.full(len(seen), self.score, np.float32),
                np.array([(blob.rgb == BLUE) * (1 + (time_s % 1 < 0.2)) for blob, time_s in seen], np.intp),
            )
            for seen in drawn
        ]

    def play(self, *films):
        self.played = UpdateBatch()
        for frames in zip(*films, strict=True):
            self.played.extend(batch_of(self.group, frames))
        self.played.extend(batch_of(self.group, ended=[film[0].camera for film in films]))
        return self.played.updates


class MeanColour:
    card = ModelCard(content_hash="mean colour")

    def __init__(self):
        self.cameras, self.spoil = [], 0

    def embed(self, images, xyxy, cameras, headings):
        self.cameras.append(set(cameras))
        vectors = np.array([image.mean((0, 1)) for image in images], np.float32)
        vectors[: self.spoil] = np.nan
        self.spoil = 0
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def at(fps, seconds=4):
    return np.arange(round(fps * seconds)) / fps


def tracks_of(updates):
    grouped = defaultdict(list)
    for update in updates:
        grouped[update.camera, update.track].append(update)
    for own in grouped.values():
        assert [update.sequence for update in own] == list(range(len(own)))
        assert [update.ended for update in own] == [False] * (len(own) - 1) + [True]
    return [
        SimpleNamespace(
            last=own[-1],
            path=np.concatenate([update.path for update in own]),
            samples=[sample for update in own for sample in update.samples],
        )
        for own in grouped.values()
    ]


def is_purely(sample, rgb):
    return sample.embedding @ rgb / np.linalg.norm(rgb) > 0.99


@pytest.mark.parametrize(
    "times",
    [
        at(25),
        at(7),
        np.r_[at(30, 2), 2 + at(5, 2)],
        np.random.default_rng(0).uniform(0.005, 0.09, 75).cumsum(),
    ],
    ids=["25 fps", "7 fps", "30 then 5 fps", "uneven"],
)
def test_every_frame_gets_a_row_at_its_true_time(times):
    stage = Stage()
    (track,) = tracks_of(stage.play(stage.film([WALKER], times)))
    assert track.path["frame"].tolist() == list(range(len(times)))
    assert track.path["time_s"].tolist() == times.tolist()
    assert np.abs(track.path["xyxy"] - [WALKER.xyxy(time_s) for time_s in times]).max() < 2
    assert {sample.heading for sample in track.samples} <= {-1, 0}


@pytest.mark.parametrize(("every_frame", "detected"), [(False, 13), (True, 100)])
def test_only_the_frames_that_are_detected_in_are_converted(every_frame, detected):
    stage = Stage(every_frame=every_frame)
    (track,) = tracks_of(stage.play(stage.film([WALKER], at(25))))
    counts = stage.played.tallies["gate"]
    assert track.path["detected"].sum() == counts["detected_frames"] == sum(stage.batches) == detected
    assert (stage.played.progress, counts["samples"]) == (100, len(track.samples))
    assert not stage.drawn


@pytest.mark.parametrize(
    ("blob", "fps", "step_frames"),
    [(WALKER, 25, 9), (WALKER, 7, 3), (WALKER, 2, 1), (Blob(wh=(12, 24)), 25, 3), (Blob(wh=(12, 24)), 7, 1)],
)
def test_the_detection_rate_follows_the_motion_and_the_frame_rate(blob, fps, step_frames):
    stage = Stage()
    path = tracks_of(stage.play(stage.film([blob], at(fps))))[0].path
    assert np.median(np.diff(path["frame"][path["detected"]])) == step_frames


def steps_between(track, start_s, end_s):
    detected = track.path[track.path["detected"]]
    return set(np.diff(detected["frame"][(detected["time_s"] > start_s) & (detected["time_s"] < end_s)]))


def test_passes_come_sooner_while_two_walkers_cross():
    stage = Stage()
    blobs = [Blob(RED, (40, 120), (280, 120), end_s=8), Blob(GREEN, (280, 140), (40, 140), end_s=8)]
    track = tracks_of(stage.play(stage.film(blobs, at(25, 8))))[0]
    assert [steps_between(track, *span) for span in [(1, 3), (3.5, 4.5), (5.5, 7.5)]] == [{9}, {6}, {9}]


def test_passes_stay_frequent_for_a_while_after_something_fast():
    stage = Stage()
    blobs = [Blob(RED, (40, 180), (280, 180), end_s=20), Blob(BLUE, (20, 50), (300, 50), 1, 2)]
    track = tracks_of(stage.play(stage.film(blobs, at(25, 20))))
    (walker,) = (each for each in track if each.last.kind == "person")
    assert [steps_between(walker, *span) for span in [(5, 11), (15, 19)]] == [{6}, {9}]


def test_frames_that_a_live_camera_left_out_get_their_rows():
    stage = Stage()
    (track,) = tracks_of(stage.play(stage.film([WALKER], at(25))[::11]))
    assert track.path["frame"].tolist() == list(range(100))
    assert track.path["time_s"] == pytest.approx(at(25))
    assert np.abs(track.path["xyxy"] - [WALKER.xyxy(time_s) for time_s in at(25)]).max() < 4


def test_a_crowd_at_a_low_frame_rate_costs_few_crops_and_everyone_gets_one():
    crowd = [
        Blob(from_xy=(20 + 40 * n, y), to_xy=(30 + 40 * n, y + 60), end_s=60, wh=(16, 40))
        for n in range(7)
        for y in (30, 140)
    ]
    stage = Stage()
    tracks = tracks_of(stage.play(stage.film(crowd, at(0.5, 60))))
    assert len(tracks) == len(crowd)
    assert min(len(track.samples) for track in tracks) >= 1
    assert sum(len(track.samples) for track in tracks) <= len(crowd) + 1.1 * 30


def test_a_short_occlusion_is_filled_in():
    stage = Stage()
    blobs = [Blob(to_xy=(130, 120), end_s=1.5), Blob(from_xy=(166, 120), start_s=2.1)]
    (track,) = tracks_of(stage.play(stage.film(blobs, at(25))))
    hidden = track.path[38:52]
    assert not hidden["detected"].any()
    assert np.abs(hidden["xyxy"] - [WALKER.xyxy(time_s) for time_s in hidden["time_s"]]).max() < 3


@pytest.mark.parametrize("fps", [1.5, 7, 30])
def test_a_live_track_is_updated_every_second(fps):
    stage = Stage()
    film = stage.film([Blob(end_s=10)], at(fps, 10))
    sent_s = [frame.time_s for frame in film if process(stage.group, [frame])]
    assert np.diff([0, *sent_s, film[-1].time_s]).max() <= 1


@pytest.mark.parametrize("change", [{"after_gap": True}, {"size_wh": (319, 240)}], ids=["gap", "size"])
def test_tracks_end_at_a_break_in_the_footage(change):
    stage = Stage(last_tracks={"gate": 7})
    film = stage.film([WALKER], at(25))
    film[50:] = [
        replace(film[50], **change),
        *(replace(f, **change | {"after_gap": False}) for f in film[51:]),
    ]
    before, after = tracks_of(stage.play(film))
    assert (before.last.track, before.path["frame"].tolist()) == (8, list(range(50)))
    assert (after.last.track, after.path["frame"].tolist()) == (9, list(range(50, 100)))
    assert end(stage.group, "gate") == []


def test_the_models_run_once_for_all_cameras():
    stage = Stage()
    stage.play(*(stage.film([WALKER], at(25), camera) for camera in "abc"))
    assert set(stage.batches[:-3]) == {3}  # Each camera's last frame is looked at when it ends.
    assert stage.embedder.cameras[0] == set("abc")


def test_adding_and_ending_another_camera_changes_nothing():
    blobs = [WALKER, Blob(GREEN, (280, 60), (40, 60), start_s=2)]
    alone, stage = Stage(), Stage()
    expected = alone.play(alone.film(blobs, at(25)))
    updates = []
    for gate, yard in zip(stage.film(blobs, at(25)), stage.film(blobs, at(25), "yard"), strict=True):
        updates += process(stage.group, [yard, gate] if gate.index > 10 else [gate])
        updates += end(stage.group, "yard") if gate.index == 40 else []
    updates += end(stage.group, "gate") + end(stage.group, "yard")
    assert [repr(update) for update in updates if update.camera == "gate"] == list(map(repr, expected))
    assert [track.last.track for track in tracks_of(updates) if track.last.camera == "yard"] == [1, 2, 3]


def test_a_car_that_is_sometimes_called_a_truck_is_a_car_with_pictures_but_no_embedder():
    stage = Stage()
    (track,) = tracks_of(stage.play(stage.film([Blob(BLUE, wh=(70, 40))], at(25, 3.2))))
    assert (track.last.kind, track.last.label) == ("vehicle", "car")
    assert track.samples
    assert all(sample.jpeg and sample.embedding is None for sample in track.samples)


def test_overlapped_crops_stay_out_and_a_clean_one_follows_the_crossing():
    stage = Stage()
    blobs = [Blob(GREEN, (280, 112), (40, 112), end_s=6, wh=(28, 70)), Blob(end_s=6)]
    tracks = tracks_of(stage.play(stage.film(blobs, at(25, 6))))
    for track, blob in zip(tracks, blobs, strict=True):
        assert all(is_purely(sample, blob.rgb) for sample in track.samples)
        assert any(3.2 < sample.time_s < 4.5 for sample in track.samples)
        assert len(track.samples) <= 7


def test_a_track_that_is_never_clear_gets_one_crop_of_low_quality():
    stage = Stage()
    blobs = [Blob(GREEN, (56, 110), (296, 110), wh=(28, 70)), WALKER]
    behind, in_front = tracks_of(stage.play(stage.film(blobs, at(25))))
    (sample,) = behind.samples
    assert sample.quality < 0.6 * in_front.samples[0].quality
    assert is_purely(in_front.samples[0], RED)


def test_a_parked_vehicle_is_hardly_sampled_however_many_pass_it():
    stage = Stage()
    passers = [Blob(RED, (40, 140), (280, 140), start_s, start_s + 4) for start_s in range(0, 300, 10)]
    parked = Blob(BLUE, (160, 120), (160, 120), end_s=300, wh=(90, 50))
    tracks = tracks_of(stage.play(stage.film([parked, *passers], at(4, 300))))
    (car,) = (track for track in tracks if track.last.kind == "vehicle")
    assert len(car.path) == 1200
    assert len(car.samples) <= 7


def test_an_embedding_that_is_not_finite_is_rejected_and_counted():
    stage = Stage()
    stage.embedder.spoil = 1
    updates = stage.play(stage.film([WALKER], at(25)))
    (track,) = tracks_of(updates)
    assert stage.played.tallies["gate"]["rejected_embeddings"] == 1
    assert track.samples
    assert all(is_purely(sample, RED) for sample in track.samples)
    assert {update.model_hash for update in updates if update.samples} == {"mean colour"}


def test_boxes_stay_inside_the_frame():
    stage = Stage()
    tracks = tracks_of(stage.play(stage.film([Blob(from_xy=(-30, 220), to_xy=(350, 220))], at(25))))
    xyxy = np.concatenate([track.path["xyxy"] for track in tracks])
    assert (xyxy >= 0).all()
    assert (xyxy <= SIZE_WH * 2).all()


@pytest.mark.parametrize("score", [0.3, 0.9], ids=["never confirmed", "confirmed"])
def test_what_is_held_for_a_camera_does_not_grow(score):
    stage, sizes = Stage(score), []
    for frame in stage.film([Blob(to_xy=(40, 120), end_s=200)], at(8, 200)):
        process(stage.group, [frame])
        tracks = stage.group._sequences["gate"].tracks
        (track,) = tracks._tracks.values()
        sizes.append(len(pickle.dumps(tracks)) - len(pickle.dumps(track.selector._held)))
    assert max(sizes[800:]) < max(sizes[:800]) + 500


def test_squeezed_pixels_are_stretched_for_the_models_and_rows_stay_in_the_source():
    stage = Stage()
    film = [
        replace(frame, size_wh=(160, 240), pixel_aspect=2.0, rgb=lambda frame=frame: frame.rgb()[:, ::2])
        for frame in stage.film([WALKER], at(25))
    ]
    (track,) = tracks_of(stage.play(film))
    expected = np.array([WALKER.xyxy(time_s) for time_s in at(25)]) / (2, 1, 2, 1)
    assert np.abs(track.path["xyxy"] - expected).max() < 2
    assert track.last.frame_wh == (160, 240)
    assert Image.open(io.BytesIO(track.samples[0].jpeg)).size == WALKER.wh
    assert is_purely(track.samples[0], RED)


def test_colours_keep_apart_two_who_meet_and_turn_back():
    stage = Stage()
    # Motion alone would carry each track straight on, onto the other person.
    blobs = [
        Blob(RED, (40, 120), (160, 120), end_s=2),
        Blob(GREEN, (280, 120), (160, 120), end_s=2),
        Blob(RED, (160, 120), (40, 120), start_s=2),
        Blob(GREEN, (160, 120), (280, 120), start_s=2),
    ]
    tracks = tracks_of(stage.play(stage.film(blobs, at(25))))
    sides = [set(np.sign(x[np.abs(x) > 40])) for x in (track.path["xyxy"][:, 0] - 144 for track in tracks)]
    assert all(len(side) <= 1 for side in sides)
    assert sum(len(track.path) for track in tracks) > 180


def test_a_switch_to_night_mode_flags_the_crops_and_breaks_no_track():
    stage = Stage()
    film = stage.film([Blob(end_s=8)], at(25, 8))
    film[100:] = [replace(f, rgb=lambda f=f: f.rgb()[..., [1, 1, 1]]) for f in film[100:]]
    (track,) = tracks_of(stage.play(film))
    assert {(sample.time_s >= 4, sample.monochrome) for sample in track.samples} == {
        (False, False),
        (True, True),
    }


def shown(blobs, times):
    """What the group shows after each frame, by the frame's time."""
    stage, seen = Stage(), {}
    for frame in stage.film(blobs, times):
        process(stage.group, [frame])
        seen[frame.time_s] = stage.group.seen("gate")
    return seen


def test_a_missed_track_coasts_for_a_second():
    seen = shown([Blob(RED, (40, 120), (160, 120), end_s=2)], at(25))
    (coasting,) = seen[2.6]
    assert coasting.track == 1
    assert coasting.xyxy == pytest.approx(WALKER.xyxy(2.6), abs=5)
    assert seen[3.0] == []


def test_a_track_that_leaves_is_clipped_to_the_frame_and_does_not_coast():
    seen = shown([Blob(RED, (190, 120), (310, 120), end_s=2)], at(25))
    assert seen[1.96][0].xyxy[2] == SIZE_WH[0]
    assert seen[2.24] == []


def test_a_vehicle_whose_first_view_is_its_best_has_a_heading():
    stage = Stage()
    leaving = Blob(BLUE, (240, 120), (340, 120), end_s=0.5, wh=(120, 60))
    (track,) = tracks_of(stage.play(stage.film([leaving], at(25, 1))))
    assert [(sample.time_s, sample.heading) for sample in track.samples] == [(0, 0)]
