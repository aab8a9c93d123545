"""Candidates, and the space that they are drawn from."""
