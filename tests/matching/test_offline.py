"""The cues that need the whole recording, each on a site where nothing else can do its work."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest

from crosscam.matching import Cue, SiteKnowledge, match_offline
from crosscam.matching.cleaning import between
from tests.matching.sites import (
    B_FROM_A,
    NOTHING_KNOWN,
    Crowd,
    identities,
    in_several_cameras,
    shared_square,
    together,
)


def idf1(crowd, knowledge=NOTHING_KNOWN, without=()):
    return crowd.idf1(match_offline(crowd.tracklets, knowledge, without=without))


def given_planes():
    return SiteKnowledge(
        cameras={"a": {"homography": B_FROM_A.tolist()}, "b": {"homography": np.eye(3).tolist()}}
    )


def test_a_track_that_jumped_to_another_person_is_split():
    crowd = Crowd()
    for person in range(3, 9):
        crowd.walk(person, "a", 100 + 3 * person, 106 + 3 * person, (50, 50 * person), (590, 50 * person))
    first, second = crowd.walk(1, "a", 0, 5), crowd.walk(2, "a", 50, 55)
    jumped = crowd.walk(1, "a", 20, 40, look=lambda time_s: 1 if time_s < 29.5 else 2)
    matching = match_offline(crowd.tracklets, NOTHING_KNOWN)
    before, after = (piece for piece in matching.pieces if piece.track == jumped.track)
    assert [before.identity, after.identity] == identities(matching, first, second)
    assert (before.start_s, before.end_s, after.start_s, after.end_s) == pytest.approx((20, 29.5, 29.5, 40))


def test_tracks_that_cross_without_swapping_stay_whole():
    crowd = Crowd()
    crossing = (
        crowd.walk(1, "a", 0, 10, (50, 300), (590, 300)),
        crowd.walk(2, "a", 0, 10, (590, 300), (50, 300)),
    )
    matching = match_offline(crowd.tracklets, NOTHING_KNOWN)
    assert [(piece.start_s, piece.end_s) for piece in matching.pieces] == [(0, 10)] * 2
    assert not together(matching, *crossing)


@pytest.mark.parametrize(("seen_s", "linked"), [(0.4, False), (8, True)])
def test_without_colour_a_glimpse_is_not_enough_for_a_link(seen_s, linked):
    crowd = Crowd()
    for person in range(16):
        crowd.walk(
            person,
            "a",
            4 * person,
            4 * person + 8,
            *[(x, 100 + person % 3 * 150) for x in (50, 590)],
            grey=True,
        )
    first, later = crowd.tracklets[0], crowd.walk(0, "a", 200, 200 + seen_s, grey=True)
    later.quality[:] = 0.6
    assert together(match_offline(crowd.tracklets, NOTHING_KNOWN), first, later) == linked


def test_unrelated_cameras_share_no_identity():
    crowd = Crowd(camera_bias=0.8)
    for visit in range(4):
        crowd.stream(range(10), "a", start_s=60 * visit).stream(range(10, 20), "b", start_s=60 * visit)
    assert not in_several_cameras(match_offline(crowd.tracklets, NOTHING_KNOWN))


def test_being_in_two_cameras_that_prove_to_be_apart_counts_against_a_link():
    crowd = Crowd().stream(range(24), "ab")
    for camera in "ab":
        crowd.record(f"twin in {camera}", camera, 100, 110, look="uniform")
    *usual, twins = (link.reasons["transit"] for link in match_offline(crowd.tracklets, NOTHING_KNOWN).links)
    assert twins < min(usual) - 3


def test_transit_times_are_learned():
    crowd = Crowd(noise=1.3).stream(range(200))
    assert idf1(crowd) > idf1(crowd, without=[Cue.TRANSIT]) + 0.05


def test_a_clock_ten_minutes_out_is_no_worse_than_appearance_alone():
    crowd = Crowd(noise=1.1).stream(range(100))
    wrong_clock = SiteKnowledge(cameras={"b": {"clock_offset_s": 600}})
    assert idf1(crowd, wrong_clock) >= idf1(crowd, without=[Cue.TRANSIT]) - 0.01


def test_the_front_of_one_car_and_the_rear_of_another_are_no_match():
    """Half of the cars turn off between the cameras, and as many come the other way."""
    crowd = Crowd(noise=1.5)
    for car in range(400):
        start_s, heading = 2 * car, 6 if car % 3 == 2 else 2
        for camera in ("ab", "a", "b")[car % 3]:
            crowd.record(car, camera, start_s, start_s + 1).heading[:] = heading
            start_s += 8 + crowd.random.normal(0, 2)
    with_view, without = (
        match_offline(crowd.tracklets, NOTHING_KNOWN, without=off) for off in ((), [Cue.VIEW])
    )

    def opposite(matching):
        headings = [crowd.tracklets[piece.track].heading[0] for piece in matching.pieces]
        return sum(headings[link.earlier] != headings[link.later] for link in matching.links)

    assert opposite(with_view) < opposite(without) / 2
    assert crowd.idf1(with_view) > crowd.idf1(without)


def test_parked_cars_teach_no_overlap():
    crowd = Crowd()
    for camera, shift in ("a", 0), ("b", 70):
        for car, start_s in product(range(2), range(0, 100, 10)):
            xy = 100 + 300 * car + shift, 200 + shift * car
            crowd.walk(car, camera, start_s, start_s + 9, xy, xy)
    assert not any(link.overlapping for link in match_offline(crowd.tracklets, NOTHING_KNOWN).camera_links)


def test_overlap_is_learned_from_the_tracks_alone():
    crowd = shared_square()
    matching = match_offline(crowd.tracklets, NOTHING_KNOWN)
    assert all(link.overlapping for link in matching.camera_links)
    assert crowd.idf1(matching) > max(0.95, idf1(crowd, without=[Cue.OVERLAP]) + 0.02)


def test_every_overlap_of_a_larger_site_is_found_though_few_pairs_are_tried():
    tracklets = [
        replace(t, camera=f"{t.camera}{n}", embeddings=np.roll(t.embeddings, 5 * n, axis=1))
        for n, t in product(range(4), shared_square().tracklets)
    ]
    links = match_offline(tracklets, NOTHING_KNOWN).camera_links
    found = {frozenset((link.from_camera, link.to_camera)) for link in links if link.overlapping}
    assert found == {frozenset((f"a{n}", f"b{n}")) for n in range(4)}


def test_given_homographies_are_used_unless_the_tracks_contradict_them():
    assert idf1(shared_square(), given_planes()) > 0.95
    late = shared_square(late_s=4)
    assert idf1(late, given_planes()) == idf1(late, without=[Cue.OVERLAP])


def test_a_moving_camera_gets_no_position_cues():
    matching = match_offline(shared_square().tracklets, SiteKnowledge(cameras={"b": {"moving": True}}))
    across = [
        link
        for link in matching.links
        if len({matching.pieces[n].camera for n in (link.earlier, link.later)}) > 1
    ]
    assert across
    assert not any("overlap" in link.reasons for link in across)


def test_a_return_is_found_beyond_the_window_of_a_busy_site(monkeypatch):
    monkeypatch.setattr("crosscam.matching.candidates.WINDOWS", ((24, 5), (64, 4)))
    monkeypatch.setattr("crosscam.matching.candidates.BLOCK", 32)
    crowd = (
        Crowd(noise=0.1).stream(range(200), "a", every_s=1).stream(range(200), "b", every_s=1, start_s=900)
    )
    assert idf1(crowd) > 0.9


def test_a_moving_camera_rejoins_segments_that_have_no_crop():
    crowd = Crowd().stream(range(30), "a")
    walk = crowd.walk("hidden twice", "a", 200, 230)
    time_s = walk.path["time_s"]
    crowd.tracklets[-1] = replace(
        between(walk, 200, 205), end_s=230.0, path=walk.path[(time_s % 10 < 8) | (time_s > 225)]
    )
    pieces = match_offline(crowd.tracklets, SiteKnowledge(cameras={"a": {"moving": True}})).pieces
    assert [(piece.start_s, piece.end_s) for piece in pieces if piece.track == walk.track] == [(200, 230)]
