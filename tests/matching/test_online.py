import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crosscam.matching import OnlineMatcher, SiteKnowledge, match_online
from crosscam.matching.cleaning import between
from tests.matching.sites import NOTHING_KNOWN, Crowd, together


def name(matcher, tracklet):
    named, _ = matcher.observe(tracklet, ended=True, now_s=tracklet.end_s)
    return named.identity


def test_a_track_is_named_once_within_three_seconds():
    walk = Crowd().walk(1, "a", 0, 10)
    matcher = OnlineMatcher(NOTHING_KNOWN)
    named_at = [
        now_s for now_s in range(1, 11) if matcher.observe(between(walk, 0, now_s), now_s == 10, now_s)[0]
    ]
    assert named_at == [2]


def test_a_later_merge_is_announced():
    crowd = Crowd().stream(range(10, 30))
    first = crowd.walk(1, "a", 200, 205)
    second = crowd.walk(1, "a", 220, 240, look=lambda time_s: "umbrella" if time_s < 223 else 1)
    matching = match_online(crowd.tracklets, NOTHING_KNOWN)
    assert together(matching, first, second)
    assert matching.aliases[matching.pieces[-1].first_identity] == matching.pieces[-2].first_identity


def test_a_hidden_track_that_comes_back_never_shares_its_identity():
    crowd = Crowd()
    hidden, twin = crowd.walk(1, "a", 0, 20), crowd.walk(2, "a", 6, 9, look=1)
    matcher = OnlineMatcher(NOTHING_KNOWN)
    named, _ = matcher.observe(between(hidden, 0, 5), ended=False, now_s=5)
    assert name(matcher, twin) != named.identity


@pytest.mark.parametrize(("seen_in_b", "linked"), [([0, 1, 2], True), ([3], False)])
def test_a_mere_likeness_does_not_link_cameras_that_have_shown_different_people(seen_in_b, linked):
    crowd = Crowd(seed=1).stream(range(3), "a").stream(seen_in_b, "b", start_s=25)
    crowd.direction["similar"] = 0.85 * crowd.direction[8] + 0.53 * crowd.direction[9]
    pair = crowd.record(8, "a", 60, 65), crowd.record(9, "b", 85, 90, look="similar")
    assert together(match_online(crowd.tracklets, NOTHING_KNOWN), *pair) == linked


@settings(max_examples=5)
@given(st.floats(0, 90))
def test_cutting_the_input_short_changes_no_earlier_name(cut_s):
    tracklets = Crowd(noise=1.0).stream(range(12)).tracklets
    whole, short = (
        [piece.first_identity for piece in match_online(given, NOTHING_KNOWN).pieces]
        for given in (tracklets, [tracklet for tracklet in tracklets if tracklet.start_s < cut_s])
    )
    assert short == whole[: len(short)]


def test_what_is_held_levels_off_at_the_horizon(monkeypatch):
    monkeypatch.setattr("crosscam.matching.gallery.LEARNING_PIECES", 50)
    crowd, matcher = Crowd(width=16), OnlineMatcher(SiteKnowledge(horizon_s=200))
    held = []
    for second in range(1000):
        name(matcher, crowd.record(second, "a", second, second + 2))
        held.append(len(matcher))
    assert min(held[300:]) >= 200
    assert max(held) <= 260


def test_a_restart_keeps_identities_and_numbering():
    crowd = Crowd().stream(range(10), "a")
    before = OnlineMatcher(NOTHING_KNOWN)
    names = [name(before, tracklet) for tracklet in crowd.tracklets]
    after = OnlineMatcher(NOTHING_KNOWN, before.learned(), next_identity=50)
    after.restore(zip(crowd.tracklets, names, strict=True), now_s=60)
    assert name(after, crowd.record(3, "a", 70, 75)) == names[3]
    assert name(after, crowd.record("new", "a", 80, 85)) == 50


def test_someone_forgotten_comes_back_as_new():
    crowd, matcher = Crowd().stream(range(10), "a"), OnlineMatcher(NOTHING_KNOWN)
    names = [name(matcher, tracklet) for tracklet in crowd.tracklets]
    matcher.forget({names[3]})
    assert len(matcher) == 9
    assert name(matcher, crowd.record(3, "a", 70, 75)) not in names
    assert name(matcher, crowd.record(4, "a", 80, 85)) == names[4]
