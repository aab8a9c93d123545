"""Sets up a student's run: writes its settings, and copies in the teacher so that it is not trained again."""

import dataclasses
import shutil
from collections.abc import Mapping, Sequence

import numpy as np

from phoenix.core.architecture import Architecture, BlockNames
from phoenix.core.arrays import Array
from phoenix.core.candidate import Candidate
from phoenix.core.errors import UserError
from phoenix.core.trial import Trial
from phoenix.core.wiring import encoder_outputs
from phoenix.runs.folder import Run
from phoenix.runs.recorder import Recorder
from phoenix.runs.replay import lineage, replay_settings, replay_step
from phoenix.runs.storage import DamagedFile
from phoenix.spec.receptive_fields import global_pooling
from phoenix.spec.settings import ReplayStep, Settings
from phoenix.spec.towers import write_tower
from phoenix.system.files import replacing

# A student of pretrained encoders gets these blocks after the usual towers of its images and sounds.
_FROM_SCRATCH = Candidate(
    Architecture(["SILU_128"]),
    {"learning_rate": 0.006, "dropout_rate": 0.05, "weight_decay": 0.3, "weight_averaging": 0.15}
    | {"number_embedding": "piecewise", "shift": 0.06, "time_mask": 0.15},
)
_COPIED_FIELDS = ("objective", "metrics", "parameters", "steps", "flops", "latency", "latency_method")


def student_tower(run: Run, architecture: BlockNames) -> Candidate:
    """Returns these blocks with the best tower's hyperparameters, or else the run's smallest good tower."""
    towers = [trial for trial in run.history.ranked(run.objective) if trial.candidate.kind != "ensemble"]
    if encoder_outputs(trial.candidate for trial in towers):  # A head's hyperparameters would not suit it.
        return Candidate(Architecture(architecture or _FROM_SCRATCH.architecture), _FROM_SCRATCH.hparams)
    if architecture:
        hparams = dict(towers[0].candidate.hparams)
        hparams.pop("shared_members", None)
        return Candidate(Architecture(architecture), hparams)
    smallest = min(towers[: (len(towers) + 1) // 2], key=lambda trial: trial.parameters or 0).candidate
    blocks, pooling = smallest.architecture, global_pooling(run.settings)
    return Candidate(Architecture(pooling.appended(blocks)) if pooling else blocks, smallest.hparams)


def synthetic_rows_of(student: Run) -> int | None:
    """Returns the synthetic rows of the student in a run, or None if the run is not a replay."""
    towers = student.settings.replay.towers
    return towers[-1].step.synthetic_rows if towers else None


def student_settings(run: Run, teacher: Trial, student: Candidate) -> Settings:
    """Returns the teacher's replay, followed by the student as its last trial."""
    settings = replay_settings(run, teacher)
    replay = settings.replay
    if replay.has("trial_seed"):  # The teacher stood alone, and its seed must not be the student's too.
        step = ReplayStep(seed=replay.trial_seed).replace(stop_step=replay.stop_step or None)
        first = replay.towers[0].replace(step=step)
        replay = replay.replace(towers=(first,), trial_seed=None, stop_step=None)
    last = len(replay.towers)
    step = replay_step(dataclasses.replace(student.config, teachers=(last,)), {last: last})
    replay = replay.replace(towers=(*replay.towers, write_tower(student).replace(step=step)))
    return settings.updated({"replay": replay, "resources.workers": 1})


def require_teachers_data(source: Run, fingerprints: Mapping[str, str], fold_of_row: Array) -> None:
    """Raises a UserError unless the data and folds are those that the teacher was trained on."""
    if not source.was_trained_on(fingerprints) or not np.array_equal(fold_of_row, source.fold_of_row()):
        raise UserError(
            f"The data or its folds are not those of {source.path}. "
            "Train the teacher on them first, with `phoenix replay`, and distil that run."
        )


def copy_teacher(recorder: Recorder, source: Run, teacher: Trial, candidates: Sequence[Candidate]) -> None:
    """Records the teacher, and the trials that it was built from, as the first of a replay's `candidates`.

    Only the teacher's weights are copied. After a kill, this goes on where it was.
    """
    trials = lineage(source.history, teacher)[0]
    number_of = {trial.id: number for number, trial in enumerate(trials, 1)}
    for theirs, candidate in zip(trials, candidates, strict=False):
        ours = recorder.history.trials.get(number_of[theirs.id])
        ours = ours or recorder.start(candidate, theirs.seed, theirs.threads)
        if ours.state == "completed":
            continue
        is_teacher = theirs is trials[-1]
        files = {tower.file for tower in theirs.towers} | {theirs.weights} if is_teacher else set()
        copies = {file: _copy(source, str(file), recorder.run) for file in files}
        towers = [
            dataclasses.replace(tower, trial=number_of[tower.trial], file=copies.get(tower.file))
            for tower in theirs.towers
        ]
        recorder.change(
            ours.id,
            state="completed",
            reason=f"trial {theirs.id} of {source.path.resolve().name}",
            weights=copies.get(theirs.weights),
            ensemble_towers=towers,
            decisions=theirs.decisions,
            seconds=dict.fromkeys(theirs.seconds, 0.0),
            **{name: getattr(theirs, name) for name in _COPIED_FIELDS},
        )


def _copy(source: Run, name: str, target: Run) -> str:
    copy = name.replace("weights/", "weights/from-", 1)
    try:
        original = source.array_file(name).open("rb")
    except OSError as error:
        raise DamagedFile(source.path / name, str(error.strerror)) from None
    with original, replacing(target.array_file(copy)) as file:
        shutil.copyfileobj(original, file)
    return copy
