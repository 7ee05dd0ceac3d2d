"""The runtimes that run built models, behind one interface."""

from crosscam.backends.choice import BACKENDS, fastest_backend, open_backend
from crosscam.backends.interface import Array, Backend, Runner

__all__ = ["BACKENDS", "Array", "Backend", "Runner", "fastest_backend", "open_backend"]
