"""Turning crops and sentences into vectors of unit length."""

from crosscam.embedding.embedder import AnyEmbedder, Embedder, load_embedder
from crosscam.embedding.text import TextEncoder, load_text_encoder

__all__ = ["AnyEmbedder", "Embedder", "TextEncoder", "load_embedder", "load_text_encoder"]
