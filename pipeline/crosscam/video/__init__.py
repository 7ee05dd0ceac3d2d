"""Recorded footage and live streams in, frames with true times out; and annotated video."""
