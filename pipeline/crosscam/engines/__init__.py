"""Finding the built forms of a model, and having the missing ones built."""

from crosscam.engines.cache import Built, Form, Signature, engines_folder, ensure_built, find_built
from crosscam.engines.sources import ModelSource

__all__ = ["Built", "Form", "ModelSource", "Signature", "engines_folder", "ensure_built", "find_built"]
