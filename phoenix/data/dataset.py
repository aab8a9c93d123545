"""A run's data, read and encoded."""

from dataclasses import dataclass

import numpy as np

from phoenix.arrays import Array
from phoenix.data.columns import Notify
from phoenix.data.labels import ClassLabel
from phoenix.data.options import DataOptions
from phoenix.data.preprocessing import Examples, Preprocessing
from phoenix.data.readers import read_table
from phoenix.data.splits import ALWAYS_TRAINED, assign_folds
from phoenix.errors import UserError
from phoenix.metrics import Scores

_FEWEST_ROWS = 4


@dataclass(frozen=True)
class Dataset:
    preprocessing: Preprocessing
    examples: Examples  # the training file's rows, then the validation file's
    training_rows: int
    test: Examples | None
    fingerprints: dict[str, str]  # by the file's role

    def split(self, folds: int, seed: int) -> Array:
        """The fold that validates on each row."""
        rows = len(self.examples.truth)
        if rows > self.training_rows:
            return np.where(np.arange(rows) < self.training_rows, ALWAYS_TRAINED, 0).astype(np.int16)
        if folds > rows:
            raise UserError(f"{folds} folds need as many rows, but the data has {rows}. Lower --folds.")
        stratify = isinstance(self.preprocessing.label, ClassLabel)
        return assign_folds(self.examples.truth, folds, seed, stratify=stratify)

    def rarest_class(self) -> tuple[str, int] | None:
        """Its name and its number of rows. None for a regression."""
        label = self.preprocessing.label
        if not isinstance(label, ClassLabel):
            return None
        counts = np.bincount(self.examples.truth, minlength=label.outputs)
        return label.classes[counts.argmin()], int(counts.min())

    def score(self, logits: Array, fold_of_row: Array) -> Scores:
        """`logits` are for the validated rows, in order."""
        rows = fold_of_row != ALWAYS_TRAINED
        return self.preprocessing.label.score(self.examples.truth[rows], logits, self.examples.weights[rows])

    def score_baseline(self, fold_of_row: Array) -> Scores:
        """The scores of always predicting the classes' shares, or the mean."""
        rows = fold_of_row == ALWAYS_TRAINED if (fold_of_row == ALWAYS_TRAINED).any() else slice(None)
        logits = self.preprocessing.label.trivial_logits(
            self.examples.truth[rows], self.examples.weights[rows]
        )
        return self.score(np.tile(logits, ((fold_of_row != ALWAYS_TRAINED).sum(), 1)), fold_of_row)


def load_dataset(options: DataOptions, notify: Notify, preprocessing: Preprocessing | None = None) -> Dataset:
    """Unless it is given, the preprocessing is fitted, on the training file alone."""
    if preprocessing:
        table = preprocessing.read(options.path, is_training_file=True)
    else:
        table = read_table(options.path, options.dialect, [options.label])
        preprocessing = Preprocessing.fit(table, options, notify)
    examples = preprocessing.examples(table, notify, is_training_file=True)
    training_rows, fingerprints, test = len(examples.truth), {"training": table.fingerprint}, None
    if training_rows < _FEWEST_ROWS:
        raise UserError(
            f"{table.source} has {training_rows} usable rows; a search needs {_FEWEST_ROWS} or more."
        )
    if options.validation_path:
        table = preprocessing.read(options.validation_path)
        validation, fingerprints["validation"] = preprocessing.examples(table, notify), table.fingerprint
        examples = Examples(
            *map(np.concatenate, zip(vars(examples).values(), vars(validation).values(), strict=True))
        )
    if options.test_path:
        table = preprocessing.read(options.test_path)
        test = preprocessing.examples(table, notify, allow_new_classes=True)
        fingerprints["test"] = table.fingerprint
    for role in ("validation", "test"):
        if fingerprints.get(role) == fingerprints["training"]:
            notify(f"The {role} file is the training file, so its scores will flatter the model.")
    return Dataset(preprocessing, examples, training_rows, test, fingerprints)
