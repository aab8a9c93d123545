"""Reads and checks the `replay` section, whose k-th tower stands for trial k."""

import dataclasses
import math

from phoenix.core.architecture import Architecture
from phoenix.core.candidate import Candidate, TrialConfig, TrialKind
from phoenix.spec.document import Document
from phoenix.spec.schedule import distillation_options, ensemble_options
from phoenix.spec.settings import ReplayStep, Settings, TowerSuggestion
from phoenix.spec.towers import read_tower

# This stands in place of an architecture, for an ensemble that has no tower of its own.
NO_SEARCH = "no_search"


def is_placeholder(trial: TowerSuggestion) -> bool:
    """Returns whether the trial only joins earlier ones, and has no tower of its own."""
    return trial.architecture == (NO_SEARCH,)


def replay_trials(settings: Settings, *, has_stem: bool = False) -> list[Candidate]:
    """Returns the candidate of each trial of a replay, in order."""
    given = settings.replay.towers
    towers = [read_tower(one.without("architecture") if is_placeholder(one) else one) for one in given]
    if any(trial.has("step") for trial in given):
        configs = [_read_step(trial.step) for trial in given]
    else:
        towers, configs = _implied(settings, towers, settings.is_input_shared and has_stem)
    return [_with_config(tower, config) for tower, config in zip(towers, configs, strict=True)]


def check_replay(document: Document) -> None:
    """Checks that each trial of a replay can be built from the earlier ones."""
    settings, known = document.settings, {}
    if settings.replay.starts_cold:
        message = "The replay leaves out warm starts, which came from too many trials, so its scores differ."
        document.add_warning("replay.starts_cold", message)
    for index, tower in enumerate(settings.user_suggestions):
        if tower.has("step"):
            document.add_error(f"user_suggestions[{index}].step", "step is for a replay, not a suggestion.")
    for number, trial in enumerate(replay_trials(settings), 1):
        known[number] = trial
        if problem := _problem(trial, number, known):
            document.add_error(f"replay.towers[{number - 1}]", f"Trial {number} of the replay {problem}.")
    for index, tower in enumerate(settings.replay.towers):
        if not 0 <= tower.step.seed < 2**32:
            document.add_error(f"replay.towers[{index}].step.seed", "A seed must be from 0 to 2^32 - 1.")


def _implied(
    settings: Settings, towers: list[Candidate], shares_input: bool
) -> tuple[list[Candidate], list[TrialConfig]]:
    """Reads a replay as Model Search wrote it: towers that are chained or joined, then perhaps a student."""
    ensemble, students = ensemble_options(settings), distillation_options(settings.distillation_spec)
    student = towers.pop() if students and len(towers) > 1 and towers[-1].architecture else None
    alone = TrialConfig(input_from=1 if shares_input else None)
    configs = [alone if number else TrialConfig() for number in range(len(towers))]
    if ensemble.has_rounds:
        if len(towers) > 1 and not towers[-1].architecture:  # the last tower has joined the others already
            del towers[-1], configs[-1]
        for base in range(1, len(towers)):
            input_from = base if shares_input and ensemble.frozen else None
            configs[base] = TrialConfig((base,), input_from=input_from)
    elif len(towers) > 1:
        towers += [Candidate(Architecture())] if towers[-1].architecture else []
        configs[len(towers) - 1 :] = [TrialConfig(tuple(range(1, len(towers))))]
    if students and student:
        loss = students.distillation(0)
        configs.append(dataclasses.replace(alone, teachers=(len(towers),), distillation=loss))
        towers.append(student)
    return towers, configs


def _read_step(step: ReplayStep) -> TrialConfig:
    students, total = distillation_options(step.distillation), math.fsum(step.shares)
    scale = total if total > 0 and not math.isclose(total, 1) else 1
    return TrialConfig(
        members=step.members,
        shares=tuple(share / scale for share in step.shares),
        teachers=step.teachers,
        distillation=students.distillation(0) if students else None,
        synthetic_rows=step.synthetic_rows,
        donors=step.donors,
        donor_weights=step.donor_weights or (1.0,) * len(step.donors),
        input_from=step.input_from or None,
        stop_step=step.stop_step or None,
        train_steps=step.train_steps or None,
        batch_size=step.batch_size or None,
        validate_every=step.validate_every or None,
        shortened_at=step.shortened_at,
        shortened_from=step.shortened_from,
    )


def _with_config(tower: Candidate, config: TrialConfig) -> Candidate:
    kind: TrialKind = "ensemble" if config.members else "distilled" if config.teachers else "tower"
    return dataclasses.replace(tower, parents=config.members or config.teachers, kind=kind, config=config)


def _problem(trial: Candidate, number: int, known: dict[int, Candidate]) -> str | None:
    """Returns what is wrong with a trial, as the end of a sentence, or None."""
    config, loss = trial.config, trial.config.distillation
    if not all(0 < source < number for source in config.sources):
        return "may name only earlier trials"
    amounts = [*config.shares, *config.donor_weights, config.stop_step or 1, config.train_steps or 1]
    amounts += [
        *config.shortened_at,
        *config.shortened_from,
        config.batch_size or 1,
        config.validate_every or 1,
    ]
    has_tower, members = bool(trial.architecture), [known[member] for member in config.members]
    if not has_tower and len(set(config.members)) < 2:
        return "has no tower, so it must join two or more earlier ones"
    if has_tower and (len(members) > 1 or config.shares):
        return "has a tower, so it may build on one member only, without shares"
    if not (has_tower or config.shares) and any(member.kind == "ensemble" for member in members):
        return "needs shares, to join members that are ensembles"
    if len(set(config.members)) < len(members):
        return "names a member twice"
    if has_tower and any(member.config.shares for member in members):
        return "has a tower, so it cannot build on a member with shares"
    if config.shares and len(config.shares) != len(members):
        return "needs as many shares as members"
    if len(config.donors) != len(config.donor_weights):
        return "needs as many donor_weights as donors"
    if len(config.shortened_at) != len(config.shortened_from):
        return "needs as many shortened_from as shortened_at"
    if bool(config.teachers) != bool(loss):
        return "needs both teachers and a distillation_type, or neither"
    if config.synthetic_rows < 0 or (config.synthetic_rows and not config.teachers):
        return "needs teachers to label its synthetic_rows, of which there may be 0 or more"
    if config.teachers and members:
        return "cannot be both an ensemble and a student"
    if not all(0 < amount < math.inf for amount in amounts):
        return "needs its shares, weights and steps above 0"
    if loss and not (0 < loss.temperature < math.inf and 0 <= loss.strength < math.inf):
        return "needs a temperature above 0, and a lambda of 0 or more"
    return None
