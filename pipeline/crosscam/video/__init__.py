"""Recorded footage in, frames with true times out; and annotated video."""
