"""Reads a run folder, also while its search is running. docs/runs.md describes the format."""

import json
import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from phoenix.core.arrays import Array, NamedArrays
from phoenix.core.codecs import Codec, Record
from phoenix.core.errors import UserError, describe
from phoenix.core.folds import Folds, SplitBy, ValidatedLabels
from phoenix.core.metrics import Metric, Scores
from phoenix.core.pareto import pareto_front
from phoenix.core.trial import CLOSING, DAMAGED, Trial, best_first
from phoenix.encoders.files import FolderFiles
from phoenix.runs.history import History
from phoenix.runs.journal import read_journal
from phoenix.runs.lock import is_locked
from phoenix.runs.storage import DamagedFile, read_arrays
from phoenix.runs.stored_folds import FOLD_OF_ROW, SCORED, read_folds, read_validated
from phoenix.spec.files import read_spec
from phoenix.spec.limits import has_device_limits
from phoenix.spec.problem import objective
from phoenix.spec.settings import Settings
from phoenix.spec.splitting import describe_split
from phoenix.system.collector import collector_paused
from phoenix.system.text import NotText

FORMAT_VERSION = 5

MANIFEST = "run.json"
SPEC = "spec.pbtxt"
OWN_SETTINGS = "settings.pbtxt"
PREPROCESSING = "preprocessing.json"
FOLDS = "folds.npz"
JOURNAL = "journal.jsonl"
ENCODERS = "encoders"  # has a folder for each pretrained encoder, which is named by its digest
TRACKING_ID = "mlflow_id.txt"  # names the search in a tracking store, so that a resumed one is found there
JOBS = "slurm"  # the folder of batch scripts and their logs
STAGED = "data"  # the folder of data that came from Python's memory
STAGED_FILE = re.compile(r"phoenix-[0-9a-f]{16}\.(parquet|npz)")
LOGITS = "validation_logits"  # an array in a trial's file of weights
KILLED = "the search was killed"  # is the `reason` of a trial that was left running

_ARRAY_FILE = re.compile(r"weights/[\w-]+\.npz")
Restored = TypeVar("Restored")


@dataclass(frozen=True)
class Manifest:
    """Holds the contents of run.json."""

    format_version: int
    phoenix_version: str
    bundled_spec: str | None
    fingerprints: dict[str, str]
    baseline: Scores
    replay_trials: int = 0
    split_by: SplitBy = "rows"


MANIFEST_CODEC = Codec(
    Manifest,
    "format_version phoenix_version bundled_spec fingerprints baseline split_by",
    replay_trials="replay_entries",
)


def is_run(path: Path) -> bool:
    return (path / MANIFEST).is_file()


def default_out(file: str) -> Path:
    """Returns the run folder for a search that is named after this spec or data."""
    name = os.path.abspath(file)  # "." and ".." have no name of their own.
    return Path("phoenix-runs", Path(name.removesuffix(".gz").replace(":", "-")).stem)


def replay_file(path: Path, trial_id: int) -> Path:
    """Returns the spec file that trains a trial again."""
    return path / "replays" / f"{trial_id}.pbtxt"


def encoder_folder(path: Path, digest: str) -> Path:
    """Returns the folder in which a run keeps its copy of a pretrained encoder."""
    if not digest.isalnum():  # A run from elsewhere must not make Phoenix read outside its folder.
        raise DamagedFile(path / PREPROCESSING, f"it names the encoder {digest!r}")
    return path.absolute() / ENCODERS / digest[:16]


def stale_record(trial: Trial, history: History) -> Record:
    """Returns the record that interrupts a trial whose search was killed."""
    fields = {"state": "interrupted", "reason": KILLED}
    return {"event": "changed", "id": trial.id, "fields": fields, "elapsed": history.elapsed}


def _with_current_objective(settings: Settings) -> Settings:
    """Renames the objectives that earlier releases also took. A provider's own metric has `maximize`."""
    name = settings.objective.rpartition("/")[2]
    if not (current := {"auc_roc": "roc_auc", "auc_pr": "pr_auc"}.get(name)) or settings.has("maximize"):
        return settings
    return settings.replace(objective=settings.objective.removesuffix(name) + current)


class Run:
    """Gives access to a run folder's settings, trials and weights."""

    def __init__(self, path: Path) -> None:
        if not is_run(path):
            raise UserError(f"{path} is not a run folder: it has no {MANIFEST}. Give the --out of a search.")
        self.path = path
        stored = self.read_json(MANIFEST)
        version = stored.get("format_version")
        if isinstance(version, int) and version > FORMAT_VERSION:
            raise UserError(f"{path} has format version {version}, from a newer Phoenix. Upgrade Phoenix.")
        try:
            self.manifest = MANIFEST_CODEC.decode(stored)
        except (KeyError, TypeError):
            raise UserError(f"{path} is not a run folder: its {MANIFEST} is not Phoenix's.") from None
        self.settings = self.read_settings(SPEC)

    @property
    def objective(self) -> Metric:
        """Returns the metric that ranks the trials."""
        return objective(self.settings)

    @cached_property
    def history(self) -> History:
        """Returns the trials, as the journal had them when this was first read."""
        is_live = is_locked(self.path)  # This comes first, in case the search ends while it is being read.
        with collector_paused():
            history = History(read_journal(self.path / JOURNAL))
        for trial in [] if is_live else history.running():
            history.apply(stale_record(trial, history))
        return history

    def leaderboard(self) -> list[Trial]:
        """Returns the scored trials, best first, and then the others."""
        trials, deployed = [*self.history.everything(), *self.history.refits.values()], self._deployed_refit()
        ranked = best_first(trials, self.objective)
        if deployed:
            ranked.sort(key=lambda trial: trial is not deployed)
        return ranked + [trial for trial in trials if trial.objective is None]

    def comparably_timed(self) -> list[Trial]:
        """Returns the largest group of scored trials whose latencies were measured in one way."""
        groups: dict[str, list[Trial]] = {}
        for trial in self.history.everything():
            if trial.objective is not None and "latency" in trial.costs and trial.timed_by:
                groups.setdefault(trial.timed_by, []).append(trial)
        return max(groups.values(), key=len, default=[])

    def pareto_front(self, *costs: str) -> list[Trial]:
        """Returns the trials that no other beats in both the score and these costs, best first."""
        trials = self.comparably_timed() if "latency" in costs else self.history.everything()
        return pareto_front(trials, self.objective, costs)

    def best_trial(self, *, single_tower: bool = False) -> Trial | None:
        """Returns the best trial. In a replay that is the last one, which the others only build up to."""
        if not single_tower and (refit := self._deployed_refit()):
            return refit
        trials, last = self.history.everything(), self.manifest.replay_trials
        replayed = [trial for trial in trials if trial.id == last]
        if last and not (single_tower and replayed and replayed[0].candidate.kind == "ensemble"):
            trials = replayed
        fitting = [trial for trial in trials if not single_tower or trial.candidate.kind != "ensemble"]
        usable = [trial for trial in fitting if trial.weights]  # The best has them, unless they were damaged.
        return next(iter(best_first(usable or fitting, self.objective)), None)

    def _deployed_refit(self) -> Trial | None:
        """Returns the latest complete refit, if the run is for a device, which takes a single network."""
        refit = self.history.latest_complete_refit
        return refit if refit and has_device_limits(self.settings) else None

    def original_of(self, trial: Trial) -> Trial:
        """Returns the trial whose validation scores a refit shows. Any other trial is its own original."""
        return self.history.get(trial.candidate.config.repeats or trial.id)

    def find(self, name: str) -> Trial:
        """Returns the trial that `name` stands for: an id, "best", "best_tower" or "refit"."""
        if name == "refit":
            if refit := self.history.latest_complete_refit:
                return refit
            state = "complete " * bool(self.history.refits)
            raise UserError(f"{self.path} has no {state}refit yet. `phoenix refit {self.path}` adds one.")
        if name in ("best", "best_tower"):
            if best := self.best_trial(single_tower=name == "best_tower"):
                return best
            subject = "The last trial of the replay" if self.manifest.replay_trials > 1 else "The run"
            raise UserError(
                f"{subject} in {self.path} has no score yet. `phoenix trials {self.path}` shows why."
            )
        first, last = CLOSING if self.history.closing else 1, self.history.next_id - 1
        if name.isdecimal() and first <= int(name) <= last:
            return self.history.get(int(name))
        ids = f"an id from {first} to {last}, " if last else ""
        names = "best, best_tower or refit" if self.history.refits else "best or best_tower"
        raise UserError(f'{self.path} has no trial "{name}". --trial takes {ids}{names}.')

    def logits(self, trial: Trial) -> Array:
        """Returns the logits of the trial's whole model for the validation rows."""
        return self.arrays(trial, LOGITS.__eq__)[LOGITS]

    def arrays(self, trial: Trial, wanted: Callable[[str], bool] = LOGITS.__ne__) -> NamedArrays:
        """Reads arrays from the trial's own file. An ensemble's frozen towers are in other trials' files."""
        if trial.objective is None:
            why = f"{trial.state} ({trial.reason})" if trial.reason else trial.state
            raise UserError(f"Trial {trial.id} has no weights: it is {why}.")
        if trial.weights is None:
            again = "refit" if trial.candidate.kind == "refit" else "replay"
            raise UserError(
                f"The weights of trial {trial.id} were {'damaged' if trial.reason == DAMAGED else 'pruned'}. "
                f"Train it again with: phoenix {again} {self.path} --trial {trial.id}"
            )
        return read_arrays(self.array_file(trial.weights), wanted)

    def was_trained_on(self, fingerprints: Mapping[str, str]) -> bool:
        """Tells whether these are the fingerprints of its training data and of its validation data."""
        own = self.manifest.fingerprints
        return all(fingerprints.get(role) == own.get(role) for role in ("training", "validation"))

    def fold_of_row(self) -> Array:
        """Returns the fold that validates on each row."""
        return read_arrays(self.path / FOLDS)[FOLD_OF_ROW]

    def folds(self) -> Folds:
        return read_folds(read_arrays(self.path / FOLDS), self.split_by)

    @property
    def split_by(self) -> SplitBy:
        return self.manifest.split_by

    @property
    def bag_size(self) -> int:
        """Returns how many networks of each tower a trial's model averages."""
        return 1 if self.split_by == "time" else self.settings.training.folds

    def describe_split(self) -> str:
        """Says how the trials are validated, as in '5 folds, grouped by "subject"'."""
        return describe_split(self.settings, self.split_by)

    def validation(self) -> ValidatedLabels | None:
        """Returns the labels that a trial's logits are for, or None before format 3."""
        arrays = read_arrays(self.path / FOLDS)
        return read_validated(arrays, read_folds(arrays, self.split_by))

    def scored_rows(self) -> NamedArrays:
        """Returns which rows of the validation and test files are scored. It is empty before format 4."""
        stored = read_arrays(self.path / FOLDS, lambda name: name.startswith(SCORED))
        return {name.removeprefix(SCORED): rows for name, rows in stored.items()}

    def array_file(self, name: str) -> Path:
        """Returns the path of a file of weights that the journal names."""
        # A journal from elsewhere must not make Phoenix read, or prune, a file outside the folder.
        if not _ARRAY_FILE.fullmatch(name):
            raise DamagedFile(self.path / JOURNAL, f"it names {name!r}")
        return self.path / name

    def read_settings(self, name: str) -> Settings:
        """Reads one of the run's spec files. Raises DamagedFile if it does not parse."""
        try:
            document = read_spec(self.path / name)
            document.raise_errors()
        except UserError as error:
            detail = "it is not text" if isinstance(error, NotText) else error.args[0].rstrip(".")
            raise DamagedFile(self.path / name, detail) from None
        return _with_current_objective(document.settings)

    def preprocessing(self, restore: Callable[[Any, Callable[[str], FolderFiles]], Restored]) -> Restored:
        """Returns the stored preprocessing, which `restore` makes of its JSON and the encoders' files."""
        try:
            return restore(
                self.read_json(PREPROCESSING), lambda digest: FolderFiles(encoder_folder(self.path, digest))
            )
        except (KeyError, TypeError) as error:
            raise DamagedFile(self.path / PREPROCESSING, describe(error)) from None

    def read_json(self, name: str) -> dict[str, Any]:
        """Reads one of the run's JSON files. Raises DamagedFile if it does not parse."""
        try:
            return dict(json.loads((self.path / name).read_bytes()))
        except (OSError, ValueError, TypeError) as error:
            raise DamagedFile(self.path / name, describe(error)) from None
