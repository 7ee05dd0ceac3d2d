"""Whether a piece begins where another, in the same camera, was heading when it was lost."""

import numpy as np

from crosscam.matching.arrays import Floats, Ints
from crosscam.matching.pieces import ENTRY, EXIT, Pieces

LONGEST_HIDDEN_S = 10.0
JITTER_SIZES = 0.2
DRIFT_SIZES_A_SECOND = 0.25
"""How far from its predicted place a hidden object comes back, in units of its own size."""


def nearness_log_odds(
    distance: Floats, match_median: Floats | float, stranger_median: Floats | float
) -> Floats:
    """The likelihood ratio of a distance in the plane, between two heavy-tailed distributions."""
    return 2 * (
        np.log(stranger_median / match_median)
        + np.log1p((distance / stranger_median) ** 2)
        - np.log1p((distance / match_median) ** 2)
    )


def motion_log_odds(pieces: Pieces, first: Ints, second: Ints) -> Floats:
    log_odds = np.zeros(len(first))
    gap_s = pieces["start_s"][second] - pieces["end_s"][first]
    frame_size = pieces["frame_size"][first]
    asked = (pieces["camera"][first] == pieces["camera"][second]) & (gap_s > 0) & (gap_s < LONGEST_HIDDEN_S)
    asked &= frame_size == pieces["frame_size"][second]
    if asked.any():
        first, second, gap_s = first[asked], second[asked], gap_s[asked]
        size = (pieces["size"][first, EXIT] + pieces["size"][second, ENTRY]) / 2
        velocity = (pieces["velocity"][first, EXIT] + pieces["velocity"][second, ENTRY]) / 2
        miss = pieces["xy"][second, ENTRY] - pieces["xy"][first, EXIT] - velocity * gap_s[:, None]
        anywhere = frame_size[asked] / 3 / size
        expected = np.minimum(JITTER_SIZES + DRIFT_SIZES_A_SECOND * gap_s, anywhere)
        log_odds[asked] = nearness_log_odds(np.hypot(*miss.T) / size, expected, anywhere)
    return log_odds
