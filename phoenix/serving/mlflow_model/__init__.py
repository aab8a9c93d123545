"""Writes an MLflow model, which is a SavedModel with the code that gives it the rows of a DataFrame."""
