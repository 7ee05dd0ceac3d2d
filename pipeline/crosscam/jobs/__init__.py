"""Whole jobs, from checked input to written outputs. The commands are thin layers over these."""
