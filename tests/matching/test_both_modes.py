"""What holds for offline and online matching alike."""

import json
from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crosscam.errors import InputError
from crosscam.matching import Cue, SiteKnowledge, match_offline, match_online
from tests.matching.sites import NOTHING_KNOWN, Crowd, identities, together

pytestmark = pytest.mark.parametrize("match", [match_offline, match_online])


def with_passers_by():
    """A few strangers who are seen in pairs, long after the event under test."""
    crowd = Crowd()
    for n in range(6):
        y = 100 + n % 2 * 100
        crowd.walk(f"passer-by {n}", "a", 1000 + 4 * n, 1006 + 4 * n, (50, y), (590, y))
    return crowd


def test_nobody(match):
    matching = match([], NOTHING_KNOWN)
    assert matching.pieces == matching.links == matching.camera_links == []


@pytest.mark.parametrize("visits", [1, 2, 30])
@pytest.mark.parametrize("cameras", ["a", "ab"])
@pytest.mark.parametrize("make", [Crowd.record, Crowd.walk])
def test_one_person_has_one_identity(match, visits, cameras, make):
    crowd = Crowd()
    for visit in range(visits):
        make(crowd, "only", cameras[visit % len(cameras)], 30 * visit, 30 * visit + 5)
    assert identities(match(crowd.tracklets, NOTHING_KNOWN), *crowd.tracklets) == [1] * visits


@pytest.mark.parametrize("people", [2, 10, 100])
def test_people_who_pass_once_each_stay_apart(match, people):
    crowd = Crowd().stream(range(people), cameras="a", every_s=30)
    assert crowd.false_merges(match(crowd.tracklets, NOTHING_KNOWN)) == 0


@pytest.mark.parametrize(
    "model",
    [
        {},
        {"common": 0.0},  # strangers near cosine 0
        {"common": 6.0},  # everybody above 0.95
        {"camera_bias": 1.5},  # cameras differ more than people
        {"width": 768},
    ],
)
def test_any_embedding_model_needs_no_threshold(match, model):
    crowd = Crowd(**model).stream(range(60))
    assert crowd.idf1(match(crowd.tracklets, NOTHING_KNOWN)) > (0.97 if match is match_offline else 0.85)


def test_someone_hidden_for_seven_seconds_keeps_the_identity(match):
    crowd = with_passers_by()
    before, after = (
        crowd.walk(1, "a", 0, 4, (50, 300), (190, 300)),
        crowd.walk(1, "a", 11, 15, (435, 300), (575, 300)),
    )
    assert together(match(crowd.tracklets, NOTHING_KNOWN), before, after)


@pytest.mark.parametrize(("horizon_s", "kept"), [(3600, True), (200, False)])
def test_a_return_after_five_minutes_keeps_the_identity_within_the_horizon(match, horizon_s, kept):
    crowd = with_passers_by()
    visits = crowd.walk(1, "a", 0, 5), crowd.walk(1, "a", 305, 310)
    assert together(match(crowd.tracklets, SiteKnowledge(horizon_s=horizon_s)), *visits) == kept


def test_a_stranger_who_appears_where_someone_vanished_is_new(match):
    crowd = with_passers_by()
    gone, stranger = (
        crowd.walk(1, "a", 0, 5, (50, 300), (300, 300)),
        crowd.walk(2, "a", 5.4, 10, (320, 300), (550, 300)),
    )
    assert not together(match(crowd.tracklets, NOTHING_KNOWN), gone, stranger)


def test_look_alikes_seen_together_never_merge_even_through_a_third(match):
    crowd = Crowd(noise=0.2).stream(range(20))
    twins = [crowd.record(name, "a", 200, 205, look="uniform") for name in ("twin 1", "twin 2")]
    crowd.record("twin 1", "b", 225, 230, look="uniform")
    assert not together(match(crowd.tracklets, NOTHING_KNOWN), *twins)


def test_a_near_tie_between_look_alikes_stays_unlinked(match):
    crowd = Crowd(noise=0.1).stream(range(20))
    for name, camera, start_s in [("twin 1", "a", 200), ("twin 2", "a", 200), ("twin 1", "b", 225)]:
        crowd.record(name, camera, start_s, start_s + 5, look="uniform")
    uniformed = crowd.tracklets[-3:]
    assert len(set(identities(match(crowd.tracklets, NOTHING_KNOWN), *uniformed))) == 3
    assert len(set(identities(match(crowd.tracklets, NOTHING_KNOWN, without=[Cue.TIES]), *uniformed))) == 2


@pytest.mark.parametrize("common", [0.5, 1.0, 1.5])
def test_two_people_do_not_become_one_by_sharing_a_companion(match, common):
    crowd = Crowd(noise=0, camera_bias=0, common=common)
    for camera, start_s, other in ("a", 0, "blue"), ("b", 5, "green"):
        crowd.walk("red", camera, start_s, start_s + 4, (50, 150), (590, 150))
        crowd.walk(other, camera, start_s, start_s + 4)
    assert identities(match(crowd.tracklets, NOTHING_KNOWN), *crowd.tracklets) == [1, 2, 1, 3]


def test_night_adds_no_false_merge(match):
    crowd = Crowd().stream(range(80), grey_after_s=130)
    matching = match(crowd.tracklets, NOTHING_KNOWN)
    assert crowd.false_merges(matching) == 0
    assert crowd.idf1(matching) > 0.8


@pytest.mark.parametrize("other", [{"kind": "vehicle"}, {"model_hash": "another"}])
def test_kinds_and_models_are_never_compared(match, other):
    crowd = Crowd()
    pair = crowd.record(1, "a", 0, 5), crowd.record(1, "a", 10, 15, **other)
    assert not together(match(crowd.tracklets, NOTHING_KNOWN), *pair)


def test_a_vector_that_is_not_finite_spoils_nothing_else(match):
    crowd = Crowd().stream(range(20))
    spoilt = crowd.record("spoilt", "a", 10, 12)
    spoilt.embeddings[0, 3] = np.nan
    assert crowd.idf1(match(crowd.tracklets, NOTHING_KNOWN)) > 0.9


@pytest.mark.parametrize(
    ("knowledge", "gap_s", "linked"),
    [
        ({}, -2, True),
        ({"apart": [["b", "a"]]}, -2, False),
        ({"apart": [["b", "a"]]}, 2, True),
        ({"links": [{"cameras": ["a", "b"], "min_s": 30, "max_s": 60}]}, 20, False),
        ({"links": [{"cameras": ["b", "a"], "min_s": 30, "max_s": 60}]}, 45, True),
        ({"links": [{"cameras": ["a", "b"], "min_s": 30, "max_s": 60}]}, 70, False),
        ({"apart": [["a", "b"]], "cameras": {"b": {"clock_offset_s": 10}}}, -2, True),
    ],
)
def test_known_limits_hold(match, knowledge, gap_s, linked):
    crowd = Crowd()
    pair = crowd.record(1, "a", 0, 5), crowd.record(1, "b", 5 + gap_s, 10 + gap_s)
    matching = match(crowd.tracklets, SiteKnowledge(**knowledge))
    assert together(matching, *pair) == linked
    assert matching.pieces[1].start_s == 5 + gap_s


def test_junk_and_ignored_zones_are_dropped(match):
    crowd = Crowd()
    kept, _ = crowd.walk(1, "a", 0, 5), crowd.walk("poster", "a", 0, 5, (100, 100), (110, 100))
    swift = crowd.walk("swift", "a", 7, 7.6)
    crowd.walk("flicker", "a", 9, 9.4).path["score"] = 0.3
    knowledge = SiteKnowledge(cameras={"a": {"ignore": [[(0, 0), (300, 0), (0, 300)]]}})
    assert [piece.track for piece in match(crowd.tracklets, knowledge).pieces] == [kept.track, swift.track]


def test_every_link_has_a_confidence_that_its_reasons_add_up_to(match):
    crowd = Crowd(noise=0.6).stream(range(40))
    matching = match(crowd.tracklets, NOTHING_KNOWN)
    assert len(matching.links) == len(matching.pieces) - len({piece.identity for piece in matching.pieces})
    for link in matching.links:
        assert matching.pieces[link.earlier].identity == matching.pieces[link.later].identity
        assert link.confidence == pytest.approx(1 / (1 + np.exp(-sum(link.reasons.values()))), abs=0.01)
        assert link.confidence >= 0.5
    busiest = max(matching.camera_links, key=lambda link: link.matches)
    assert busiest.median_transit_s == pytest.approx(20, abs=1)


def test_what_was_learned_helps_a_later_run(match):
    crowd = Crowd(noise=1.1, camera_bias=3).stream(range(300))
    learned = json.loads(json.dumps(match_offline(crowd.tracklets, NOTHING_KNOWN).learned))
    crowd.tracklets = []
    crowd.stream(range(300, 304))
    seeded, fresh = (crowd.idf1(match(crowd.tracklets, NOTHING_KNOWN, start)) for start in (learned, None))
    assert seeded > max(0.9, fresh + 0.1)
    crowd.stream(range(304, 310), cameras=["a", "new"], start_s=100)
    assert len(match(crowd.tracklets, NOTHING_KNOWN, learned).pieces) == len(crowd.tracklets)
    with pytest.raises(InputError, match="newer crosscam"):
        match(crowd.tracklets, NOTHING_KNOWN, {"format_version": 2})


visits = st.lists(
    st.tuples(
        st.integers(0, 2), st.sampled_from("abc"), st.integers(0, 60), st.integers(0, 12), st.booleans()
    ),
    max_size=14,
)


@settings(max_examples=15)
@given(visits)
def test_no_identity_is_in_two_places_and_order_changes_nothing(match, visits):
    crowd = Crowd()
    for person, camera, start_s, duration_s, has_path in visits:
        (crowd.walk if has_path else crowd.record)(person, camera, start_s, start_s + duration_s)
    matching = match(crowd.tracklets, NOTHING_KNOWN)
    for one, other in combinations(matching.pieces, 2):
        if (one.camera, one.identity) == (other.camera, other.identity):
            assert one.end_s < other.start_s or other.end_s < one.start_s
    assert replace(match(crowd.tracklets[::-1], NOTHING_KNOWN), learned={}) == replace(matching, learned={})
