"""The compiled training loop. `jobs` and `schedules` load without Keras."""
