"""Matching again the part of one population that has changed, among groups that stay fixed."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence

import numpy as np

from crosscam.core.tracklets import Tracklet
from crosscam.matching.arrays import Flags, Ints
from crosscam.matching.candidates import candidates
from crosscam.matching.cleaning import between, split
from crosscam.matching.clustering import Grouping, cluster
from crosscam.matching.conclusions import confidence, explain
from crosscam.matching.constraints import RowConstraints, required_cuts
from crosscam.matching.fragments import counted
from crosscam.matching.gallery import HELD_SEGMENTS, NEAREST, NEW, Gallery
from crosscam.matching.learned import LearnedModels
from crosscam.matching.model import SiteModel
from crosscam.matching.network import Cue
from crosscam.matching.numbering import assign_numbers
from crosscam.matching.pieces import Pieces
from crosscam.matching.records import Anchor, AnchoredLink, Constraint, Merge, Revision
from crosscam.matching.refinement import refine
from crosscam.matching.segments import Segments, seen_s, tabulate

RECENT_S = 30.0
"""A segment that ended longer ago keeps its cuts, and keeps its group until the model is next learned."""
LATEST_SEGMENTS = 4 * HELD_SEGMENTS
"""So many are learned from and then matched anew. It bounds the pause that this makes."""
GROWTH = 0.2
"""The model is learned again once this share of the samples is new. That rises with the site, up to all."""
FAMILIAR_SAMPLES = 100
"""Until a camera has given so many, by day or by night, it is also learned whenever they double."""
QUICK_SEGMENTS, LEARNED_PER_S = 400, 20
"""Beyond the first, the next learning waits a second for so many segments: under a tenth of a core."""


class IncrementalMatcher:
    """Each step is `update`, then `match`."""

    def __init__(self, population: str, models: LearnedModels) -> None:
        self._population, self._models, self._network = population, models, models.network
        self.gallery = Gallery(models.network)
        self._model: SiteModel | None = None
        self._replaced, self._rested_s = self.gallery.segments, -np.inf
        self._samples: Counter[tuple[str, bool]] = Counter()
        self._learned_samples, self._learned_overlaps, self._held_samples = self._samples.copy(), 0, 0

    def update(
        self,
        tracklets: dict[int, Tracklet],
        others: Iterable[Tracklet],
        constraints: Sequence[Constraint],
        now_s: float,
    ) -> None:
        """Cut the recent part of each of these tracks anew. They may have met `others`."""
        segments, tails = self.gallery.segments, dict(tracklets)
        own = self.gallery.in_order(np.isin(segments["track"], list(tracklets)))
        own = own[_is_last(segments[own]) | (segments["end_s"][own] > now_s - RECENT_S)]
        for track, part in segments[["track", "tracklet"]][own[::-1]].tolist():
            tails[track] = between(tracklets[track], part.start_s, tracklets[track].end_s)
        parts = [[tail] for tail in tails.values()]
        if Cue.SPLITTING in self._network.cues:
            parts = split(list(tails.values()), required_cuts(constraints), others)
        self._replace(own, tabulate(zip(tails, tracklets.values(), parts, strict=True), self._network), now_s)

    def match(
        self,
        since_s: float,
        relearn: bool,
        open_tracks: Collection[int],
        constraints: Sequence[Constraint],
        now_s: float,
        next_identity: int,
        revision: Revision,
    ) -> int:
        """Match the new segments, and those that ended after `since_s`. Gives the next unused number.

        With `relearn`, or when it is due, the model is learned again and the latest are all matched.
        """
        if relearn or self._model is None or self._needs_learning(now_s):
            is_free = self._learn(constraints, now_s)
        else:
            is_free = self.gallery.segments["end_s"] > since_s
        identity = self.gallery.segments["identity"]
        is_free = (is_free & (identity > NEW)) | (identity == NEW)
        if self._model is None or not is_free.any():
            return next_identity
        names = np.concatenate(
            [self.gallery.partners(is_free), identity[is_free], self._replaced["identity"]]
        )
        rows = self.gallery.in_order(np.isin(identity, names))
        segments, is_free = self.gallery.segments[rows], is_free[rows]
        grouping = self._cluster(rows, segments, is_free, open_tracks, constraints, now_s)

        numbers, merges = assign_numbers(
            self._overlap(segments, grouping), grouping.group.tolist(), next_identity
        )
        before = np.array([merges.get(number, number) for number in segments["identity"].tolist()])
        after = np.array([numbers[group] for group in grouping.group.tolist()])
        for merged, number in merges.items():
            members = segments[after == number]
            meets = np.diff(members["identity"] == merged, prepend=members["identity"][0] == merged)
            log_odds = members["log_odds"][meets if meets.any() else slice(None)].max()
            revision.merges.append(Merge(merged, number, float(confidence(log_odds))))
        is_moved = before != after
        if merges:  # Two pieces of a track may now be one.
            is_moved[np.setdiff1d(Pieces(segments).first, Pieces(segments, after).first)] = True
        segments["identity"] = after
        self.gallery.segments[rows], self._replaced = segments, self._replaced[:0]

        is_judged = np.isin(after, after[is_free])
        verdicts = counted(segments, grouping)[is_judged]
        revision.counted.update(zip(after[is_judged].tolist(), verdicts.tolist(), strict=True))
        self._announce(segments[is_judged], segments["track"][is_moved], self._model, revision)
        return max(next_identity, int(after.max()) + 1)

    def _replace(self, rows: Ints, added: Segments, now_s: float) -> None:
        replaced = self.gallery.segments[rows]
        for count, table in (self._samples.update, added), (self._samples.subtract, replaced):
            count((part.camera, grey) for part in table["tracklet"] for grey in part.monochrome.tolist())
        self._replaced = np.concatenate([self._replaced, replaced[replaced["identity"] != NEW]])
        self.gallery.drop(rows)
        self.gallery.add(added, now_s)

    def _needs_learning(self, now_s: float) -> bool:
        if now_s < self._rested_s:
            return False
        now, then = self._samples, self._learned_samples
        growth = min(max(GROWTH, len(self.gallery.segments) / LATEST_SEGMENTS), 1)
        return (
            now.total() - then.total() > growth * self._held_samples
            or any(then[view] < FAMILIAR_SAMPLES and count > 2 * then[view] for view, count in now.items())
            or self._learned_overlaps != len(self._models.overlapping())
        )

    def _learn(self, constraints: Sequence[Constraint], now_s: float) -> Flags:
        """Gives the rows to match anew: the latest, and those of any identity that a constraint names."""
        self._cut_as_required(constraints, now_s)
        self.gallery.compact(now_s)
        segments = self.gallery.segments
        if len(segments):
            self._model = self._models.fit(
                self._population, segments[-LATEST_SEGMENTS:], constraints, HELD_SEGMENTS
            )
            self.gallery.normalise(self._model.normalisation)
        self._learned_samples, self._learned_overlaps = self._samples.copy(), len(self._models.overlapping())
        self._held_samples = sum(len(part.embeddings) for part in segments["tracklet"])
        self._rested_s = now_s + (min(len(segments), LATEST_SEGMENTS) - QUICK_SEGMENTS) / LEARNED_PER_S
        named = np.concatenate(RowConstraints.of(constraints, segments), axis=None)
        is_latest = np.arange(len(segments)) >= len(segments) - LATEST_SEGMENTS
        return is_latest | np.isin(segments["identity"], segments["identity"][named])

    def _cut_as_required(self, constraints: Sequence[Constraint], now_s: float) -> None:
        rows = self.gallery.in_order()
        one, other = RowConstraints.of(constraints, self.gallery.segments[rows]).cannot_link
        rows = np.unique(rows[one[one == other]])
        if len(rows):
            uncut = self.gallery.segments[rows]
            parts = split(uncut["tracklet"].tolist(), required_cuts(constraints))
            added = tabulate(
                zip(uncut["track"].tolist(), uncut["tracklet"], parts, strict=True), self._network
            )
            added["track_s"] = uncut["track_s"][(added["track"][:, None] == uncut["track"]).argmax(axis=1)]
            self._replace(rows, added, now_s)

    def _cluster(
        self,
        rows: Ints,
        segments: Segments,
        is_free: Flags,
        open_tracks: Collection[int],
        constraints: Sequence[Constraint],
        now_s: float,
    ) -> Grouping:
        assert self._model
        features, free = self.gallery.features.take(rows), np.flatnonzero(is_free)
        names = np.where(is_free, -1 - rows, segments["identity"])
        _, groups, within = np.unique(names, return_index=True, return_inverse=True)
        if len(free) <= 2 * NEAREST:  # Then asking every group costs less than choosing among them.
            pairs = free.repeat(len(groups)), np.tile(groups, len(free))
        else:
            earlier, later = candidates(segments, features, self._network.knowledge.horizon_s)
            asked = is_free[earlier] | is_free[later]
            pairs = earlier[asked], later[asked]
        # A track that is hidden may yet come back, so it counts as present until it has ended.
        end_s, is_present = (
            segments["end_s"].copy(),
            np.isin(segments["track"], list(open_tracks)) & _is_last(segments),
        )
        segments["end_s"][is_present] = np.maximum(end_s[is_present], now_s)
        rules = RowConstraints.of(constraints, segments)
        grouping = cluster(segments, features, groups[within], pairs, rules, self._model, self._network)
        if is_free.all():
            grouping = refine(segments, features, grouping, pairs, constraints, self._model, self._network)
        segments["end_s"] = end_s
        return grouping

    def _overlap(self, segments: Segments, grouping: Grouping) -> dict[tuple[int, int], float]:
        """The seconds that each earlier number shares with each group."""
        replaced = self._replaced
        middle_s = (replaced["start_s"] + replaced["end_s"])[:, None] / 2
        new = np.flatnonzero(segments["identity"] == NEW)
        begun = (segments["track"][new] == replaced["track"][:, None]) & (
            segments["start_s"][new] <= middle_s
        )
        heirs = (begun * new).max(axis=1, initial=0)
        overlap: dict[tuple[int, int], float] = defaultdict(float)
        for table, groups in (segments, grouping.group), (replaced, grouping.group[heirs]):
            for number, group, shared_s in zip(
                table["identity"].tolist(), groups.tolist(), seen_s(table).tolist(), strict=True
            ):
                if number != NEW:
                    overlap[number, group] += shared_s
        return overlap

    def _announce(self, matched: Segments, moved: Ints, model: SiteModel, revision: Revision) -> None:
        """Give the tracks that have `moved` to another identity, and those whose links have changed."""
        pieces = Pieces(matched)
        is_relinked = (pieces.earlier >= 0) & (pieces.followed_tracks() != matched["follows"][pieces.first])
        changed = np.append(moved, matched["track"][pieces.first[is_relinked]])
        if not len(changed):
            return
        # A track is given whole, and some of its pieces may be of other identities.
        held = self.gallery.segments
        rows = self.gallery.in_order(
            np.isin(held["identity"], held["identity"][np.isin(held["track"], changed)])
        )
        pieces = Pieces(held[rows])
        given = np.flatnonzero(np.isin(held["track"][rows[pieces.first]], changed))
        held["follows"][rows[pieces.first[given]]] = pieces.followed_tracks()[given]
        for piece in pieces.records(given):
            revision.tracks.setdefault((piece.camera, piece.track), []).append(piece)
        for link in explain(pieces, given, model, self._network):
            earlier, later = (
                Anchor(p.camera, p.track, p.start_s) for p in pieces.records([link.earlier, link.later])
            )
            revision.links.append(AnchoredLink(earlier, later, link.confidence, link.reasons))


def _is_last(segments: Segments) -> Flags:
    return segments["end_s"] == segments["track_s"][:, 1]
