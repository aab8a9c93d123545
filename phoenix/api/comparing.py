"""Holds `phoenix.compare`, which sets runs side by side."""

import logging
import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from phoenix.api.notes import notes_as_warnings
from phoenix.api.process import Location, import_modules, owns_process
from phoenix.core.codecs import Record
from phoenix.core.errors import UserError
from phoenix.core.trial import Trial
from phoenix.features.pipeline import Pipeline
from phoenix.runs.codecs import ESTIMATE
from phoenix.runs.comparability import common_metric, differences
from phoenix.runs.estimates import estimate
from phoenix.runs.folder import Run
from phoenix.runs.teachers import deployed_parameters

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from phoenix.api.results import Result
    from phoenix.api.staging import Data

logger = logging.getLogger(__name__)


@notes_as_warnings()
def compare(
    *runs: "Location | Result | Sequence[Location | Result]",
    data: "Data | None" = None,
    y: "ArrayLike | None" = None,
    objective: str | None = None,
    encoding: str | None = None,
    decimal_mark: Literal[".", ","] | None = None,
    day_first: bool | None = None,
    modules: Sequence[Location] = (),
) -> list[dict[str, Any]]:
    """Sets the best models of runs side by side. With `data`, it tests whether they differ beyond noise.

    Args:
        runs: Two or more run folders, or a list of them. A `Result` stands for its own trial.
        data: Labelled rows that no run has seen: a path, a DataFrame or an array.
        y: The labels of data in memory that has no column for them.
        objective: The metric on `data`. By default it is the first run's objective.
        encoding: The encoding of a text file that is not UTF-8.
        decimal_mark: The file's decimal mark, if it is not the training file's.
        day_first: Whether the file's 01/02/2026 is in February, if it differs from the training file.
        modules: Python files or modules that register the runs' own blocks or providers.

    Returns:
        A dict for each run, in the order given, with the keys of `phoenix compare --format json`.
    """
    models = [_open(one) for given in runs for one in (given if isinstance(given, list | tuple) else [given])]
    if len(models) < 2:
        raise UserError("compare needs two run folders or more. `phoenix trials` lists the trials of one.")
    if len({(run.path.resolve(), trial.id) for run, trial in models}) < len(models):
        raise UserError("The same run is given twice. Give each once.")
    import_modules(modules)
    first, rows = models[0][0], [_describe(run, trial, models[0][0]) for run, trial in models]
    if data is None:
        if objective or y is not None:
            raise UserError("--objective and y are for --data. Without it, each run shows its own objective.")
        for row in (row for row in rows if row["differs_in"]):
            remedy = "" if "label" in row["differs_in"] else " Score both on the same new rows, with --data."
            pair, why = f"{first.path} and {row['run']}", ", ".join(row["differs_in"])
            logger.warning(f"The estimates of {pair} are not comparable: they differ in {why}.{remedy}")
        return rows
    # These are slow to import, which a comparison without data is spared.
    from phoenix.api.applying import as_file, named
    from phoenix.api.predicting import checked_dialect
    from phoenix.data.detection import held_out_split
    from phoenix.serving.comparison import score_side_by_side
    from phoenix.serving.predictor import Predictor

    metric = common_metric([run for run, _ in models], objective)
    dialect = checked_dialect(encoding, decimal_mark, day_first)
    predictors = [
        Predictor(run.path, str(trial.id), owns_process=owns_process.get()) for run, trial in models
    ]
    with as_file(predictors[0], named(predictors[0], data), y) as path:
        scores = score_side_by_side(predictors, metric, held_out_split(path), dialect)
    return [row | scored for row, scored in zip(rows, scores, strict=True)]


def _open(given: Any) -> tuple[Run, Trial]:
    if isinstance(given, str | os.PathLike):
        return (run := Run(Path(given))), run.find("best")
    from phoenix.api.results import Result

    if not isinstance(given, Result):
        raise UserError(f"compare takes run folders, not a {type(given).__name__}. Pass the rows as data=.")
    return (run := Run(given.path)), run.find(str(given.trial))


def _describe(run: Run, trial: Trial, first: Run) -> Record:
    found, is_refit = estimate(run, trial), trial.candidate.kind == "refit"
    return {
        "run": str(run.path),
        "trial": trial.id,
        "data": run.settings.data.path,
        "label": [target.name for target in run.preprocessing(Pipeline.from_json).targets],
        "split": run.describe_split(),
        "objective": run.objective.name,
        "estimate": found and ESTIMATE.encode(found),
        "differs_in": differences(first, run),
        "parameters": trial.parameters if is_refit else deployed_parameters(run, trial),
        "trials": len(run.history.finish_order),
        "seconds": run.history.elapsed,
    }
