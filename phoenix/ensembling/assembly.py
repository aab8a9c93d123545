"""Gives a trial what it takes from earlier trials, and puts its model together when it ends."""

import dataclasses
import functools
from collections.abc import Sequence

import numpy as np

from phoenix.core.arrays import Array, NamedArrays
from phoenix.core.errors import UserError
from phoenix.core.trial import EncoderCost, TrainedTower, Trial
from phoenix.core.wiring import named_inputs
from phoenix.ensembling import transfer
from phoenix.ensembling.mixer import fit_mixer
from phoenix.ensembling.options import ScheduleOptions
from phoenix.ensembling.validation import ValidationSet
from phoenix.models.saved import MIXER, STEM, count_parameters, imported_prefix, under
from phoenix.runs.folder import Run
from phoenix.runs.model_references import ModelReference, blend, evenly, read_tower
from phoenix.training.jobs import Job, JoinedEnsemble, Outcome
from phoenix.training.phases import PhaseTimes

_NEEDS_ANOTHER = "it needs an earlier trial."


def join_stored(run: Run, members: Sequence[Trial], shares: Sequence[float]) -> tuple[ModelReference, Array]:
    """Returns the weighted mean of trained models and its validation logits, without running any tower."""
    logits = sum(share * run.logits(member) for share, member in zip(shares, members, strict=True))
    return blend([ModelReference.of(run, member) for member in members], shares), np.asarray(logits)


class Assembler:
    """Turns trials into jobs for workers, and the workers' outcomes into whole models."""

    def __init__(
        self,
        run: Run,
        options: ScheduleOptions,
        validation: ValidationSet,
        encoders: Sequence[EncoderCost] = (),
    ) -> None:
        self._encoders = encoders
        self._run, self._options, self._validation = run, options, validation
        self._ensemble = options.ensemble

    def begin(self, trial: Trial, checkpoint: NamedArrays | None) -> Job | Outcome:
        """Returns the trial's job, or its outcome if there is nothing to train or a source is gone."""
        try:
            return self._join(trial) if self._is_stored(trial) else self._job(trial, checkpoint)
        except UserError as error:
            return Outcome(trial.id, "failed", f"{_NEEDS_ANOTHER} {error}")

    def end(self, outcome: Outcome) -> tuple[Outcome, tuple[TrainedTower, ...]]:
        """Returns the outcome with the whole model's logits and size, and the model's towers."""
        try:
            return self._whole(outcome)
        except UserError as error:
            return outcome.failed(f"{_NEEDS_ANOTHER} {error}"), ()

    def _whole(self, outcome: Outcome) -> tuple[Outcome, tuple[TrainedTower, ...]]:
        """Adds the members' towers to what the worker trained. Raises UserError if their weights are gone."""
        trial = self._run.history.get(outcome.trial_id)
        if outcome.weights is None or outcome.logits is None:
            return outcome, ()
        if self._is_stored(trial):
            members = [ModelReference(member.towers) for member in self._members(trial)]
            return outcome, blend(members, self._shares(trial)).towers
        towers = [tower for member in self._members(trial) for tower in member.towers]
        if towers and self._merges_afterwards:
            total = outcome.logits + len(towers) * self._run.logits(self._members(trial)[0])
            outcome = dataclasses.replace(outcome, logits=total / (len(towers) + 1))
        if not self._ensemble.frozen:
            towers = [self._retrained(tower, number, trial) for number, tower in enumerate(towers)]
        weights = outcome.weights or {}
        if trial.candidate.has_own_tower:
            # The worker's count includes every tower that trained beside this one.
            trained = () if self._ensemble.frozen else towers
            flops = max((outcome.flops or 0) - sum(tower.flops for tower in trained), 0)
            timing = outcome.latency_fields(trial.threads)
            towers.append(dataclasses.replace(self._own_tower(trial, weights), flops=flops, **timing))
        if len(towers) == 1 and not (towers[0].input_parameters or towers[0].encoders):
            return outcome, ()
        model = ModelReference(evenly(towers), under(MIXER, weights))
        return dataclasses.replace(outcome, parameters=model.parameters), model.towers

    @property
    def _merges_afterwards(self) -> bool:
        """Whether a new tower learns from its own loss alone, and so trains as any other does."""
        ensemble = self._ensemble
        return ensemble.frozen and not ensemble.weighted and ensemble.kind != "residual"

    def _is_stored(self, trial: Trial) -> bool:
        """Returns whether the trial only joins stored models, and so has nothing to train."""
        candidate = trial.candidate
        return not candidate.has_own_tower and (self._ensemble.frozen or bool(candidate.config.shares))

    def _members(self, trial: Trial) -> list[Trial]:
        return [self._run.history.trials[member] for member in trial.candidate.config.members]

    def _shares(self, trial: Trial) -> Sequence[float]:
        config = trial.candidate.config
        return config.shares or [1 / len(config.members)] * len(config.members)

    def _join(self, trial: Trial) -> Outcome:
        """Returns the outcome of an ensemble of frozen towers, which needs no worker."""
        phase, members, validation = PhaseTimes(), self._members(trial), self._validation
        with phase("evaluate"):
            model, logits = join_stored(self._run, members, self._shares(trial))
            if self._ensemble.weighted and not trial.candidate.config.shares:
                networks = len(self._run.folds().split)
                mixer, logits = fit_mixer(list(map(self._run.logits, members)), validation, networks)
                model = ModelReference(model.towers, mixer, saw_validation=not validation.folds.any())
        return Outcome(trial.id, "completed", None, 0, model.parameters, phase.seconds, model.arrays, logits)

    def _job(self, trial: Trial, checkpoint: NamedArrays | None) -> Job:
        """Returns the trial's job, with its warm start, its teacher and the towers that it joins."""
        run, config, ensemble = self._run, trial.candidate.config, self._ensemble
        models = {source: ModelReference.of(run, run.history.get(source)) for source in config.sources}
        start, teacher, joined = {} if checkpoint else self._warm_start(trial), None, None
        if config.input_from:
            stem = read_tower(run, models[config.input_from].towers[-1], lambda name: name.startswith(STEM))
            start |= {name: [values] for name, values in stem.items()}
        if config.teachers and config.repeats:  # It has no validation rows that a teacher could give away.
            teachers = [models[teacher] for teacher in config.teachers]
            teacher = blend(teachers, [1 / len(teachers)] * len(teachers)).load_deployed(run)
        elif config.teachers:
            teachers = [models[teacher].fit_to_teach() for teacher in config.teachers]
            teacher = blend(teachers, [1 / len(teachers)] * len(teachers)).load(run)
        if config.members and not self._merges_afterwards:
            towers = evenly([tower for member in config.members for tower in models[member].towers])
            model, is_residual = ModelReference(towers).load(run), ensemble.kind == "residual"
            shares_input = self._options.shares_input and not ensemble.frozen
            joined = JoinedEnsemble(model, ensemble.frozen, ensemble.weighted, is_residual, shares_input)
        job = Job(trial.id, trial.candidate, trial.seed, checkpoint, start, teacher, joined)
        # The first tower comes last, so that shared embeddings start from its values.
        for number, tower in reversed(list(enumerate(job.imported))):
            for name, values in tower.weights.items():
                is_shared = self._options.shares_input and name.startswith(STEM)
                start[name if is_shared else imported_prefix(number) + name] = [values]
        return job

    def _warm_start(self, trial: Trial) -> dict[str, list[Array]]:
        """Returns the mean of the donors' weights, for the variables that may take them."""
        options, config, own = self._options.transfer, trial.candidate.config, trial.candidate.architecture

        def read(donor: int) -> NamedArrays:
            tower = self._run.history.trials[donor].towers[-1]
            fits = functools.partial(transfer.corresponds, options, donor=tower.architecture, tower=own)
            return read_tower(self._run, tower, fits)

        donors = zip(map(read, config.donors), config.donor_weights, strict=True)
        return transfer.mean_weights(donors, options.most_per_tensor)

    def _retrained(self, tower: TrainedTower, number: int, trial: Trial) -> TrainedTower:
        """Describes a member's tower that went on training, whose weights are now in this trial's file."""
        prefix = imported_prefix(number)
        embeddings = str(trial.id) if self._options.shares_input else f"{trial.id}/{prefix}"
        return dataclasses.replace(tower, file=None, prefix=prefix, embeddings=embeddings)

    def _own_tower(self, trial: Trial, weights: NamedArrays) -> TrainedTower:
        """Describes the tower that this trial adds, without its members' weights or the mixer's."""
        own = {name: values for name, values in weights.items() if not name.startswith(("tower", MIXER))}
        source, candidate = trial.candidate.config.input_from, trial.candidate
        return TrainedTower(
            trial.id,
            candidate.architecture,
            candidate.hparams,
            count_parameters(own),
            embeddings=self._run.history.trials[source].towers[-1].embeddings if source else str(trial.id),
            input_parameters=count_parameters(under(STEM, own)),
            encoders=tuple(
                cost for cost in self._encoders if cost.input in named_inputs(candidate.architecture)
            ),
        )
