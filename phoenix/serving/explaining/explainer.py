"""Chooses the rows and the networks on which a trial is explained."""

import contextlib
import logging
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from phoenix.core.arrays import NamedArrays
from phoenix.core.codecs import Record
from phoenix.core.errors import UserError, sentence
from phoenix.data.detection import held_out_split
from phoenix.data.options import Dialect
from phoenix.data.split_keys import dependent_rows
from phoenix.features.pipeline import Pipeline
from phoenix.runs.folder import Run
from phoenix.runs.teachers import stand_in_for
from phoenix.serving.explaining.attribution import BACKGROUND_ROWS, Attributor
from phoenix.serving.explaining.examples import Examples, labelled, own_samples, unlabelled, validated
from phoenix.serving.explaining.importance import Importances, measure_importances, with_unread
from phoenix.serving.explaining.inputs import raw_inputs
from phoenix.serving.explaining.networks import Networks
from phoenix.serving.predictor import Predictor
from phoenix.serving.seen_rows import KINDS_WITH_COPIES, warn_of_seen_rows
from phoenix.spec.problem import data_options

logger = logging.getLogger(__name__)

_BUDGET = 6e11  # FLOPs, which take one core about half a minute
_FEWEST_EXPLAINED, _MOST_EXPLAINED, _FEWEST_BACKGROUND_ROWS = 5, 100, 10


class Explainer:
    """Explains a trial on the rows of a file, or else on the rows that its folds validated on."""

    def __init__(self, predictor: Predictor, path: str | None, dialect: Dialect) -> None:
        self._predictor, self._path, self._dialect = predictor, path, dialect
        self._run = Run(Path(predictor.path))

    def importances(self, most_rows: int | None) -> Importances:
        """Measures every input's permutation importance."""
        pipeline, path = self._predictor.pipeline, self._path and held_out_split(self._path)
        noun = "held-out rows"
        if not path:
            networks, examples = self._out_of_fold(self._validated(None))
        elif own := self._validated_if_own(path):
            logger.warning(f"{path} is the run's own data, so each row gets the fold that validated on it.")
            networks, examples = self._out_of_fold(own)
        else:
            samples = pipeline.read(path, "test", self._dialect)
            if samples.table.fingerprint == self._run.manifest.fingerprints.get("training"):
                raise UserError(f"The model was trained on {path}. Leave out --data, or give other rows.")
            networks, examples = self._deployed, labelled(pipeline, samples, "test")
            noun = "rows" if self._warn_if_seen(examples, path) else noun
            if (groups := dependent_rows(samples, path, data_options(self._run.settings))) is not None:
                examples = replace(examples, groups=groups[examples.numbers])
        found = measure_importances(networks, examples, _BUDGET, most_rows)
        if found.unmeasured:
            logger.warning(
                f"The table is wide, so only the {len(found.ranked):,} inputs that the model is most "
                f"sensitive to are measured. The other {found.unmeasured:,} are not listed."
            )
        logger.info(
            f"Importance is the rise in {found.loss_name}, from {found.loss:.4g}, when an input is shuffled. "
            f"It is measured on {found.rows:,} of {len(examples):,} {noun}, with a 95% interval."
        )
        return with_unread(found, networks.predictor.pipeline, self._pipeline)

    def attributions(self, names: list[str], most_rows: int | None) -> list[Record]:
        """Returns the Shapley values of the rows with these names, or else of the first rows."""
        if self._path:
            networks, every = self._deployed, unlabelled(self._predictor.pipeline, self._path, self._dialect)
        else:
            networks, every = self._out_of_fold(self._validated(None))
        chosen = every.named(names, "row" if self._path else "validation row") if names else every
        limit = most_rows or (len(chosen) if names else _MOST_EXPLAINED)
        background = self._background(networks.predictor.pipeline, every)
        attributor, records = Attributor(networks, chosen.take(slice(limit)), background), []
        for row in range(len(attributor.examples)):
            if not (names or most_rows) and row >= _FEWEST_EXPLAINED and attributor.flops > _BUDGET:
                limit = row
                break
            records += attributor.explain(row)
        if limit < len(chosen):
            logger.warning(
                f"Only the first {limit:,} of {len(chosen):,} rows are explained. "
                f"Raise --max_rows, or name others, as in --rows {chosen.names[limit]}."
            )
        return records

    @cached_property
    def _pipeline(self) -> Pipeline:
        """Returns the run's pipeline, which may have inputs that this trial does not read."""
        return self._run.preprocessing(Pipeline.from_json)

    @property
    def _deployed(self) -> Networks:
        return Networks(self._predictor, self._predictor.saved)

    def _validated(self, path: str | None) -> Examples:
        try:
            return validated(self._run, self._pipeline, path, self._dialect.encoding)
        except UserError as error:
            raise UserError(f"{sentence(error.args[0])} Give it, or new rows, as --data.") from None

    def _validated_if_own(self, path: str) -> Examples | None:
        with contextlib.suppress(UserError):
            return self._validated(path)
        return None

    def _warn_if_seen(self, examples: Examples, path: str) -> bool:
        if self._predictor.pipeline.data_format.kind not in KINDS_WITH_COPIES:
            return False
        consequence = "an input that it has only memorised may look important. Give it new rows."
        with self._predictor.scratch() as cache:
            rows = examples.labelled_rows(self._predictor.pipeline, cache)
            return warn_of_seen_rows(self._predictor, rows, path, self._dialect, cache, consequence)

    def _out_of_fold(self, examples: Examples) -> tuple[Networks, Examples]:
        predictor, trial = self._predictor, self._predictor.trial
        if (other := stand_in_for(self._run, trial)).id != trial.id:
            seen = f"Trial {trial.id} is a refit, which has trained on every row"
            remedy = "give rows that are new to it" + ("" if self._path else " as --data")
            if not other.weights:
                raise UserError(f"{seen}, and trial {other.id} has no weights, so {remedy}.")
            logger.warning(f"{seen}, so trial {other.id} stands in for it. For the refit itself, {remedy}.")
            predictor = predictor.of_trial(other.id)
        return Networks.of_folds(self._run, predictor), examples

    def _background(self, pipeline: Pipeline, given: Examples) -> NamedArrays:
        """Returns random rows of the training data, or if that is gone, of the rows that were given."""
        if not any(one.is_in_a_vector or one.is_an_image for one in raw_inputs(pipeline)):
            return {}
        if self._path:
            try:
                given = labelled(
                    self._pipeline, own_samples(self._run, self._pipeline, "training", None, None), "training"
                )
            except UserError as error:
                if len(given) < _FEWEST_BACKGROUND_ROWS:
                    raise UserError(
                        f"{sentence(error.args[0])} Attributions compare a row with others, so give at least "
                        f"{_FEWEST_BACKGROUND_ROWS} as --data, and name yours with --rows."
                    ) from None
                logger.warning(f"{sentence(error.args[0])} The baseline is taken from --data instead.")
        return given.sample(BACKGROUND_ROWS).encoded(pipeline, is_quiet=True)[1]
