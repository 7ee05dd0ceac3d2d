"""Spreading the cameras of a run over a Ray cluster."""
