import pytest

from crosscam.matching.numbering import assign_numbers

CASES = {
    "nothing": ({}, [], {}, {}),
    "fresh numbers follow the order of the groups": ({}, [7, 3, 7], {7: 20, 3: 21}, {}),
    "unchanged groups keep their numbers": ({(4, 1): 5, (2, 0): 1}, [0, 1], {0: 2, 1: 4}, {}),
    "a merge keeps the larger share": ({(4, 0): 1, (9, 0): 5}, [0], {0: 9}, {4: 9}),
    "a split leaves the number with the larger part": ({(4, 0): 1, (4, 1): 5}, [0, 1], {0: 20, 1: 4}, {}),
    "a number goes only to its successor": (
        {(4, 0): 9, (4, 1): 5, (6, 1): 1},
        [0, 1],
        {0: 4, 1: 6},
        {},
    ),
    "a merged number is not left to its smaller part": (
        {(4, 0): 9, (6, 0): 5, (6, 1): 1},
        [0, 1],
        {0: 4, 1: 20},
        {6: 4},
    ),
    "a tied merge keeps the lower number": ({(9, 0): 2, (4, 0): 2}, [0], {0: 4}, {9: 4}),
    "a tied split favours the lower group": ({(4, 1): 2, (4, 0): 2}, [1, 0], {1: 20, 0: 4}, {}),
}


@pytest.mark.parametrize(("overlap", "groups", "numbers", "aliases"), CASES.values(), ids=CASES)
def test_numbers_follow_the_overlap(overlap, groups, numbers, aliases):
    assert assign_numbers(overlap, groups, 20) == (numbers, aliases)
    assert assign_numbers(dict(reversed(overlap.items())), groups, 20) == (numbers, aliases)
