"""Loads a run's training, validation and test data, and splits and scores it."""

import contextlib
import itertools
import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from phoenix.core.arrays import Array, NamedArrays, NamedRows
from phoenix.core.dataset import Dataset
from phoenix.core.errors import UserError
from phoenix.core.folds import Folds, ValidatedLabels
from phoenix.core.hyperparameters import Encoding
from phoenix.core.schema import InputField, Schema
from phoenix.data.options import DataOptions
from phoenix.data.samples import Samples
from phoenix.data.split_keys import NO_GROUP, SplitKeys, dependent_rows, read_split_keys
from phoenix.data.storage import IN_MEMORY, Cache
from phoenix.data.training_data import read_training_data
from phoenix.features import held_out
from phoenix.features.encoded import LabelledRows
from phoenix.features.fitting import fit_pipeline
from phoenix.features.held_out import DataFile
from phoenix.features.leaks import leaking_columns
from phoenix.features.pipeline import Pipeline, warn_of
from phoenix.features.split_detection import Leak, find_leak
from phoenix.features.summary import summarize

logger = logging.getLogger(__name__)

FEWEST_ROWS = 4

# This may extend a pipeline that has just been fitted. It gets each file's samples, the training's first.
AddInputs = Callable[[Pipeline, list[Samples]], Pipeline]


@dataclass(frozen=True)
class EarlierRun:
    """Holds what a run stored of its `LoadedData`. On the same files, the same rows are scored again."""

    fingerprints: dict[str, str]
    scored: NamedArrays


@dataclass(frozen=True)
class LoadedData:
    """Holds a run's encoded rows, and the pipeline that encoded them."""

    pipeline: Pipeline
    rows: LabelledRows  # the training file's, and then the validation file's
    training_rows: int
    test: LabelledRows | None
    fingerprints: dict[str, str]  # by the file's role
    scored: NamedArrays  # masks of the validation and test rows or steps that overlap no others, by role
    samples: int = 0  # in the training file, with those that are not usable
    keys: SplitKeys = field(default_factory=SplitKeys)  # of the `rows`
    leak: Leak | None = None  # if the data itself has shown by which key it must be split
    dependent_tests: Array | None = None  # numbers the test file's samples by their group or period
    frozen_features: tuple[InputField, ...] = ()  # the inputs that encoders have computed from the pipeline's

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def training_steps(self) -> int:
        """Returns the number of steps in the training rows' sequences, or of those rows if there are none."""
        totals = (int(lengths[: self.training_rows].sum()) for lengths in self.rows.lengths.values())
        return max(totals, default=self.training_rows)

    @property
    def longest_sequence(self) -> int:
        """Returns the most steps in any row, or 1 if no input is a sequence."""
        return max((self.rows.inputs[name].shape[1] for name in self.rows.lengths), default=1)

    @property
    def test_rows(self) -> int:
        return len(self.test or ())

    @property
    def test_groups(self) -> Array:
        """Numbers the labelled test rows or steps. Those that are not independent share a number."""
        samples = self.test.numbers[np.nonzero(self.test.weights > 0)[0]] if self.test else np.zeros(0, int)
        return samples if self.dependent_tests is None else self.dependent_tests[samples]

    @property
    def test_inputs(self) -> NamedRows:
        return self.test.inputs if self.test else {}

    def summary(self, source: str) -> list[str]:
        """Says what was inferred from the data, which is called `source`."""
        return summarize(source, self.pipeline, self.rows, self.training_rows, self.test_rows)

    @cached_property
    def strata(self) -> Array:
        """Numbers the kinds of row that every fold should have in equal shares."""
        if self.rows.per_step:
            return np.zeros(len(self), int)
        # Rows that lack the primary task's label are a stratum of their own.
        primary = self.pipeline.targets.primary(self.rows.y_true, self.rows.weights)
        return np.where(primary.weights > 0, 1 + self.pipeline.targets[0].strata(primary.targets), 0)

    def require_labels_in_each(self, fold_of_row: Array) -> None:
        """Refuses a split in which some fold has no label of the primary task to validate on."""
        targets = self.pipeline.targets
        for fold in range(fold_of_row.max() + 1):
            if not targets.primary(*self.rows.labelled(fold_of_row == fold)).weights.any():
                raise UserError(
                    f'Too few rows have the primary label, "{targets[0].name}", for every fold '
                    "to validate on one. Lower --folds, or choose another primary_task_name."
                )

    def rarest_class(self) -> tuple[str, int] | None:
        """Returns the rarest class and its number of rows, if the primary task has classes."""
        primary = self.pipeline.targets.primary(*self.rows.labelled())
        return self.pipeline.targets[0].rarest_class(primary.targets[primary.weights > 0])

    def dataset(self, schema: Schema, folds: Folds) -> Dataset:
        """Returns the rows as a worker trains on them. `schema` adds the spec's options to the data's."""
        rows, targets = self.rows, self.pipeline.targets.encode(self.rows.y_true)
        return Dataset(
            schema, rows.inputs, targets, rows.weights.astype("float32"), folds.split, rows.lengths
        )

    def validated(self, folds: Folds) -> ValidatedLabels:
        """Returns the labels that the trials are scored on."""
        numbers = np.flatnonzero(folds.is_validated)
        y_true, weights = self.rows.labelled(numbers)
        rows = numbers[np.nonzero(self.rows.weights[numbers] > 0)[0]]
        return ValidatedLabels(
            y_true, weights.astype("float32"), rows, folds.of_row[rows], folds.groups[rows]
        )

    def baseline_logits(self, folds: Folds) -> Array:
        """Returns the validation logits of a model that always predicts the classes' shares, or the mean."""
        fold_of_entry, trained = self.validated(folds).folds, ~folds.is_validated

        def fitted_to(rows: Array | slice) -> Array:
            return self.pipeline.targets.baseline_logits(*self.rows.labelled(rows))

        if folds.by == "time":  # Like a network, it knows all that came before the fold, and nothing else.
            return np.array([fitted_to(rows) for rows, _ in folds.split.folds[:-1]])[fold_of_entry]
        return np.tile(fitted_to(trained if trained.any() else slice(None)), (len(fold_of_entry), 1))


def load_data(
    options: DataOptions,
    cache: Cache = IN_MEMORY,
    pipeline: Pipeline | None = None,
    earlier: EarlierRun | None = None,
    *,
    only_if_same_data: bool = False,
    detects_splits: bool = True,
    add_inputs: AddInputs = lambda pipeline, samples: pipeline,
    encodings: Sequence[Encoding] = (),
) -> LoadedData:
    """Reads and encodes a run's files. Unless it is given, the pipeline is fitted on the training data.

    With `only_if_same_data`, other training data than the earlier run's gets a new pipeline, which keeps the
    given one's column kinds and axes.
    """
    dialect, is_new, leak = options.shared_dialect, pipeline is None, None
    if pipeline is None:
        samples, pipeline, leak = _read_and_fit(options, detects_splits and options.detects_splits)
        options = leak.applied_to(options) if leak else options
    elif not (only_if_same_data and earlier):
        samples = pipeline.read(options.path, "training", dialect)
    elif (same := _read_if_same(options, pipeline, earlier.fingerprints["training"])) is not None:
        samples = same
    else:
        again = pipeline.repeating(options)
        return load_data(
            again, cache, detects_splits=detects_splits, add_inputs=add_inputs, encodings=encodings
        )
    paths = {"validation": options.validation_path, "test": options.test_path}
    others = {role: pipeline.read(path, role, dialect) for role, path in paths.items() if path}
    keys = read_split_keys(samples, options.path, options, pipeline.ordered_readers)
    if is_new:
        pipeline = add_inputs(pipeline, [samples, *others.values()])
    pipeline = pipeline.with_encodings(encodings)
    rows = pipeline.encode_labelled(samples, "training", cache)
    for name in itertools.islice(leaking_columns(pipeline, rows), 5 if is_new else 0):
        logger.warning(
            f'Column "{name}" gives the label away. If it will not be known when you predict, '
            "list it in data.ignore_columns."
        )
    if (training_rows := len(rows)) < FEWEST_ROWS:
        raise UserError(f"{options.path} has {len(rows)} usable rows; a search needs {FEWEST_ROWS} or more.")
    files = [DataFile("training", options.path, dialect, pipeline, rows)]
    for role, held in others.items():
        loaded = pipeline.encode_labelled(
            held, role, cache, beside=rows.inputs if role == "validation" else None
        )
        files.append(DataFile(role, str(paths[role]), dialect, pipeline, loaded))
    scored = {file.role: _scored_part(file, files[:end], earlier) for end, file in enumerate(files[1:], 1)}
    parts = {file.role: held_out.scored_rows(file, scored[file.role]) for file in files[1:]}
    keys = keys.at(rows.numbers)
    if validation := parts.get("validation"):
        theirs = read_split_keys(
            others["validation"], str(paths["validation"]), options, pipeline.ordered_readers
        )
        keys = keys.followed_by(theirs.at(validation.numbers))
        rows = rows.followed_by(validation)
    rows = _balanced(rows, pipeline, options.balance_classes)
    fingerprints = {file.role: file.rows.fingerprint for file in files}
    if (test := parts.get("test")) and is_new:
        _warn_of_seen_groups(keys, others["test"], test.numbers, options)
    dependent = dependent_rows(others["test"], str(options.test_path), options) if test else None
    return LoadedData(
        pipeline, rows, training_rows, test, fingerprints, scored, len(samples), keys, leak, dependent
    )


def _read_and_fit(options: DataOptions, detects_splits: bool) -> tuple[Samples, Pipeline, Leak | None]:
    """Fits a new pipeline, and adjusts it to any group or time that the data must be split by."""
    samples, data_format, own_names = read_training_data(options)
    warn_of(samples.table.notes)
    pipeline = fit_pipeline(samples, data_format, own_names)
    leak = find_leak(samples, pipeline, own_names) if detects_splits else None
    return samples, leak.adjusted(pipeline, samples.table) if leak else pipeline, leak


def _warn_of_seen_groups(keys: SplitKeys, test: Samples, rows: Array, options: DataOptions) -> None:
    """Warns if the test score will be for groups that the model knows, unlike the validation score."""
    if keys.groups is None:
        return
    with contextlib.suppress(UserError):  # A test file need not name its groups.
        only_groups = replace(options, split_by_time="", fold_column="")
        theirs = read_split_keys(test, str(options.test_path), only_groups, {}).at(rows).groups
        assert theirs is not None
        if seen := np.count_nonzero(np.isin(theirs, keys.groups) & (theirs != NO_GROUP)):
            logger.warning(
                f'{seen:,} of the {len(rows):,} test rows have a "{options.split_by_group}" that the model '
                "trains on, so the test score does not hold for new groups."
            )


def _read_if_same(options: DataOptions, pipeline: Pipeline, fingerprint: str) -> Samples | None:
    """Reads the training data, or returns None if it is not the data with this fingerprint."""
    with contextlib.suppress(UserError):  # other data need not suit the pipeline
        samples = pipeline.reader.read(options.path, options.shared_dialect, is_training_file=True)
        if samples.table.fingerprint == fingerprint:
            warn_of(samples.table.notes)
            return samples
    return None


def _scored_part(file: DataFile, seen: list[DataFile], earlier: EarlierRun | None) -> Array:
    """Marks a held-out file's rows to score. For the same files, an earlier run's choice stands."""
    if earlier and all(earlier.fingerprints.get(one.role) == one.rows.fingerprint for one in (*seen, file)):
        if file.role in earlier.scored and earlier.scored[file.role].shape == file.labelled.shape:
            return held_out.as_before(file, earlier.scored[file.role])
        if file.role == "validation" and file.role not in earlier.scored:
            return held_out.all_as_before(file, seen[0])
    return held_out.unseen_part(file, seen)


def _balanced(rows: LabelledRows, pipeline: Pipeline, is_asked: bool) -> LabelledRows:
    """Weights the classes equally if that is asked for, and else warns if they are imbalanced."""
    target, is_alone = pipeline.targets[0], not pipeline.targets.is_multitask
    if not is_asked:
        if is_alone:
            target.warn_if_imbalanced(*rows.labelled())
        return rows
    if not is_alone or (weights := target.balanced_weights(rows.y_true, rows.weights)) is None:
        raise UserError("data.balance_classes needs one label, of classes. Use row weights instead.")
    return replace(rows, weights=weights).normalized()
