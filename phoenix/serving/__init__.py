"""Predictions from a run folder."""
