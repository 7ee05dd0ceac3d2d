"""Training, evaluating and adapting the re-ID networks."""
