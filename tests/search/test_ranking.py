"""Ranking, filters and the index, on stores made by hand."""

import math
from dataclasses import replace
from datetime import UTC, datetime

import numpy as np
import pytest

from crosscam import InputError, Searcher, Store
from crosscam.matching.records import Matching, Merge, Piece, Revision
from crosscam.search.filters import Scope
from crosscam.store.identity_writer import IdentityWriter
from tests.store.sites import update, whole, write_site

NOON_S = datetime(2024, 1, 31, 11, tzinfo=UTC).timestamp()
"""In Paris."""
SEEN = [
    (update("gate", 1, range(0, 10), embedding=(1, 0)), 1),
    (update("yard", 1, range(600, 610), embedding=(0.6, 0.8)), 1),
    (update("yard", 2, range(900, 910), embedding=(0.8, 0.6)), 2),
    (update("gate", 2, range(20, 30), embedding=(0, 1)), 3),
    (update("gate", 3, range(40, 50), label="car", embedding=(1, 0)), 4),
]


def write(folder, seen=SEEN, **notes):
    matching = Matching([whole(*each) for each in seen])
    write_site(folder, [track for track, _ in seen], matching, **notes)
    return folder


def ranked(folder, query=(1, 0), **options):
    with Searcher.open(folder) as searcher:
        return [(hit.identity.id, round(hit.score, 3)) for hit in searcher.by_vector(query, **options)]


def test_an_identity_is_listed_once_with_the_score_of_its_best_sighting(tmp_path):
    with Searcher.open(write(tmp_path)) as searcher:
        first, *others = searcher.by_vector((2, 0))
    assert (first.identity.id, first.score, first.best.camera) == (1, pytest.approx(1), "gate")
    assert (first.cameras, first.thumbnail) == (["gate", "yard"], SEEN[0][0].samples[0].jpeg)
    assert [hit.identity.id for hit in others] == [2, 3]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"kind": "vehicle"}, [(4, 1)]),
        ({"top": 1}, [(1, 1)]),
        ({"cameras": ["yard"]}, [(2, 0.8), (1, 0.6)]),
        ({"since": "1:00.5"}, [(2, 0.8), (1, 0.6)]),
        ({"since": 1.5, "until": "60"}, [(1, 0.6), (3, 0)]),
        ({"cameras": "gate", "since": "0:01:00"}, []),
    ],
)
def test_filters_choose_the_sightings_that_are_scored(tmp_path, options, expected):
    assert ranked(write(tmp_path), **options) == expected


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cameras": ["gait"]}, "no camera 'gait'. Choose from gate, yard"),
        ({"since": "2024-01-31"}, "no dates"),
        ({"since": 5, "until": 4}, "Swap"),
        ({"top": 0}, "1 or more"),
        ({"query": (0, 0)}, "zero"),
        ({"query": (1, 0, 0)}, "have 2"),
    ],
)
def test_a_query_that_makes_no_sense_is_refused(tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        ranked(write(tmp_path), **options)


@pytest.fixture
def dated(tmp_path):
    write(tmp_path, clock_offsets_s={"gate": NOON_S, "yard": NOON_S}, dated=True, timezone="Europe/Paris")
    with Store.reading(tmp_path) as store:
        yield store


@pytest.mark.parametrize(
    ("typed", "hours"),
    [
        ("2024-01-31 12:00", 0),
        ("2024-01-31T9:00:00", -3),
        ("2024-01-31T12:00Z", 1),
        (" 9:30 ", -2.5),
        ("2024-01-31", -12),
        (f"{NOON_S:.0f}", 0),
        (datetime(2024, 1, 31, 13), 1),
    ],
)
def test_times_are_read_in_the_zone_of_the_site(dated, typed, hours):
    assert Scope.checked(dated, (), typed, None) == ((), NOON_S + 3600 * hours, math.inf)


def test_until_a_date_takes_in_the_whole_day(dated):
    assert Scope.checked(dated, (), None, "2024-01-31").until_s == pytest.approx(NOON_S + 12 * 3600, abs=0.01)


@pytest.mark.parametrize("typed", ["90", "01/02/2024", "yesterday", "25:00", ""])
def test_an_unclear_time_is_refused(dated, typed):
    with pytest.raises(InputError, match="Write it like"):
        Scope.checked(dated, (), typed, None)


def test_a_time_of_day_is_refused_where_the_run_spans_days(tmp_path):
    write(tmp_path, clock_offsets_s={"gate": NOON_S, "yard": NOON_S + 86400}, dated=True, timezone="UTC")
    with pytest.raises(InputError, match="several days"):
        ranked(tmp_path, since="12:00")


def test_an_open_searcher_follows_new_tracks_and_a_new_matching(tmp_path):
    with Searcher.open(write(tmp_path, SEEN[2:])) as searcher:
        assert searcher.by_vector((1, 0))[0].identity.id == 2
        write(tmp_path)
        assert searcher.by_vector((1, 0))[0].identity.id == 1
        write(tmp_path, [(track, identity + 10) for track, identity in SEEN], matching_id="again")
        assert searcher.by_vector((1, 0))[0].identity.id == 11


def test_no_damage_to_the_index_changes_the_result(tmp_path):
    expected = ranked(write(tmp_path))
    path = tmp_path / "search" / "person.index"
    sound = path.read_bytes()
    for place in range(0, len(sound), 23):
        path.write_bytes(sound[:place] + bytes([sound[place] ^ 0x55]) + sound[place + 1 :])
        assert ranked(tmp_path) == expected
    path.write_bytes(sound[:100])
    assert ranked(tmp_path) == expected


def test_search_works_where_no_cache_can_be_written(tmp_path):
    (write(tmp_path) / "search").touch()
    assert ranked(tmp_path, top=1) == [(1, 1)]


def test_the_shortlist_keeps_what_an_exact_scan_finds(tmp_path):
    rng = np.random.default_rng(0)
    vectors = rng.standard_normal((5001, 256)) / np.sqrt(np.arange(1, 257))
    query, *stored = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    # Half of the tracks are one identity's, which must not crowd the others out.
    identities = np.where(np.arange(5000) % 2, np.arange(5000) + 2, 1)
    seen = [(update("gate", n, range(1), embedding=v), identities[n]) for n, v in enumerate(stored)]
    exact = list(dict.fromkeys(identities[np.argsort(-(stored @ query))]))
    assert [identity for identity, _ in ranked(write(tmp_path, seen), query)] == exact[:10]


@pytest.mark.parametrize("chunk", [2, 4096])
def test_a_searcher_follows_a_live_sites_new_tracks_longer_tracks_merges_and_splits(
    tmp_path, monkeypatch, chunk
):
    monkeypatch.setattr("crosscam.search.index._CHUNK", chunk)
    with Searcher.open(write(tmp_path)) as searcher, Store.writing(tmp_path) as store:

        def found(**filters):
            numbers = [hit.identity.id for hit in searcher.by_vector((1, 0), **filters)]
            assert numbers == [number for number, _ in ranked(tmp_path, **filters)]  # From the saved index.
            return numbers

        writer = IdentityWriter(store)
        assert found() == [1, 2, 3]
        store.observations.add(update("dock", 1, range(950, 960), embedding=(0.9, 0.1)))
        assert found() == [1, 2, 3]
        writer.apply(Revision(tracks={("dock", 1): [Piece("dock", 1, 95, 95.9, 5)]}))
        assert (found(), found(cameras=["dock"]), found(since=100)) == ([1, 5, 2, 3], [5], [])
        store.observations.add(longer := update("dock", 1, range(1000, 1010), sequence=1, embedding=(0, 1)))
        writer.extend(longer)
        assert (found(), found(since=100)) == ([1, 2, 5, 3], [5])
        writer.apply(Revision([Merge(2, 1, 0.9)]))
        assert (found(), found(since=90, until=91)) == ([1, 5, 3], [1])
        halves = [Piece("dock", 1, 95, 95.9, 6), Piece("dock", 1, 100, 100.9, 5)]
        writer.apply(Revision(tracks={("dock", 1): halves}))
        assert (found(cameras=["dock"]), found(since=100)) == ([6, 5], [5])
        writer.apply(Revision(tracks={("dock", 1): [Piece("dock", 1, 95, 100.9, 6)]}))
        assert (found(), found(since=100)) == ([1, 6, 3], [6])
        store.conclusions.replace_clocks({"gate": 500})
        assert found(since=500) == [1, 3]


def test_the_index_of_a_later_state_is_not_used_for_a_restored_store(tmp_path, monkeypatch):
    monkeypatch.setattr("crosscam.search.index._CHUNK", 2)
    backup = (write(tmp_path) / "site.db").read_bytes()
    with Store.writing(tmp_path) as store:
        IdentityWriter(store).apply(Revision([Merge(2, 1, 0.9)]))
    assert ranked(tmp_path) == [(1, 1), (3, 0)]
    (tmp_path / "site.db").write_bytes(backup)
    assert ranked(tmp_path) == [(1, 1), (2, 0.8), (3, 0)]


def test_a_kind_that_looks_like_a_path_stays_in_the_cache_folder(tmp_path):
    write(tmp_path / "run", [(replace(update(), kind="../../boat"), 1)])
    assert ranked(tmp_path / "run", kind="../../boat") == [(1, 1)]
    assert [path.parent for path in tmp_path.rglob("*.index")] == [tmp_path / "run" / "search"]


def test_a_camera_that_gave_no_frame_has_no_results(tmp_path):
    assert ranked(write(tmp_path, cameras=["dock", "gate", "yard"]), cameras=["dock"]) == []


def test_more_like_an_identity_leaves_it_out_and_nothing_learned_gives_no_probability(tmp_path):
    with Searcher.open(write(tmp_path)) as searcher:
        hits = searcher.by_identity(3)
        assert [(hit.identity.id, hit.probability) for hit in hits] == [(1, None), (2, None)]
        assert not hits.no_likely_match
        with pytest.raises(InputError, match="no identity 9"):
            searcher.by_identity(9)


def test_pixels_that_are_not_rgb_are_refused(tmp_path):
    with Searcher.open(write(tmp_path)) as searcher, pytest.raises(InputError, match="uint8 RGB"):
        searcher.by_photo(np.zeros((80, 32), np.uint8))
