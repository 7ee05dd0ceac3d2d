"""Search by sentence where there is not time to embed every crop."""

import math
from dataclasses import replace

import cv2
import numpy as np
import pytest

from crosscam import Searcher, Store
from crosscam.matching.records import Matching
from crosscam.search.caches import drop_erased
from tests.footage import BLUE, RED
from tests.store.sites import update, whole, write_site

PEOPLE, IN_RED = 120, range(5, 121, 5)
BRIEFLY_S = 1e-9
"""The first batch is not timed, so this allows one."""


@pytest.fixture
def site(tmp_path):
    def seen(track):
        rgb = RED if track in IN_RED else BLUE
        jpeg = cv2.imencode(".jpg", np.full((80, 32, 3), rgb[::-1], np.uint8))[1].tobytes()
        each = update(track=track, embedding=rgb)
        return replace(each, samples=(replace(each.samples[0], jpeg=jpeg),))

    updates = list(map(seen, range(1, PEOPLE + 1)))
    write_site(tmp_path, updates, Matching([whole(each, each.track) for each in updates]))
    return tmp_path


def search(site, time_limit_s):
    with Searcher.open(site, open_vocabulary=False) as searcher:
        hits = searcher.by_text("a woman in a red dress", time_limit_s=time_limit_s, top=PEOPLE)
    return [hit.identity.id for hit in hits], round(hits.searched["SSAN"] * PEOPLE)


def test_each_search_goes_further_likeliest_first_and_says_how_far(site, caplog):
    assert search(site, 0) == ([], 0)
    first, read = search(site, BRIEFLY_S)
    assert len(first) == read == 16 and "13.3% with SSAN" in caplog.text
    second, read = search(site, BRIEFLY_S)
    assert len(second) == read == 32 and set(second) - set(first) <= set(IN_RED)
    caplog.clear()
    assert search(site, math.inf)[1] == PEOPLE and "searched so far" not in caplog.text


def test_persons_who_were_only_tracked_are_found(tmp_path):
    seen = update()
    seen = replace(seen, samples=(replace(seen.samples[0], embedding=None),))
    write_site(tmp_path, [seen], Matching([whole(seen, 1)]))
    assert search(tmp_path, math.inf)[0] == [1]


def test_retention_drops_the_indexes_and_what_was_embedded_is_found_again(site):
    found, read = search(site, BRIEFLY_S)
    with Store.reading(site) as store:
        drop_erased(store)
    assert [path.suffix for path in (site / "search").iterdir()] == [".db"]
    again, still_read = search(site, 0)
    assert (set(again), still_read) == (set(found), read)  # Crops of one colour tie.
