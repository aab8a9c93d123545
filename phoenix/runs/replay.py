"""Writes the settings that train one trial again, with the trials that it was built from."""

import dataclasses
from collections.abc import Mapping

from phoenix.core.candidate import TrialConfig
from phoenix.core.trial import CLOSING, Trial
from phoenix.runs.folder import Run
from phoenix.runs.history import History
from phoenix.spec.costs import COST_FIELDS
from phoenix.spec.replay import NO_SEARCH
from phoenix.spec.settings import (
    AdaptivelyBalancingLossesSpec,
    ArchitectureReplay,
    DistillationSpec,
    ReplayStep,
    Settings,
)
from phoenix.spec.support import scales_training
from phoenix.spec.towers import LIST_FIELDS, write_tower

# These fields of `training` only steer a search.
_SEARCHED = (
    *("optimizers", "min_learning_rate", "max_learning_rate", "first_trial_steps", "screening_fraction"),
    "regularization_epochs",
    *LIST_FIELDS.values(),
)
# A replay keeps these fields, which say how the data is read, what the tasks are and how a model is trained.
_KEPT = (
    *("data", "problem_type", "weight_feature_name", "lengths_feature_name", "cnn_data_format"),
    *("multi_task_spec", "primary_task_name", "merge_losses_of_multitask", "pass_label_dict_as_is"),
    *("shared_width", "use_auxiliary_head", "auxiliary_head_loss_weight", "disable_last_dense_layer"),
    *("temperature", "maximize", "is_input_shared", "use_synchronous_optimizer"),
    *COST_FIELDS,
    *("learning_spec.lr_warmup_steps", "pretrained.encoders", "pretrained.image_sizes"),
)
# An average draws on donors that drew on others, so a replay with all donors would soon be the whole run.
_MOST_ENTRIES_WITH_DONORS = 64


def lineage(history: History, trial: Trial) -> tuple[list[Trial], bool]:
    """Returns the trials that a replay trains, ending with `trial`, and whether donors were left out."""
    whole = _ancestry(history, trial, with_donors=True)
    found = whole or _ancestry(history, trial, with_donors=False)
    return sorted(found, key=lambda one: (one.id == CLOSING, one.id)), not whole


def replay_settings(run: Run, trial: Trial) -> Settings:
    """Returns only the settings that decide the trial's score: data, folds, training, seeds and towers."""
    resolved, (trials, is_cold) = run.settings, lineage(run.history, trial)
    number_of = {one.id: number for number, one in enumerate(trials, 1)}
    stops = dict(zip(trial.candidate.config.members, trial.candidate.config.member_stops, strict=False))
    replay = ArchitectureReplay().replace(starts_cold=is_cold or resolved.replay.starts_cold or None)
    for one in trials:
        config, tower = one.candidate.config, write_tower(one.candidate)
        if not one.candidate.has_own_tower:
            tower = tower.replace(architecture=(NO_SEARCH,))
        cut = one.steps if one.objective is not None and one.state != "completed" else 0
        stop = stops.get(one.id, cut) or config.stop_step or resolved.replay.stop_step
        if is_cold:
            config = dataclasses.replace(config, donors=(), donor_weights=())
        if len(trials) == 1 and not config.train_steps:
            replay = replay.replace(trial_seed=one.seed, stop_step=stop or None)
        else:
            step = replay_step(dataclasses.replace(config, stop_step=stop), number_of)
            tower = tower.replace(step=step.replace(seed=one.seed))
        replay = replay.replace(towers=(*replay.towers, tower))
    kept = _kept_settings(resolved, [one.candidate.config for one in trials])
    # Threads decide the order of sums, and training magnifies the last bit.
    return kept.updated({"replay": replay, "resources.threads_per_worker": trial.threads})


def replay_step(config: TrialConfig, number_of: Mapping[int, int]) -> ReplayStep:
    """Converts a trial's config. `number_of` maps the ids that it names to those in the replay."""
    step = ReplayStep(
        members=tuple(number_of[trial_id] for trial_id in config.members),
        teachers=tuple(number_of[trial_id] for trial_id in config.teachers),
        donors=tuple(number_of[trial_id] for trial_id in config.donors),
        shares=tuple(config.shares),
        donor_weights=tuple(config.donor_weights),
        shortened_at=tuple(config.shortened_at),
        shortened_from=tuple(config.shortened_from),
    ).replace(
        input_from=number_of[config.input_from] if config.input_from else None,
        stop_step=config.stop_step or None,
        train_steps=config.train_steps or None,
        batch_size=config.batch_size,
        validate_every=config.validate_every,
        synthetic_rows=config.synthetic_rows or None,
    )
    if not (distillation := config.distillation):
        return step
    ramp = AdaptivelyBalancingLossesSpec(minimum_lambda=distillation.strength)
    loss = DistillationSpec(distillation_type=distillation.loss, temperature=distillation.temperature)
    return step.replace(distillation=loss.replace(balance_losses_spec=ramp))


def _ancestry(history: History, trial: Trial, *, with_donors: bool) -> list[Trial]:
    """Returns the trial and all that it was built from, or nothing if donors make that too long."""
    found, waiting, has_donors = {trial.id: trial}, [trial], False
    while waiting:
        config = waiting.pop().candidate.config
        has_donors |= with_donors and bool(config.donors)
        for source in (config if with_donors else dataclasses.replace(config, donors=())).sources:
            if source not in found:
                found[source] = history.trials[source]
                waiting.append(found[source])
        if has_donors and len(found) > _MOST_ENTRIES_WITH_DONORS:
            return []
    return list(found.values())


def _kept_settings(resolved: Settings, configs: list[TrialConfig]) -> Settings:
    """Returns the fields that these trials were trained by, without those that only steered the search."""
    paths = list(_KEPT)
    if scales_training(resolved):
        paths += ["use_parameter_scaled_training", "maximum_depth"]
    if any(config.members and not config.shares for config in configs):
        names = "ensemble_search_type", "combining_type", "freeze_previous"
        paths += [f"ensemble_spec.{name}" for name in names]
    if any(config.donors for config in configs):
        paths += [
            "transfer_learning_spec.transfer_learning_type",
            "transfer_learning_spec.max_completed_trials",
        ]
    training = resolved.training.without(*_SEARCHED)
    return resolved.only(*paths).replace(training=training, objective=resolved.objective, seed=resolved.seed)
