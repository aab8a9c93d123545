"""Works out what `pandas.read_csv` makes of a table's header and categories, so the loader can undo it."""

import contextlib
import math
import os
from collections import defaultdict

from phoenix.core.codecs import Record
from phoenix.features.pipeline import Pipeline
from phoenix.features.targets.target import listed
from phoenix.features.transforms.category import CategoryTransform
from phoenix.serving.predictor import Predictor
from phoenix.spec.problem import data_options

# pandas reads these as NaN. Its other words for that are missing values to Phoenix too.
_READ_AS_NAN = {
    *("", "NA", "None", "#NA", "#N/A N/A", "-NaN", "-nan"),
    *("1.#IND", "-1.#IND", "1.#QNAN", "-1.#QNAN"),
}


def category_spellings(column: CategoryTransform) -> Record:
    """Maps the `repr` of a float, which may be "nan", to the only category that pandas reads as it."""
    return {value: texts[0] for value, texts in _by_value(column).items() if len(texts) == 1}


def note_on_merged_categories(pipeline: Pipeline) -> str | None:
    """Returns a warning if pandas reads two categories of a column as one value."""
    columns = (column for column in pipeline.columns if isinstance(column, CategoryTransform))
    names = [f'"{one.name}"' for one in columns if any(len(texts) > 1 for texts in _by_value(one).values())]
    if not names:
        return None
    return (
        f"By default, pandas reads different categories of {listed(names)} as one value, as it does with NA "
        "and an empty cell, or with 1.1 and 1.10. The MLflow model then predicts those rows wrongly. Read a "
        "CSV file with dtype=str and keep_default_na=False, and send a server JSON with these cells as texts."
    )


def padded_names(predictor: Predictor) -> dict[str, str]:
    """Maps each name that has spaces around it in the training file's header to pandas's name for it."""
    import pandas as pd

    options, table = data_options(predictor.settings), predictor.pipeline.table_format
    if not (table and table.has_header and table.file_delimiter and os.path.isfile(options.path)):
        return {}
    reading = {"encoding": options.dialect.encoding, "encoding_errors": "replace"}
    with contextlib.suppress(OSError, ValueError, LookupError):  # The file may have changed since.
        titles = pd.read_csv(options.path, sep=table.file_delimiter, nrows=0, **reading).columns
        return {title.strip().strip('"'): title for title in titles if title != title.strip()}
    return {}


def _by_value(column: CategoryTransform) -> dict[str, list[str]]:
    """Groups the categories that pandas may read as floats."""
    groups = defaultdict[str, list[str]](list)
    for text in column.categories:
        with contextlib.suppress(ValueError):
            if text in _READ_AS_NAN:
                groups["nan"].append(text)
            elif "_" not in text and not math.isnan(value := float(text)):  # Only Python reads 1_0.
                groups[repr(value)].append(text)
    return groups
