"""Chooses the teacher and the tower of a table's refit, and the trial whose logits stand for its own."""

from phoenix.core.trial import CLOSING, Trial, best_first
from phoenix.runs.folder import Run

_SMALLER_BY = 10
# These are ratios of log losses, or of mean squared errors. A tower further behind lacks the capacity.
_BEHIND_THE_BEST_TOWER, _BEHIND_THE_TEACHER = 1.15, 1.25


def deployed_parameters(run: Run, trial: Trial) -> int:
    """Returns the parameters of all towers and folds of a trial's model."""
    return (trial.parameters or 0) * run.bag_size


def best_teacher(run: Run, tower: Trial) -> Trial | None:
    """Returns the run's best model, unless that is a single network of this very tower."""
    models = [trial for trial in run.history.everything() if trial.weights]
    if tower.candidate.kind == "distilled":  # Its teacher knows more, whichever has the better score.
        models = [trial for trial in models if trial.id != tower.id] or models
    best = next(iter(best_first(models, run.objective)), None)
    return None if best and best.id == tower.id and run.bag_size == 1 else best


def small_tower(run: Run, best_tower: Trial, teacher: Trial) -> Trial:
    """Returns the best tower with at most a tenth of the teacher's parameters.

    If the teacher is so small that only much weaker towers are, the best tower stays: accuracy comes first.
    """
    most = deployed_parameters(run, teacher) / _SMALLER_BY
    for tower in (best_tower, *run.history.ranked_with_weights(run.objective)):
        is_small = tower.candidate.kind != "ensemble" and 0 < (tower.parameters or 0) <= most
        if is_small and _loss(tower) <= _BEHIND_THE_BEST_TOWER * _loss(best_tower):
            return tower
    return best_tower


def teacher_of(run: Run, refit: Trial) -> Trial | None:
    """Returns the refit's teacher, unless it had none, or that has been pruned or has changed since."""
    teachers, history = refit.candidate.config.teachers, run.history
    if len(teachers) != 1:
        return None
    teacher = history.closing if teachers == (CLOSING,) else history.get(teachers[0])
    if not (teacher and teacher.weights):
        return None
    return None if refit.objective is not None and teacher.scored_at > refit.scored_at else teacher


def stand_in_for(run: Run, trial: Trial) -> Trial:
    """Returns the trial whose out-of-fold logits are most like those that this one would have.

    For a refit that is its teacher, if its tower is strong enough to imitate that, and else the trial that it
    repeats. A student has been validated with a teacher already, so it stands for its own refit.
    """
    if trial.candidate.kind != "refit":
        return trial
    original = run.original_of(trial)
    teacher = original.candidate.kind != "distilled" and teacher_of(run, trial)
    return teacher if teacher and _loss(original) <= _BEHIND_THE_TEACHER * _loss(teacher) else original


def _loss(trial: Trial) -> float:
    return trial.metrics.get("log_loss") or (trial.metrics.get("rmse") or 0) ** 2
