"""From one sample to its array. An encoder is fitted once, and stored as plain data."""
