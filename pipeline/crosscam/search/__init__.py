"""Finding someone again in a run, from a photo or a sentence."""
