"""Takes a quick look at what kind of data a path holds. The bundled spec is chosen by that."""

import logging
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from phoenix import providers
from phoenix.core.errors import UserError
from phoenix.data.column_kinds import WORDS_IN_PROSE, ColumnCells
from phoenix.data.dates import is_date
from phoenix.data.names import is_id, is_sequence_id, is_time_step, mentions_time
from phoenix.data.options import BUILTIN_PREFIX, COLUMN_FIELDS, DataOptions, InputColumns, Kind, Problem
from phoenix.data.reader import read_arrays
from phoenix.data.sources import folders
from phoenix.data.sources.conll import is_conll
from phoenix.data.sources.long_tables import label_varies
from phoenix.data.sources.named_arrays import has_named_inputs, is_arrays, with_labels_named
from phoenix.data.table import Table
from phoenix.data.table_files import read_table

logger = logging.getLogger(__name__)

_FILES_LOOKED_AT = 200
_FEWEST_STEPS, _WORDS_IF_ALONE = 3, 1.5  # These are averages.


@dataclass(frozen=True)
class Detected:
    """Holds what the data shows by itself."""

    kind: Kind
    problem: Problem
    # These are the inferred values for fields of the spec's data.
    fields: Mapping[str, str | tuple[str, ...]] = field(default_factory=dict)


def detect(options: DataOptions) -> Detected:
    """Infers the kind of data and the problem type, except where the options have already given them."""
    path = options.path
    names_a_column = options.input_column or options.sequence_column or options.time_column
    if names_a_column and _asks_for_mixed(options):
        raise UserError(
            "data.input_column, data.sequence_column and data.time_column are for a model of one input. "
            "They cannot go with data.kind MIXED, or with a list such as data.text_columns."
        )
    if is_arrays(path):
        if _asks_for_mixed(options) or (options.kind != "arrays" and has_named_inputs(options)):
            return _detect_named_arrays(options)
        label = options.label or "y"
        arrays = read_arrays(path, [label], options.lengths_name, hashed=False)
        if options.lengths_name not in ("", "lengths", *arrays.others):
            name = options.lengths_name
            raise UserError(f'{path} has no array "{name}", which lengths_feature_name names.')
        return Detected("arrays", arrays.likely_problem(label, options), _provided_splits(path))
    if Path(path).is_dir():
        return _detect_folder(Path(path))
    if path.lower().endswith(".ts"):
        return Detected("series", "RNN_LAST_ACTIVATIONS")
    if is_conll(path) or options.kind == "tagged_text":
        return Detected("tagged_text", "RNN_ALL_ACTIVATIONS")
    is_plain = not names_a_column and (options.kind == "table" or options.problem == "DNN")
    if (is_plain or path.startswith(BUILTIN_PREFIX)) and not _asks_for_mixed(options):
        return Detected("table", "DNN")
    try:
        table = read_table(path, options.dialect, [options.label], head_only=True)
    except UserError:
        if names_a_column or _asks_for_mixed(options):
            raise
        return Detected("table", "DNN")  # The table's reader reports the error, with the whole file at hand.
    return _detect_table(table, options)


def _detect_named_arrays(options: DataOptions) -> Detected:
    """Reads a provider or a .npz file as mixed data, unless the options name its one input."""
    named = with_labels_named(options)
    table = read_table(named.path, named.dialect, [named.label])
    found = _detect_table(table, named if named.input_column else replace(named, kind="mixed"))
    label = {} if options.label else {"label": named.label}
    return replace(found, fields={**found.fields, **label, **_provided_splits(named.path)})


def held_out_split(path: str) -> str:
    """Returns the test or else the validation split of a folder or a provider, or else `path`."""
    splits = _provided_splits(path)
    if chosen := splits.get("test_path") or splits.get("validation_path"):
        logger.warning(f"Scoring {chosen}. For the training data, give {path}/train.")
    return chosen or folders.held_out_folder(path)


def _provided_splits(path: str) -> dict[str, str]:
    """Returns the spec's fields for a provider's validation and test splits."""
    if not path.startswith(providers.PREFIX) or "/" in path:
        return {}
    provider = providers.get_provider(providers.parse_path(path)[0])
    return {f"{split}_path": f"{path}/{split}" for split in providers.SPLITS[1:] if hasattr(provider, split)}


def _detect_folder(folder: Path) -> Detected:
    """Tells images from sounds by a sample of the files, and finds the splits' folders."""
    splits = folders.split_folders(folder)
    files = folders.list_files(training := splits.get("train", folder))
    kinds = Counter(map(folders.media_kind, files[:: len(files) // _FILES_LOOKED_AT + 1]))
    if not (kinds["images"] or kinds["speech"]) or not folders.classes(training):
        raise UserError(f"{training} needs a folder for each class, with images or sound files in it.")
    fields = {
        "path" if split == "train" else f"{split}_path": str(path)
        for split, path in splits.items()
        if folders.classes(path) & folders.classes(training)  # a competition's test files have no labels
    }
    return _media("images" if kinds["images"] >= kinds["speech"] else "speech", fields)


def _media(kind: str, fields: dict[str, str]) -> Detected:
    """Returns the result for images or for speech."""
    if kind == "images":
        return Detected("images", "CNN", fields)
    return Detected("speech", "RNN_LAST_ACTIVATIONS", fields)


def _detect_table(table: Table, options: DataOptions) -> Detected:
    def find(name: str) -> str:
        if (found := name and table.find_by_name_or_number(name)) is None:
            raise UserError(table.why_absent(name))
        return found

    spoken_for = *options.label_columns, *options.unused_columns, *options.categorical_columns
    taken = {table.find_by_name_or_number(name) for name in spoken_for if name}
    names = [name for name in table.columns if name not in taken]
    # Steps that are split by their time are rows of a table, since a sequence cannot be cut.
    time = table.find_by_name_or_number(options.split_by_time or "")
    may_be_steps = [name for name in names if name != time]
    if _asks_for_mixed(options):
        return _detect_inputs(
            table, options, tuple((find(name), kind) for name, kind in options.input_columns)
        )
    if options.input_column:
        names = [find(options.input_column)]
    elif long := _detect_series(
        options, may_be_steps, find(options.sequence_column), find(options.time_column)
    ):
        return long
    elif options.time_column:
        raise UserError("data.time_column needs data.sequence_column, the column of the sequences' ids.")
    if options.input_column or options.kind or options.problem:
        return _detect_input_column(table, options, names) or Detected("table", "DNN")
    return _detect_inputs(table, options, ())


def _asks_for_mixed(options: DataOptions) -> bool:
    return options.kind == "mixed" or bool(options.input_columns)


def _detect_inputs(table: Table, options: DataOptions, declared: InputColumns) -> Detected:
    """Finds the columns of texts, images, sounds and series. If one is all there is, it is the input."""

    def own(*names: str) -> set[str | None]:
        return {table.find_by_name_or_number(name) for name in names if name}

    plain = own(*options.numeric_columns, *options.categorical_columns)
    taken = own(*options.label_columns, *options.unused_columns, *dict(declared))
    free = [name for name in table.columns if name not in taken | plain]
    columns = [ColumnCells(table, name) for name in free]
    # Only the whole table has a fingerprint. Its first rows may lack a column that later ones fill.
    if not table.fingerprint and any(column.is_nearly_empty for column in columns):
        return _detect_inputs(read_table(options.path, options.dialect, [options.label]), options, declared)
    found = dict(declared) | {column.name: column.kind for column in columns if column.kind}
    unclaimed = [column for column in columns if column.name not in found]
    found |= {column.name: "text" for column in unclaimed if column.is_prose(is_mixed=False)}
    if not (found or plain or options.kind):  # Even short texts are the input, beside nothing but ids.
        wordy = [one for one in columns if one.words >= _WORDS_IF_ALONE and 2 * len(one.counts) > len(table)]
        named = [one for one in columns if not (is_id(one.name) or one.name.startswith("Unnamed"))]
        found = {one.name: "text" for one in wordy[:1] if named in ([], [one])}
    rest = [column for column in unclaimed if column.name not in found]
    absent = [column for column in rest if column.names_files]
    phrases = [column.name for column in rest if column.is_prose(is_mixed=True)]
    has_more = bool(plain or phrases) or any(column.is_usable for column in rest if column not in absent)
    for column in absent:
        if not (found or has_more):
            raise UserError(_why_no_files(column))
        logger.warning(f"{_why_no_files(column)} They are not read.")
    is_single = len(found) == 1 and not has_more and "series" not in found.values()
    if not _asks_for_mixed(options) and (is_single or not found):
        return _single_input(*found.popitem()) if found else Detected("table", "DNN")
    # A column that the user has listed twice stays in both lists, for the reader to refuse.
    pairs = {*declared, *found.items(), *((name, "text") for name in phrases)}
    lists = {
        field: tuple(name for name in table.columns if (name, kind) in pairs)
        for kind, field in COLUMN_FIELDS.items()
    }
    return Detected("mixed", "DNN", lists)


def _why_no_files(column: ColumnCells) -> str:
    example = next(text for text in column.counts if folders.kind_by_suffix(text))
    where = "is a URL, which Phoenix does not download" if "://" in example else "is not beside the table"
    return f'{column.table.source}: column "{column.name}" names files, but "{example}" {where}.'


def _single_input(name: str, kind: Kind) -> Detected:
    if kind == "text":
        return Detected("text", "RNN_LAST_ACTIVATIONS", {"input_column": name})
    return _media(kind, {"input_column": name})


def _detect_input_column(table: Table, options: DataOptions, names: list[str]) -> Detected | None:
    """Looks among these columns for the one input of a model that takes only one."""
    columns = [ColumnCells(table, name) for name in names]
    for column in columns if options.kind != "text" else ():
        if column.kind in ("images", "speech"):
            return _single_input(column.name, column.kind)
        if column.kind and options.input_column:
            raise UserError(f'Column "{column.name}" holds series. List it in data.series_columns instead.')
        if column.names_files and len(names) <= 2:
            raise UserError(_why_no_files(column))
    if options.input_column:
        return _single_input(names[0], "text")
    texts = [column for column in columns if column.words and 2 * len(column.counts) > len(table)]
    if wordiest := max(texts, key=lambda column: column.words, default=None):
        is_alone = all(name == wordiest.name or is_id(name) or name.startswith("Unnamed") for name in names)
        if options.kind == "text" or wordiest.words >= (_WORDS_IF_ALONE if is_alone else WORDS_IN_PROSE):
            return _single_input(wordiest.name, "text")
    return None


def _detect_series(options: DataOptions, names: list[str], sequence: str, time: str) -> Detected | None:
    """Recognises a table with a row for each step. Its `sequence` and `time` columns may be given."""
    times = [time] if time else [name for name in names if is_time_step(name) and name != sequence]
    pairs = [(name, time) for name in filter(is_sequence_id, names) for time in times if time != name]
    if not (sequence or pairs):
        return None
    table = read_table(options.path, options.dialect, [options.label])  # its head may hold one step of each
    if sequence:
        time = times[0] if times else _likely_time(table, names, sequence)
    elif pair := next((pair for pair in pairs if _are_steps(table, *pair)), None):
        sequence, time = pair
    else:
        return None
    label = table.find_by_name_or_number(options.label)
    per_step = label and label_varies(table, label, sequence)
    fields = {"sequence_column": sequence, "time_column": time}
    return Detected("series", "RNN_ALL_ACTIVATIONS" if per_step else "RNN_LAST_ACTIVATIONS", fields)


def _are_steps(table: Table, sequence: str, time: str) -> bool:
    """Tells whether the ids repeat, and the times seldom repeat within an id."""
    steps = _count_pairs(table, sequence, time)
    return steps > 0.9 * len(table) and steps >= _FEWEST_STEPS * len(table.texts(sequence)[0])


def _likely_time(table: Table, names: list[str], sequence: str) -> str:
    """Finds a column that orders each sequence's steps: one of dates, or of numbers named as a time."""
    numbered = ""
    for name in names if len(table) else ():
        may_be_time = name != sequence and (mentions_time(name) or is_date(table.text_at(0, name)))
        if may_be_time and _count_pairs(table, sequence, name) == len(table):
            if all(map(is_date, texts := table.texts(name)[0])):
                return name
            values = table.numbers(name)[0]
            # A measurement, such as wait_time, has few values that the sequences share.
            if np.isfinite(values).all() and not (values % 1).any() and 2 * len(texts) <= len(table):
                numbered = numbered or name
    return numbered


def _count_pairs(table: Table, first: str, second: str) -> int:
    """Counts the distinct pairs of values in two columns."""
    return np.unique([table.texts(first)[1], table.texts(second)[1]], axis=1).shape[1]
