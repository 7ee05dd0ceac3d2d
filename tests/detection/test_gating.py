"""What motion gating must never cost, through a real detector that takes mosaics."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from crosscam.backends import open_backend
from crosscam.core.boxes import shared_area
from crosscam.detection import load_detector
from crosscam.detection.mosaic import Mosaic, Region, merged
from crosscam.ingest.cameras import CameraGroup
from crosscam.video.frame import Frame
from tests.footage import BLUE, GREEN, Blob, draw
from tests.ingest.steps import end, process
from tests.ingest.test_cameras import tracks_of

SIZE_WH = (640, 352)
FPS = 25
WALKER = Blob(from_xy=(60, 200), to_xy=(400, 200), end_s=6, wh=(60, 160))


@pytest.fixture(scope="module")
def models(standins):
    backend = open_backend("onnxruntime")
    detector = load_detector(standins.detector, backend)
    detector.takes_mosaics = True
    return backend, detector


@pytest.fixture
def watch(models, monkeypatch):
    """Gives the tracks of a clip, and leaves the pixels of each pass in `.passes`, as a share of a frame."""
    backend, detector = models
    detect = detector.detect

    def counted(images, **options):
        watch.passes += [image[..., 0].size / np.prod(SIZE_WH) for image in images]
        return detect(images, **options)

    def watch(blobs, seconds, alter=lambda rgb, time_s: rgb):
        group, updates = CameraGroup(backend, detector, {}), []
        for index, time_s in enumerate((np.arange(seconds * FPS) / FPS).tolist()):
            frame = Frame(
                "gate", index, time_s, "gate.mp4", SIZE_WH, lambda t=time_s: picture(blobs, t, alter)
            )
            updates += process(group, [frame])
        watch.updates = updates + end(group, "gate")
        return tracks_of(watch.updates)

    watch.passes = []
    monkeypatch.setattr(detector, "detect", counted)
    return watch


def picture(blobs, time_s, alter):
    return alter(draw(blobs, time_s, SIZE_WH), time_s)


def assert_follows(track, blob, within_px=10, late_s=0.35):
    times_s = track.path["time_s"]
    assert times_s[0] <= blob.start_s + late_s
    assert times_s[-1] >= blob.end_s - 0.35
    assert (np.diff(track.path["frame"]) == 1).all()
    assert np.abs(track.path["xyxy"] - [blob.xyxy(time_s) for time_s in times_s]).max() <= within_px


def test_a_walker_costs_a_small_share_of_the_pixels(watch):
    (track,) = watch([WALKER], 6)
    assert_follows(track, WALKER)
    assert sum(watch.passes) < 0.05 * 6 * FPS


def test_someone_who_stands_still_for_a_minute_keeps_their_track_and_its_updates(watch):
    comes = Blob(from_xy=(100, 200), to_xy=(200, 200), end_s=2)
    stands = Blob(from_xy=(200, 200), to_xy=(200, 200), start_s=2, end_s=62)
    goes = Blob(from_xy=(200, 200), to_xy=(300, 200), start_s=62, end_s=64)
    (track,) = watch([comes, stands, goes], 64)
    assert track.path["frame"].tolist() == list(range(64 * FPS))
    assert np.abs(track.path["xyxy"][3 * FPS : 61 * FPS] - stands.xyxy(30)).max() <= 5
    assert np.diff([update.path["time_s"][-1] for update in watch.updates if not update.ended]).max() <= 1
    assert len(watch.passes) < 35


def test_someone_standing_is_kept_while_another_walks_by(watch):
    stands = Blob(GREEN, (300, 70), (300, 70), end_s=6)
    tracks = sorted(watch([stands, WALKER], 6), key=lambda track: track.path["xyxy"][0, 1])
    for track, blob in zip(tracks, [stands, WALKER], strict=True):
        assert_follows(track, blob)


def test_a_small_distant_person_is_found_at_once_beside_a_large_near_one(watch):
    distant = Blob(GREEN, (500, 40), (560, 40), start_s=1, end_s=6, wh=(14, 30))
    near, far = sorted(watch([WALKER, distant], 6), key=lambda track: track.last.track)
    assert_follows(near, WALKER)
    assert_follows(far, distant, within_px=5)


@pytest.mark.parametrize("start_s", [1.0, 1.1, 1.2])
def test_a_vehicle_that_crosses_in_one_second_is_one_track(watch, start_s):
    car = Blob(BLUE, (0, 180), (640, 180), start_s, start_s + 1, wh=(140, 64))
    (track,) = watch([car], 3)
    assert track.last.kind == "vehicle"
    assert np.ptp(track.path["xyxy"][:, 0]) > 0.5 * SIZE_WH[0]


def test_an_empty_noisy_scene_gets_few_detection_passes_until_someone_comes(watch):
    noise = np.random.default_rng(0).integers(0, 4, (7, *SIZE_WH[::-1], 3), np.uint8)
    newcomer = replace(WALKER, start_s=40, end_s=42, to_xy=(200, 200))
    (track,) = watch([newcomer], 42, lambda rgb, time_s: rgb + noise[round(time_s * FPS) % 7])
    assert_follows(track, newcomer)
    assert len(watch.passes) < 20


@pytest.mark.parametrize("seconds", [0.01, 3], ids=["sudden", "gradual"])
def test_a_change_of_light_breaks_no_track(watch, seconds):
    stands = Blob(GREEN, (560, 70), (560, 70), end_s=6)

    def dim(rgb, time_s):
        return cv2.convertScaleAbs(rgb, alpha=np.interp(time_s, [2, 2 + seconds], [1, 0.7]))

    tracks = sorted(watch([stands, WALKER], 6, dim), key=lambda track: track.path["xyxy"][0, 1])
    for track, blob in zip(tracks, [stands, WALKER], strict=True):
        assert_follows(track, blob)


def test_a_moving_camera_is_searched_whole(watch):
    ground = np.random.default_rng(0).integers(40, 220, (22, 40), np.uint8).repeat(16, 0).repeat(16, 1)

    def pan(rgb, time_s):
        return np.where(rgb == 128, np.roll(ground, round(60 * time_s), 1)[..., None], rgb)

    distant = Blob(GREEN, (400, 40), (520, 40), start_s=1, end_s=3, wh=(14, 30))
    near, far = watch([replace(WALKER, end_s=3, to_xy=(240, 200)), distant], 3, pan)
    assert len(near.path) == 3 * FPS
    assert_follows(far, distant)
    assert set(watch.passes) == {1}


def test_tiles_stay_on_their_canvas_and_apart():
    random = np.random.default_rng(0)
    for _ in range(200):
        corners = random.integers(0, 500, (random.integers(1, 12), 2))
        boxes = np.hstack([corners, corners + random.integers(1, 150, corners.shape)])
        mosaic = Mosaic.of(merged(Region(*box, random.uniform(0.3, 1)) for box in boxes.tolist()), 1e6)
        assert (shared_area(boxes, mosaic.regions).max(axis=1) == np.prod(boxes[:, 2:] - corners, 1)).all()
        assert (mosaic.tiles[:, 2:] <= mosaic.hw[::-1]).all()
        assert np.count_nonzero(shared_area(mosaic.tiles, mosaic.tiles)) == len(mosaic.tiles)
