"""Fills into the settings what the data shows by itself."""

import os
from dataclasses import replace

from phoenix.core.architecture import ADD
from phoenix.core.errors import UserError
from phoenix.data.options import COLUMN_FIELDS
from phoenix.encoders.shortlist import AUTO
from phoenix.spec.document import Document
from phoenix.spec.files import is_file_path
from phoenix.spec.limits import is_for_a_device
from phoenix.spec.problem import data_options
from phoenix.spec.settings import Settings
from phoenix.spec.support import strategy_name
from phoenix.spec.towers import named_blocks
from phoenix.system.text import is_encoding

_LAST, _ALL = "RNN_LAST_ACTIVATIONS", "RNN_ALL_ACTIVATIONS"
_PROBLEMS = {
    "table": ("DNN",),
    "images": ("CNN",),
    "speech": (_LAST, "CNN"),
    "series": (_LAST, _ALL, "CNN"),
    "text": (_LAST,),
    "mixed": ("DNN",),
    "tagged_text": (_ALL,),
    "arrays": ("DNN", "CNN", _LAST, _ALL),
}
_FIELDS_FOR_ONE_INPUT = "problem_type", "use_auxiliary_head", "is_input_shared"
_SPLITS = "split_by_group", "split_by_time"
_FROM_A_TABLE = " For a table of anything else, set data.input_column or data.sequence_column."


def add_detected(document: Document) -> None:
    """Sets the kind of data, the problem type and the columns, and reports fields that contradict them."""
    settings, data = document.settings, document.settings.data
    path, has_bad_encoding = data.path, data.has("encoding") and not is_encoding(data.encoding)
    is_missing = not path or (is_file_path(path) and not os.path.exists(path))
    if is_missing or len(data.delimiter) > 1 or has_bad_encoding:
        return  # Validation reports these.
    from phoenix.data.detection import detect  # This loads pyarrow, which a spec without data is spared.

    try:
        options = data_options(settings)
        # Any problem type but DNN makes a table's text or files its only input.
        detected = detect(
            replace(options, problem=options.problem or "CNN") if _is_for_one_input(settings) else options
        )
    except UserError as error:
        for line in error.args:
            document.add_error("data.path", line)
        return
    kind, given = detected.kind.upper(), settings.problem_type
    allowed = [name for name in _PROBLEMS[detected.kind] if name != _ALL or not path.lower().endswith(".ts")]
    about = f"{path} is read as {detected.kind.replace('_', ' ')}"
    remedy = _FROM_A_TABLE if detected.kind == "table" else ""
    if data.kind not in ("", kind):
        document.add_error("data.kind", f"{about}, not {data.kind}.{remedy}")
    elif given and given not in allowed:
        needed = " or ".join(allowed)
        document.add_error("problem_type", f"{about}, which needs {needed}, not {given}.{remedy}")
    is_validated = data.validation_path or settings.training.folds > 1 or data.fold_column
    chosen = {"validation_path": is_validated, "test_path": data.test_path}
    found = {name: value for name, value in detected.fields.items() if value and not chosen.get(name)}
    wants_one_input = (data.input_column or _is_for_one_input(settings)) and not settings.pretrained.encoders
    has_texts = found.get("text_columns") or (kind == "TEXT" and not wants_one_input)
    data = data.replace(kind=kind, **found)
    data = data.replace(ngrams=True) if has_texts and not data.has("ngrams") else data
    # A microcontroller's tensors have fixed shapes, so its sequences are padded to one length, as images.
    is_fixed = is_for_a_device(settings) and kind in ("SPEECH", "SERIES") and detected.problem == _LAST
    document.settings = settings.replace(
        data=data, problem_type=given or ("CNN" if is_fixed else detected.problem)
    )
    _drop_useless_encoders(document)


def _is_for_one_input(settings: Settings) -> bool:
    """Tells whether the spec describes a tower on one image or sequence, and not several inputs."""
    kinds = {block.kind for name, block in named_blocks(settings).items() if name != ADD}
    if settings.pretrained.encoders or "graph" in kinds:
        return False
    has_cells = settings.has("cells") or strategy_name(settings) == "constrained_descent"
    return bool(kinds - {"dense"}) or has_cells or any(map(settings.get, _FIELDS_FOR_ONE_INPUT))


def _drop_useless_encoders(document: Document) -> None:
    """Reports encoders for data that has no use for any. `auto` then finds none, and the search goes on."""
    settings, path = document.settings, "pretrained.encoders[0]"
    kind, problem = settings.data.kind, settings.problem_type
    if (
        not settings.pretrained.encoders
        or kind in ("IMAGES", "SPEECH", "TEXT", "MIXED")
        or (kind, problem) == ("ARRAYS", "CNN")
    ):
        return
    report = document.add_warning if set(settings.pretrained.encoders) == {AUTO} else document.add_error
    about = f"{settings.data.path} is read as {kind.lower().replace('_', ' ')}"
    remedy = " If it has such columns, set data.kind: MIXED." * (kind == "TABLE")
    report(
        path,
        f"Pretrained encoders are for texts, images and sounds with one label each, and {about}.{remedy}",
    )
    document.settings = settings.without("pretrained")


def without_detected(settings: Settings, own: Settings) -> Settings:
    """Prepares a run's settings for other data: drops what its data showed, and keeps what the user wrote."""
    data = settings.data
    whole: str | None = data.path
    if is_file_path(data.path):
        is_split = data.kind in ("IMAGES", "SPEECH") and "train" in os.path.basename(data.path).lower()
        whole = os.path.dirname(data.path) if is_split else None
    columns = [
        name
        for name in ("input_column", "sequence_column", "time_column", *_SPLITS, *COLUMN_FIELDS.values())
        if not own.data.get(name)
    ]
    splits = [name for name in ("validation_path", "test_path") if os.path.dirname(data.get(name)) == whole]
    # The old encoding would silently garble a UTF-8 file.
    return settings.replace(data=data.without("encoding", *columns, *splits))
