"""Wraps a search as a scikit-learn estimator."""

import contextlib
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Self, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import (
    check_array,
    check_consistent_length,
    check_is_fitted,
    column_or_1d,
    validate_data,
)

from phoenix.api import applying
from phoenix.api.process import Location
from phoenix.api.released_pickles import unpickle
from phoenix.api.requests import search_request
from phoenix.api.searching import search
from phoenix.api.splitters import FoldsLike
from phoenix.core.arrays import Array, NamedArrays
from phoenix.core.errors import UserError
from phoenix.core.metrics import Task
from phoenix.data.column_kinds import ColumnCells
from phoenix.data.in_memory import frame_of
from phoenix.data.options import COLUMN_FIELDS, Dialect
from phoenix.data.table_files import from_frame
from phoenix.features.loading import FEWEST_ROWS
from phoenix.serving.predictor import Predictor
from phoenix.spec.settings import Settings

_Inputs: TypeAlias = ArrayLike | Mapping[str, Any]


class _Estimator(BaseEstimator):  # type: ignore[misc]
    """Takes `phoenix.search`'s parameters, and holds the model in memory, so that it pickles too."""

    def __init__(
        self,
        *,
        time_limit: str | float | None = None,
        max_trials: int | None = None,
        pretrained: Location | Sequence[Location] | None = None,
        objective: str | None = None,
        false_positive_cost: float | None = None,
        false_negative_cost: float | None = None,
        strategy: str | None = None,
        folds: FoldsLike | None = None,
        split_by_group: str | None = None,
        split_by_time: str | None = None,
        train_steps: int | None = None,
        batch_size: int | None = None,
        workers: int | None = None,
        spec: Location | None = None,
        set: str | Sequence[str] = (),
        modules: Sequence[Location] = (),
        out: Location | None = None,
        random_state: int | np.random.RandomState | None = 0,
        verbose: bool = False,
    ) -> None:
        self.time_limit, self.max_trials = time_limit, max_trials
        self.pretrained, self.objective, self.strategy = pretrained, objective, strategy
        self.false_positive_cost, self.false_negative_cost = false_positive_cost, false_negative_cost
        self.folds, self.train_steps, self.batch_size, self.workers = folds, train_steps, batch_size, workers
        self.split_by_group, self.split_by_time = split_by_group, split_by_time
        self.spec, self.set, self.modules, self.out = spec, set, modules, out
        self.random_state, self.verbose = random_state, verbose

    @classmethod
    def load(cls, file: Location) -> Any:
        """Reads a pickled estimator, or a pipeline that holds one, that any release of Phoenix wrote.

        Like `pickle.load`, this can run code that the file names, so load only files that you trust.
        """
        return unpickle(Path(file))

    def __getstate__(self) -> dict[str, Any]:
        state = dict(super().__getstate__())
        if predictor := state.pop("_predictor", None):
            state["model"] = predictor.to_stored()
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        if stored := state.pop("model", None):
            self._predictor = Predictor.__new__(Predictor)
            self._predictor.restore(stored)
        # A pickle from before format 5 lacks these parameters.
        newer = "pretrained", "false_positive_cost", "false_negative_cost", "split_by_group", "split_by_time"
        super().__setstate__(dict.fromkeys(newer) | state)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.non_deterministic = self.time_limit is not None or self.max_trials is None or self.workers != 1
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_predictor")

    def _table(self, x: Any, *, reset: bool, y: Any = "no_validation") -> pd.DataFrame:
        """Checks the input and returns it as a DataFrame. A matrix may hold only numbers."""
        x = frame_of(x) if isinstance(x, Mapping) and not issparse(x) else x  # A dok_array is a dict.
        if isinstance(x, pd.DataFrame):
            validate_data(self, x, y, reset=reset, skip_check_array=True)
            frame = x.reset_index(drop=True)  # scikit-learn takes no features from an index
        else:
            fewest = FEWEST_ROWS if reset else 1
            values = check_array(x, ensure_all_finite=False, ensure_min_samples=fewest, estimator=self)
            validate_data(self, values, y, reset=reset, skip_check_array=True)
            frame = pd.DataFrame(values)
        names = getattr(self, "feature_names_in_", None)
        return frame.set_axis([f"x{n}" for n in range(frame.shape[1])] if names is None else names, axis=1)

    def _targets(self, y: Any, dtype: Any) -> Array:
        y = check_array(y, dtype=dtype, ensure_2d=False, input_name="y", estimator=self)
        return column_or_1d(y, warn=True)

    def _search(self, frame: pd.DataFrame, y: Array, groups: Any, task: Task) -> Self:
        check_consistent_length(frame, y, groups)
        options = self.get_params(deep=False) | ({} if groups is None else {"split_by_group": groups})
        seed = options.pop("random_state")
        options["seed"] = seed if isinstance(seed, int) else check_random_state(seed).randint(2**31)
        label = "y" + "_" * max(map(len, frame.columns)) if "y" in map(str.casefold, frame.columns) else "y"
        given = [self.set] if isinstance(self.set, str) else self.set
        with tempfile.TemporaryDirectory() as scratch, _as_value_errors():
            options["out"] = self.out or Path(scratch, "run")
            request = search_request(self.spec, options["out"], set=given, modules=self.modules)
            kind = _kind_of(frame, request.spec.overridden_by(request.flags).settings)
            options["set"] = [f"data.kind: {kind}", *given]
            result = search(frame, y, label=label, task=task, **options)
            self.leaderboard_, self._predictor = result.leaderboard, Predictor(result.path)
            self._predictor.keep_spreads()
        return self

    def _predict(self, x: Any, interval: float | None = None) -> NamedArrays:
        check_is_fitted(self)
        with _as_value_errors():
            return applying.predict(self._predictor.adjusted(interval=interval), self._table(x, reset=False))


class PhoenixClassifier(ClassifierMixin, _Estimator):  # type: ignore[misc]
    """Runs a whole search in `fit`, as a scikit-learn classifier."""

    __module__ = "phoenix"  # A pickle then names only what is public.

    def fit(self, X: _Inputs, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Searches for a classifier of `y`. `X` is a matrix of numbers, a DataFrame or a dict of columns.

        `groups` gives each row's subject, which is then never on both sides of a fold.
        """
        frame, labels = self._table(X, reset=True, y=y), self._targets(y, None)
        check_classification_targets(labels)
        self.classes_, codes = np.unique(labels, return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError("y has only one class, so there is nothing to learn.")
        return self._search(frame, codes, groups, "classification")

    def predict_proba(self, X: _Inputs) -> Array:
        """Returns each row's probabilities, with a column for each of `classes_`."""
        columns = self._predict(X)
        return np.column_stack([columns[f"probability_{code}"] for code in range(len(self.classes_))])

    def predict(self, X: _Inputs) -> Array:
        """Returns each row's most likely class, or the one that the objective's threshold decides on."""
        codes = self._predict(X)["prediction"].astype(int)
        return self.classes_[codes]


class PhoenixRegressor(RegressorMixin, _Estimator):  # type: ignore[misc]
    """Runs a whole search in `fit`, as a scikit-learn regressor."""

    __module__ = "phoenix"

    def fit(self, X: _Inputs, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Searches for a regressor of `y`. `X` is a matrix of numbers, a DataFrame or a dict of columns.

        `groups` gives each row's subject, which is then never on both sides of a fold.
        """
        return self._search(self._table(X, reset=True, y=y), self._targets(y, float), groups, "regression")

    def predict(self, X: _Inputs) -> Array:
        """Returns each row's predicted value."""
        return self._predict(X)["prediction"]

    def predict_interval(self, X: _Inputs, level: float = 0.9) -> Array:
        """Returns a column of lower bounds and one of upper bounds, which hold this share of the labels."""
        columns = self._predict(X, level)
        return np.column_stack([columns["lower"], columns["upper"]])


def _kind_of(frame: pd.DataFrame, settings: Settings) -> str:
    """Returns "MIXED" or "TABLE". With any other kind of data, a row might not get one prediction."""
    data = settings.data
    if any(data.get(field) for field in COLUMN_FIELDS.values()):
        return "MIXED"
    if settings.problem_type or data.kind == "TABLE":
        return "TABLE"
    table = from_frame(frame.select_dtypes(exclude="number"), "X", None, Dialect())
    plain = set(map(table.find, (*data.ignore_columns, *data.numeric_columns, *data.categorical_columns)))
    columns = (ColumnCells(table, name) for name in table.columns if name not in plain)
    is_mixed = data.kind == "MIXED" or any(one.kind or one.is_prose(is_mixed=False) for one in columns)
    return "MIXED" if is_mixed else "TABLE"


@contextlib.contextmanager
def _as_value_errors() -> Iterator[None]:
    """Raises a user's mistake as the ValueError that scikit-learn expects."""
    try:
        yield
    except UserError as error:
        raise ValueError(str(error)) from None
