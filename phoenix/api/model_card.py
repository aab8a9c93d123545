"""Writes an export's model card in Markdown, with its data, its scores and the limits of its use."""

import os
import re
from collections.abc import Iterator

from phoenix import __version__
from phoenix.api import text
from phoenix.api.headline import headline
from phoenix.core.codecs import Record
from phoenix.core.graph_text import graph_text
from phoenix.core.terminal import printable
from phoenix.features.input_names import column_name
from phoenix.features.targets.target import Target, listed
from phoenix.runs.folder import Run
from phoenix.runs.sharing import file_name
from phoenix.serving.mlflow_model.pandas_reading import note_on_merged_categories
from phoenix.serving.predictor import Predictor

_MARKUP = re.compile(r"[\\`*\[\]<>|&~#$@]|(?<![^\W_])_|_(?![^\W_])|(?<=www)\.|:(?=//)")
_UNTESTED = {
    "rows": "The scores hold for rows that are drawn as the training rows were. They were not measured on "
    "later periods, or on new subjects or sites.",
    "group": "The scores hold for new groups that are like those in the training data. They were not "
    "measured on later periods.",
    "time": "The scores hold for the period just after the training data, and may worsen as the data drifts.",
    "given": "The scores hold for new data that differs from the training rows as the validation rows did.",
}


def model_card(predictor: Predictor, run: Run, form: str, findings: Record) -> str:
    """Returns the card. `findings` are those of the export, by the keys of `phoenix.export`'s result."""
    sections = {
        "Model": _model(predictor, form, findings),
        "Data": _data(predictor, run),
        "Scores": _scores(predictor, run, findings),
        "Limits of use": _limits(predictor, run, form, findings),
    }
    lines = [f"# Model card: {_plain(', '.join(target.name for target in predictor.pipeline.targets))}"]
    for title, items in sections.items():
        lines += ["", f"## {title}", "", *(f"- {_plain(item)}" for item in items)]
    return "\n".join([*lines, "", *_table_of_scores(predictor, run), ""])


def _model(predictor: Predictor, form: str, findings: Record) -> Iterator[str]:
    trial, folds = predictor.trial, predictor.saved.folds
    yield from (f"Task: {target.summary()}" for target in predictor.pipeline.targets)
    network = f"an ensemble of {len(trial.towers)} towers" if len(trial.towers) > 1 else "one tower"
    network += f", {graph_text(trial.towers[0].architecture)}".replace(" > ", " then ") * (
        len(trial.towers) == 1
    )
    averaged = f", in each of {folds} folds whose logits are averaged" * (folds > 1)
    yield f"Network: {network}, with {trial.parameters or 0:,} parameters{averaged}"
    yield from (line for target in predictor.pipeline.targets for line in _decisions(target))
    for encoder in predictor.pipeline.encoders:
        name = file_name(encoder.name) if os.path.isabs(encoder.name) else encoder.name
        yield f"Pretrained encoder: {name}, whose licence ({encoder.licence}) applies to this model too"
    yield f"Export: trial {trial.id} as {form}, {findings['size_bytes']:,} bytes, by Phoenix {__version__}"


def _decisions(target: Target) -> Iterator[str]:
    """Says how the outputs follow from the network's, where that is not the plain way."""
    decision = target.decision
    if decision.temperature != 1:
        yield f'The logits of "{target.name}" are divided by a temperature of {decision.temperature:.3g}.'
    if decision.thresholds:
        yield f'Threshold for "{target.name}": {listed([f"{one:.3g}" for one in decision.thresholds])}'
    elif decision.has_rule:
        yield f'The prediction of "{target.name}" suits the objective, and may not be the likeliest class.'
    if target.interval:
        yield f'The intervals for "{target.name}" aim to cover {100 * target.interval.level:g}% of new rows.'


def _data(predictor: Predictor, run: Run) -> Iterator[str]:
    pipeline, data = predictor.pipeline, run.settings.data
    rows = f"{len(run.fold_of_row()):,} {pipeline.row_noun}"
    validated = f" and {file_name(data.validation_path)}" if data.validation_path else ""
    yield f"Source: {file_name(data.path)}{validated}, {rows}"
    names = [column.name for column in pipeline.columns]
    others = (one for one in pipeline.transforms if not one.table_columns)
    if pipeline.data_format.kind in ("arrays", "series") and not names:
        yield f"Input: arrays of numbers, whose shape ends in {pipeline.schema.main_input.shape}"
    elif pipeline.data_format.kind == "tagged_text":
        yield "Input: a sentence's words"
    else:
        names += dict.fromkeys(column_name(one, pipeline.data_format) for one in others)
        yield f"Inputs ({len(names)}): {listed(names)}"
    yield f"Validation: {run.describe_split()}"
    if data.test_path:
        yield f"Test: {file_name(data.test_path)}"


def _scores(predictor: Predictor, run: Run, findings: Record) -> Iterator[str]:
    metric = run.objective.name
    yield from map(str.strip, headline(run, predictor.trial))
    if scores := findings.get("scores"):
        own, original = (text.number(one.get(metric)) for one in (scores, findings["float_scores"]))
        yield f"On {findings['scored_on']}, the {metric} is {own} in int8, and {original} in floats."
    yield f"The export differs from Phoenix's predictions by at most {findings['largest_difference']:.1e}."


def _table_of_scores(predictor: Predictor, run: Run) -> Iterator[str]:
    trial = predictor.trial
    columns = {"Validation": trial.metrics, "Test": trial.test_metrics, "Baseline": run.manifest.baseline}
    given = {title: scores for title, scores in columns.items() if scores}
    yield from (
        "## All metrics",
        "",
        "The validation rows also chose the model, so their scores are optimistic.",
        "",
    )
    yield from (f"| Metric | {' | '.join(given)} |", f"|---{'|---' * len(given)}|")
    for name in trial.metrics:
        yield f"| {_plain(name)} | {' | '.join(text.number(scores.get(name)) for scores in given.values())} |"


def _limits(predictor: Predictor, run: Run, form: str, findings: Record) -> Iterator[str]:
    pipeline = predictor.pipeline
    yield _UNTESTED[run.split_by]
    yield "The model predicts for any input, and does not say when that is unlike its training data."
    if pipeline.columns:
        yield "It ignores a category that it has not seen, and clips numbers that are far out of range."
    if form == "mlflow" and (note := note_on_merged_categories(pipeline)):
        yield note
    if any(target.choices for target in pipeline.targets):
        yield "It knows only the labels above, and its probabilities assume that they stay as frequent."
    if "scores" in findings:
        yield "The estimate is the float model's. The int8 file also clips values beyond its calibration."
    yield "Errors were not compared between groups of people, and the model shows association, not cause."


def _plain(words: str) -> str:
    """Keeps users' text from being read as markup or as a link."""
    return _MARKUP.sub(r"\\\g<0>", printable(words))
