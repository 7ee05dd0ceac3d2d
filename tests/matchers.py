"""A matcher that answers as a test tells it to, for testing what is done with its answers."""

from crosscam.matching.records import Anchor, AnchoredLink, Matching, Revision
from crosscam.store.overlaps import by_track


def given(*pieces, **fields):
    """A revision of these pieces' tracks."""
    return Revision(tracks=by_track(pieces), **fields)


def joined(earlier, later, confidence=0.9):
    ends = (Anchor(piece.camera, piece.track, piece.start_s) for piece in (earlier, later))
    return AnchoredLink(*ends, confidence, {"other sightings": 2.0})


class ScriptedMatcher:
    """Each answer is given once, to the next matching: a `Revision` online, and a `Matching` offline."""

    def __init__(self):
        self.next_identity = 1
        self.finals = 0
        self.constraints = self.restored = self._answer = None

    def answer(self, answer):
        self._answer = answer

    def whole(self, tracklets, knowledge, learned=None, without=(), constraints=()):
        self.constrain(constraints)
        answer, self._answer = self._answer, None
        return answer or Matching()

    def online(self, knowledge, learned=None, without=(), next_identity=1):
        self.next_identity = next_identity
        return self

    def match(self, now_s, final=False):
        self.finals += final
        answer, self._answer = self._answer, None
        return answer or Revision()

    def restore(self, tracklets, pieces, now_s):
        self.restored = pieces

    def constrain(self, constraints):
        self.constraints = list(constraints)

    def observe(self, tracklet, ended):
        pass

    def forget(self, identities):
        pass

    def learned(self):
        return {}

    def overlapping(self):
        return set()

    def __len__(self):
        return 0
