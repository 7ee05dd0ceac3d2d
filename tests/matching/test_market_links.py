"""Ratchets on real embeddings. Raise a floor when the matcher improves."""

import csv
from collections import Counter

import numpy as np
import pytest

from crosscam.jobs.tracklet_file import read_tracklets
from crosscam.matching import Cue, SiteKnowledge, match_offline
from crosscam.scoring import identity_f1


@pytest.fixture(scope="module")
def tracklets(reference_data):
    return [
        tracklet
        for tracklet, _ in read_tracklets(reference_data / "scenes/market-links/tracklets.jsonl.gz", {})
    ]


@pytest.fixture(scope="module")
def people(reference_data):
    """Gives the true person of each piece of a matching."""
    rows = csv.DictReader((reference_data / "scenes/market-links/truth.csv").read_text().splitlines())
    truth = {(row["camera"], int(row["track"])): row["identity"] for row in rows}
    return lambda matching: [truth[piece.camera, piece.track] for piece in matching.pieces]


@pytest.fixture(scope="module")
def matching(tracklets):
    return match_offline(tracklets, SiteKnowledge())


def idf1(matching, people):
    shared = Counter(zip(people(matching), (piece.identity for piece in matching.pieces), strict=True))
    return identity_f1(shared, len(matching.pieces), len(matching.pieces))


def test_accuracy_does_not_fall(matching, people):
    assert idf1(matching, people) >= 0.715


@pytest.mark.parametrize(("low", "high"), [(0.5, 0.7), (0.7, 0.9), (0.9, 0.99), (0.99, 1)])
def test_confidences_come_true(matching, people, low, high):
    person = people(matching)
    links = [link for link in matching.links if low < link.confidence <= high]
    stated = np.mean([link.confidence for link in links])
    right = np.mean([person[link.earlier] == person[link.later] for link in links])
    assert right == pytest.approx(stated, abs=0.1)


def test_a_clock_ten_minutes_out_is_no_worse_than_appearance_alone(tracklets, people):
    first_hour = [tracklet for tracklet in tracklets if tracklet.start_s < 3600]
    wrong_clock = match_offline(first_hour, SiteKnowledge(cameras={"c3": {"clock_offset_s": 600}}))
    appearance = match_offline(first_hour, SiteKnowledge(), without=[Cue.TRANSIT, Cue.ROUTES, Cue.CLASS])
    assert idf1(wrong_clock, people) >= idf1(appearance, people)
