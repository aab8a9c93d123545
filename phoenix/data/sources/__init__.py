"""Readers of data other than plain tables. Each gives Samples, and decodes nothing."""
