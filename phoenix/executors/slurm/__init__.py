"""Batch jobs: their script, its submission, and what runs in the allocation."""
