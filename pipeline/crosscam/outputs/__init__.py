"""The files that a run leaves beside its store. Each is made from the store alone."""
