"""The viewer: pages over a JSON API, for a finished or a live run."""
