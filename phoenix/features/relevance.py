"""Weights a table's features by how much each alone says about the label.

Among thousands of columns, a network finds enough chance patterns to learn a few hundred rows by heart. A
learned scale comes too late to stop that, so these factors are fitted before the first step.
"""

import numpy as np

from phoenix.core.arrays import Array
from phoenix.core.hyperparameters import Hparams
from phoenix.core.schema import InputField, TaskTargets
from phoenix.features.embeddings import EmbeddingSizes, embeddings_of

_FULLY_WEIGHTED = 3  # Otherwise one outstanding column would silence all others.
_LARGEST_NORM = 4  # of all factors together, so that one learning rate suits any number of columns


def squared_correlations(rows: Array, task: TaskTargets) -> Array:
    """Returns each encoded column's squared correlation with the label, averaged over classes or tags."""
    labels, weights = task.targets, task.weights / max(task.weights.sum(), 1e-30)
    if task.field.kind == "classes":
        labels = labels[:, None] == np.arange(task.field.outputs)

    def standardized(values: Array) -> Array:
        centered = np.where(weights[:, None] > 0, values, 0).astype(np.float32)
        centered -= weights @ centered
        return centered / (np.sqrt(weights @ np.square(centered)) + 1e-6)

    products = (standardized(labels.reshape(len(rows), -1)).T * weights) @ standardized(rows)
    return np.square(products).mean(axis=0)


def selection_factors(correlations: Array, field: InputField, hparams: Hparams, category_width: int) -> Array:
    """Returns a factor for each feature that a tower reads. A number's embeddings share its own."""
    reference = np.sort(correlations)[-_FULLY_WEIGHTED:][0] + 1e-12
    of_columns = np.minimum((correlations + 1e-12) / reference, 1) ** float(hparams["column_selection"])
    plain = np.delete(of_columns, [place for place, _ in field.categories])
    # The correlation of a category's id means nothing.
    categories = np.full(len(field.categories) * category_width, of_columns.mean())
    embedded = np.repeat(of_columns[list(field.numbers)], EmbeddingSizes.among(len(field.numbers)).values)
    factors = np.concatenate([plain, categories, *[embedded] * len(embeddings_of(field, hparams))])
    return (factors * min(_LARGEST_NORM / np.linalg.norm(factors), 1)).astype(np.float32)
