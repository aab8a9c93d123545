"""Decides whether a request continues a stored run, and with which settings."""

import codecs
from collections.abc import Mapping

from phoenix.core.errors import UserError
from phoenix.runs.folder import OWN_SETTINGS, Run
from phoenix.spec.files import PATH_FIELDS
from phoenix.spec.problem import data_options
from phoenix.spec.settings import Settings
from phoenix.spec.text import default_as_text, fields_as_text

# While one of these is unset it is inferred, which is not the same as false.
_INFERRED = ("data.has_header", "data.day_first", "data.causal", "data.channels_first")
_OF_THE_SPLIT = (
    *("seed", "training.folds", "training.holdout_fraction", "data.label"),
    *("data.split_by_group", "data.split_by_time", "data.fold_column"),
)


def comparable(settings: Settings) -> Settings:
    """Returns the settings without the fields that may change between one command and the next."""
    return settings.without("budget", "resources", "data.encoding", *PATH_FIELDS)


def resumed_settings(run: Run, own: Settings, requested: Settings) -> Settings:
    """Returns the run's settings with the requested budget, resources and data paths.

    `own` is what the user wrote of `requested`. Raises a UserError if it asks for another search.
    """
    stored = run.settings
    if changes := differences(run.read_settings(OWN_SETTINGS), stored, own) + _other_encoding(run, requested):
        raise _another_search(run, "other settings", changes)
    # Leaving keep_best out of one command must not delete weights that the run was told to keep.
    keep_best = (requested if requested.has("resources.keep_best") else stored).resources.keep_best
    return stored.updated(
        {
            "budget": requested.budget,
            "resources": requested.resources.replace(keep_best=keep_best),
            "data.encoding": stored.data.encoding or requested.data.encoding or None,
            **{path: requested.get(path) or None for path in PATH_FIELDS},
        }
    )


def require_same_data(run: Run, fingerprints: Mapping[str, str], rows: int) -> None:
    """Raises a UserError unless these are the fingerprints and the number of rows of the run's own data."""
    before, now = run.manifest.fingerprints, dict(fingerprints)
    changes = [
        f"{role} data: was {before.get(role, 'none')[:12]}, now {now.get(role, 'none')[:12]} (SHA-256)"
        for role in before | now
        if before.get(role) != now.get(role)
    ]
    # An earlier release skipped the files that it could not decode.
    if not changes and (then := len(run.fold_of_row())) != rows:
        changes.append(f"usable rows: were {then:,}, now {rows:,}")
    if changes:
        raise _another_search(run, "other data", changes)


def reads_data_alike(run: Run, settings: Settings) -> bool:
    """Returns whether these settings would read the same rows from a file as the run's did."""
    then, now = (data_options(comparable(one)) for one in (run.settings, settings))
    return then == now and not _other_encoding(run, settings)


def splits_alike(run: Run, settings: Settings, fingerprints: Mapping[str, str], rows: int) -> bool:
    """Returns whether a replay or a student has the run's rows, and asks for no other split of them."""
    is_same_request = all(settings.get(path) == run.settings.get(path) for path in _OF_THE_SPLIT)
    return run.was_trained_on(fingerprints) and is_same_request and len(run.fold_of_row()) == rows


def differences(first: Settings, resolved: Settings, requested: Settings) -> list[str]:
    """Returns a line for each changed field. The run began with `first`, and made `resolved` of it."""
    before, chosen, now = (fields_as_text(comparable(settings)) for settings in (first, resolved, requested))
    lines = []
    for path in sorted(before | now):
        # Spelling out a default, or a choice that the run made by itself, changes nothing.
        default = "unset" if path in _INFERRED else default_as_text(path)
        in_effect = before.get(path, chosen.get(path, default))
        if now.get(path, default) not in (in_effect, before.get(path)):
            lines.append(f"{path}: was {in_effect}, now {now.get(path, 'unset')}")
    return lines


def _other_encoding(run: Run, requested: Settings) -> list[str]:
    """Returns a line as `differences` does, if the request would read other text from the same bytes."""
    was, now = run.settings.data.encoding, requested.data.encoding
    # Before format 4, a run did not record which of two encodings its files had.
    is_unknown = run.manifest.format_version < 4 and not was
    possible = ("utf-8", "cp1252") if is_unknown else (codecs.lookup(was or "utf-8").name,)
    if not now or codecs.lookup(now).name in possible:
        return []
    return [f"data.encoding: was {' or '.join(possible)}, now {now}"]


def _another_search(run: Run, what: str, changes: list[str]) -> UserError:
    return UserError(
        f"{run.path} holds a search with {what}:",
        *(f"  {change}" for change in changes),
        "Undo that to resume, or choose another --out.",
    )
