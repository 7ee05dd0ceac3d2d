from itertools import pairwise, permutations

from crosscam.matching.records import CameraLink
from crosscam.web.camera_map import MAX_CAMERAS, MAX_LINKS, lay_out


def test_a_chain_runs_round_the_ring_and_an_overlap_is_drawn_once():
    links = [CameraLink(a, b, False, 1, 5.0) for a, b in ("bd", "ca", "ab", "ba")]
    links += [CameraLink(a, b, True, 1, None) for a, b in ("de", "ed", "ee")]
    drawing = lay_out(links, list("abcdef"))
    assert "".join(drawing.nodes) in ("cabdef", "edbacf")
    assert len({edge.label_xy for edge in drawing.edges}) == len(drawing.edges) == 5
    assert not drawing.is_partial


def test_a_large_site_is_cut_to_what_can_be_read():
    names = [str(number) for number in range(30)]
    for pairs in (pairwise(names), permutations(names[:8], 2)):
        drawing = lay_out([CameraLink(*pair, False, 1, 5.0) for pair in pairs], names)
        assert drawing.is_partial and len(drawing.nodes) == MAX_CAMERAS and len(drawing.edges) <= MAX_LINKS
