"""Trains dense towers on a table from a description of their layers, with no compilation for each tower."""
