"""The compiled training loop. `jobs`, `shape` and `schedules` load without Keras."""
