"""ID assignment: after any matching, each identity takes the earlier number that it overlaps most."""

from collections.abc import Iterable, Mapping


def assign_numbers(
    overlap: Mapping[tuple[int, int], float], groups: Iterable[int], next_identity: int
) -> tuple[dict[int, int], dict[int, int]]:
    """The number of each group, and the number that each merged-away number leads to.

    `overlap[earlier number, group]` is the positive weight that the two share. An earlier number's successor
    is the group that holds most of it, and no other group may take it. A group that succeeds no number gets
    a fresh one, from `next_identity` on, in the order of `groups`. Ties go to the lower number or group.
    """
    successors: dict[int, int] = {}
    inherited: dict[int, int] = {}
    for earlier, group in sorted(overlap, key=lambda pair: (-overlap[pair], pair)):
        if earlier not in successors:
            successors[earlier] = group
            inherited.setdefault(group, earlier)

    numbers: dict[int, int] = {}
    for group in dict.fromkeys(groups):
        numbers[group] = inherited.get(group, next_identity)
        next_identity += group not in inherited
    aliases = {earlier: inherited[group] for earlier, group in successors.items()}
    return numbers, {earlier: number for earlier, number in aliases.items() if earlier != number}
