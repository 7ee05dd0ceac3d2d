"""The cache of text vectors, with a crop's brightness standing for its embedding."""

import sqlite3
from contextlib import closing

import numpy as np
import pytest

from crosscam import Store
from crosscam.matching.records import Matching
from crosscam.search.vectors import CropVectors
from tests.store.sites import update, whole, write_site


class CachedRun:
    def __init__(self, folder, cache):
        self.folder, self.cache = folder, cache

    def write(self, tracks):
        updates = [update(track=track) for track in tracks]
        write_site(self.folder, updates, Matching([whole(each, each.track) for each in updates]))
        return self

    def search(self):
        """The sightings' vectors, and how many crops had to be embedded for them."""
        embedded = []

        def embed(crops):
            embedded.extend(crops)
            return np.float32([(crop.mean(), 100) for crop in crops])

        with (
            Store.reading(self.folder) as store,
            closing(CropVectors(store, self.cache, embed, 6)) as vectors,
        ):
            vectors.drop_deleted()
            return vectors.embed(np.arange(10))[1].tolist(), len(embedded)


@pytest.fixture
def site(tmp_path):
    return CachedRun(tmp_path, tmp_path / "search" / "text.db").write([1, 2])


def alter(path, statement):
    with closing(sqlite3.connect(path)) as db, db:
        db.execute("PRAGMA foreign_keys = ON")
        return db.execute(statement).fetchall()


def test_each_crop_is_embedded_once_and_the_store_is_left_alone(site):
    stored = (site.folder / "site.db").read_bytes()
    vectors, embedded = site.search()
    assert (len(vectors), embedded) == (2, 2)
    assert site.search() == (vectors, 0)
    assert (site.folder / "site.db").read_bytes() == stored
    more, embedded = site.write([1, 2, 3]).search()
    assert (more[:2], len(more), embedded) == (vectors, 3, 1)


def test_a_damaged_vector_or_file_is_made_again(site):
    vectors, _ = site.search()
    alter(site.cache, "UPDATE vectors SET vector = x'01020304' WHERE sample = 1")
    assert site.search() == (vectors, 1)
    site.cache.write_bytes(b"not a database" * 100)
    assert site.search() == (vectors, 2)
    assert site.search() == (vectors, 0)


def test_the_cache_of_another_store_is_not_believed(site, tmp_path):
    site.search()
    assert CachedRun(tmp_path / "other", site.cache).write([3, 4]).search()[1] == 2


def test_the_vectors_of_a_deleted_track_are_erased(site):
    site.search()
    alter(site.folder / "site.db", "DELETE FROM tracks WHERE number = 1")
    assert len(site.search()[0]) == 1
    assert alter(site.cache, "SELECT sample FROM vectors") == [(2,)]


def test_a_damaged_crop_costs_only_its_own_sighting(site):
    alter(site.folder / "site.db", "UPDATE crops SET jpeg = x'00' WHERE sample_id = 1")
    assert len(site.search()[0]) == 1


def test_a_cache_that_cannot_be_written_is_kept_in_memory(site, caplog):
    site.cache.parent.touch()
    assert len(site.search()[0]) == 2
    assert "cannot be written" in caplog.text
