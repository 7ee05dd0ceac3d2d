"""Following objects within one camera, and choosing the crops that describe them."""

from crosscam.tracking.tracker import Step, Tracker

__all__ = ["Step", "Tracker"]
