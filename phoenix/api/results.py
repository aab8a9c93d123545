"""Holds `phoenix.load`, and the `Result` that it and `phoenix.search` return."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import pandas as pd
from numpy.typing import ArrayLike

from phoenix.api import applying
from phoenix.api.explaining import RowNames, explain_with
from phoenix.api.exporting import export_model
from phoenix.api.inspecting import trials, write_report
from phoenix.api.notes import notes_as_warnings
from phoenix.api.process import Location, import_modules
from phoenix.api.staging import Data
from phoenix.core.arrays import Array
from phoenix.core.errors import UserError
from phoenix.data.options import Dialect
from phoenix.runs.codecs import ESTIMATE
from phoenix.runs.estimates import estimate
from phoenix.runs.folder import Run
from phoenix.serving.predictor import Predictor


def load(
    run: Location,
    trial: int | str = "best",
    *,
    threshold: float | None = None,
    interval: float | None = None,
    modules: Sequence[Location] = (),
) -> "Result":
    """Opens a run folder, also while its search is running.

    Args:
        run: The run folder.
        trial: The trial whose model is used: an id, "best", "best_tower" or "refit".
        threshold: The threshold of the result's `model`, and the default of its methods.
        interval: The level of the intervals that the result's `model` gives, and the default of its methods.
        modules: Python files or modules that register the run's own blocks or provider. No other code is run.
    """
    import_modules(modules)
    return Result(Path(run), trial, threshold=threshold, interval=interval)


class Result:
    """Gives access to a run, and to the model of one of its trials.

    The methods that take `data` accept a path, a DataFrame or an array. `encoding` is for a text file
    that is not UTF-8. `threshold` and `interval` are those of `phoenix.predict`.

    Attributes:
        path: The run folder.
    """

    @notes_as_warnings()
    def __init__(
        self,
        path: Path,
        trial: int | str = "best",
        *,
        threshold: float | None = None,
        interval: float | None = None,
    ) -> None:
        self.path, self._trial = path.absolute(), str(trial)
        self._threshold, self._interval = threshold, interval
        run = Run(path)
        if self._trial not in ("best", "best_tower"):
            run.find(self._trial)

    def __repr__(self) -> str:
        return f"phoenix.load({str(self.path)!r}, {self._trial!r})"

    @property
    def leaderboard(self) -> pd.DataFrame:
        """Returns the current trials, best first, with the columns of `phoenix trials --format csv`."""
        columns, *rows = trials(self.path, format="csv")
        return pd.DataFrame(rows, columns=columns)

    @property
    def trial(self) -> int:
        """Returns the id of the trial whose model is used."""
        return self._predictor.trial.id

    @property
    def estimate(self) -> dict[str, Any]:
        """Returns the model's expected score on new data, with a 95% confidence interval.

        The keys are `metric`, `value`, `low`, `high`, `note`, and `baseline` with its own `value`, `low` and
        `high`. It is for the run's own threshold.
        """
        run = Run(self.path)
        if not (found := estimate(run, trial := run.find(self._trial))):
            raise UserError(f"Trial {trial.id} has no score: it is {trial.state}.")
        return ESTIMATE.encode(found)

    @property
    def classes(self) -> Array:
        """Returns the classes or tags in the label's own type, in the order of `predict_proba`'s columns."""
        return applying.classes(self._predictor)

    @cached_property
    @notes_as_warnings()
    def model(self) -> Any:
        """Returns the Keras model, from raw values to probabilities or to the target's units."""
        return self._predictor.python_model()

    @notes_as_warnings()
    def predictions(
        self,
        data: Data,
        *,
        threshold: float | None = None,
        interval: float | None = None,
        encoding: str | None = None,
    ) -> pd.DataFrame:
        """Returns all the columns that `phoenix predict` writes."""
        predictor = self._predictor.adjusted(threshold=threshold, interval=interval)
        return pd.DataFrame(applying.typed_predictions(predictor, data, Dialect(encoding=encoding)))

    @notes_as_warnings()
    def predict(self, data: Data, *, threshold: float | None = None, encoding: str | None = None) -> Array:
        """Returns the primary task's prediction for each row, in the label's own type and units."""
        predictor = self._predictor.adjusted(threshold=threshold)
        return applying.typed_predictions(predictor, data, Dialect(encoding=encoding))["prediction"]

    @notes_as_warnings()
    def predict_proba(self, data: Data, *, encoding: str | None = None) -> Array:
        """Returns the probability of each of `classes` for each row. A file that cannot be read gets NaN."""
        return applying.probabilities(self._predictor, data, Dialect(encoding=encoding))

    @notes_as_warnings()
    def evaluate(
        self,
        data: Data,
        y: ArrayLike | None = None,
        *,
        threshold: float | None = None,
        encoding: str | None = None,
    ) -> dict[str, float | None]:
        """Scores the model on labelled data, and returns the metrics by name. `y` is for data in memory."""
        return applying.evaluate(
            self._predictor.adjusted(threshold=threshold), data, y, Dialect(encoding=encoding)
        )

    @notes_as_warnings()
    def explain(
        self,
        data: Data | None = None,
        y: ArrayLike | None = None,
        *,
        rows: RowNames = False,
        max_rows: int | None = None,
        encoding: str | None = None,
    ) -> list[dict[str, Any]]:
        """Returns each input's importance, or with `rows` their attributions, as `phoenix.explain` does."""
        return explain_with(self._predictor, data, y, rows, max_rows, Dialect(encoding=encoding))

    @notes_as_warnings()
    def export(
        self,
        format: Literal["keras", "saved_model", "tflite", "onnx", "c", "source", "mlflow"],
        out: Location,
        *,
        interval: float | None = None,
        quantize: bool = False,
        int8: bool = False,
        data: Location | None = None,
        encoding: str | None = None,
        verbose: bool = True,
    ) -> Path:
        """Writes a model that predicts without Phoenix, as `phoenix.export` does, and returns its path."""
        predictor = self._predictor.adjusted(interval=interval)
        done = export_model(
            predictor, format, out, verbose, quantize=quantize, int8=int8, data=data, encoding=encoding
        )
        return done["path"]

    def report(
        self,
        out: Location | None = None,
        *,
        without_data: bool = False,
        data: Location | None = None,
        encoding: str | None = None,
    ) -> Path:
        """Writes the run's results as one web page, by default into the run folder, and returns its path."""
        return write_report(self.path, out, without_data=without_data, data=data, encoding=encoding)

    @cached_property
    @notes_as_warnings()
    def _predictor(self) -> Predictor:
        return Predictor(self.path, self._trial).adjusted(threshold=self._threshold, interval=self._interval)
