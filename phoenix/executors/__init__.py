"""Where batches of candidates run."""
