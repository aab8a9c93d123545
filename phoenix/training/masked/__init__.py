"""Trains unlike dense towers on an accelerator, by padding them to one shape and masking the rest."""
