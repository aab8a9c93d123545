"""Neural architecture search for Keras."""

__version__ = "0.1.0"
