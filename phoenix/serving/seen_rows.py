"""Warns where a model is scored on rows that it was trained or chosen on."""

import contextlib
import logging
import os

from phoenix.core.errors import UserError
from phoenix.data.options import Dialect
from phoenix.data.storage import Cache
from phoenix.features.encoded import LabelledRows
from phoenix.features.held_out import DataFile, copied_from
from phoenix.runs.folder import Run
from phoenix.serving.predictor import Predictor
from phoenix.spec.problem import data_options

logger = logging.getLogger(__name__)

KINDS_WITH_COPIES = "table", "text"  # Other data is too slow to read again.
_USES = {"training": "trained on", "validation": "chosen on"}


def warn_of_seen_rows(
    predictor: Predictor, rows: LabelledRows, path: str, dialect: Dialect, cache: Cache, consequence: str
) -> bool:
    """Recognises the run's own files, and copies of their rows in a table or a text if they still exist.

    It returns whether it has warned.
    """
    pipeline, options, seen = predictor.pipeline, data_options(predictor.settings), []
    fingerprints = Run(predictor.path).manifest.fingerprints
    for role, theirs in (("training", options.path), ("validation", options.validation_path)):
        if fingerprints.get(role) == rows.fingerprint:
            seen.append(f"{_USES[role]} {path}")
        elif theirs and pipeline.data_format.kind in KINDS_WITH_COPIES and os.path.isfile(theirs):
            with contextlib.suppress(UserError):  # The file may have changed since.
                own = pipeline.load(theirs, role, cache, options.shared_dialect)
                files = (
                    DataFile("test", path, dialect, pipeline, rows),
                    DataFile(role, theirs, options.shared_dialect, pipeline, own),
                )
                if own.fingerprint == fingerprints.get(role) and (copies := copied_from(*files).sum()):
                    seen.append(f"{_USES[role]} {copies:,} of the {len(rows):,} rows of {path}")
    if seen:
        logger.warning(f"{predictor.path} was {' and '.join(seen)}, so {consequence}")
    return bool(seen)
