"""Plans a search: makes every choice that its settings leave open, given the data and the hardware."""

import functools
import logging
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from phoenix import __version__
from phoenix.core.arrays import NamedArrays
from phoenix.core.candidate import Candidate
from phoenix.core.dataset import Dataset
from phoenix.core.errors import UserError, suggest
from phoenix.core.folds import Folds
from phoenix.core.metrics import METRICS, Scores
from phoenix.core.schema import Schema
from phoenix.core.trial import EncoderCost
from phoenix.ensembling.validation import ValidationSet
from phoenix.executors.executor import Executor
from phoenix.executors.messages import Setup
from phoenix.features.loading import LoadedData
from phoenix.planning import automatic, screening, step_options, timing
from phoenix.planning.bundled import ValidSpec
from phoenix.planning.config import StudyConfig, study_config
from phoenix.planning.cost import TrialCost
from phoenix.planning.encoder_choice import with_chosen_encoders
from phoenix.planning.fine_tuning import FineTuning
from phoenix.planning.pacing import Pacing
from phoenix.planning.regularization import with_fitted_regularizers
from phoenix.planning.request import Request, Splitter
from phoenix.planning.splitting import choose_split
from phoenix.planning.time_limit import (
    affordable_steps,
    fit_table_to_time,
    is_paced,
    ranking_trials_in_turn,
    seconds_for_a_trial,
    useful_rows,
)
from phoenix.planning.trial_sizes import TrialSizes
from phoenix.planning.workers import Hardware
from phoenix.runs.creation import create_run
from phoenix.runs.decisions import Decider
from phoenix.runs.folder import FORMAT_VERSION, Manifest, Run
from phoenix.runs.resuming import comparable, require_same_data, splits_alike
from phoenix.runs.stored_folds import split_arrays
from phoenix.space.joined import JoinedSpace
from phoenix.space.limits import ModelSize
from phoenix.spec.durations import parse_duration
from phoenix.spec.problem import model_schema, objective
from phoenix.spec.settings import Settings, TrainingSpec
from phoenix.spec.tasks import objective_task, split_objective
from phoenix.system.clock import Clock
from phoenix.training.dense.jobs import is_dense
from phoenix.training.jobs import Job, Streaming
from phoenix.training.masked.shape import is_masked

logger = logging.getLogger(__name__)

# Ways to train are compared on a trial this long. The usual one stays unless another is clearly faster.
_STEPS_COMPARED, _CLEAR_GAIN = 2000, 0.95

# It measures a tower, given the schema and the steps of the longest sequence.
MeasureSize = Callable[[Schema, int, Candidate], ModelSize]


@dataclass(frozen=True)
class SearchPlan:
    """Holds the data and every decision about it, and derives what the study and the workers need."""

    settings: Settings  # with every automatic choice made
    data: LoadedData
    folds: Folds
    hardware: Hardware
    measure: MeasureSize | None = None

    @cached_property
    def schema(self) -> Schema:
        """Returns the data's schema, with the settings' options for models."""
        return model_schema(self.settings, self.data.pipeline.schema)

    @property
    def training_schema(self) -> Schema:
        """Returns the schema with the frozen encoders' features among its inputs."""
        return replace(self.schema, inputs=self.schema.inputs + self.data.frozen_features)

    @cached_property
    def config(self) -> StudyConfig:
        """Returns the search space, the strategy and the training of the study."""
        metric = split_objective(self.settings)[1]
        target = self.data.pipeline.targets[objective_task(self.settings)]
        unit = target.unit if metric in ("loss", "rmse", "mae") else 1.0
        measure = self.measure and functools.partial(self.measure, self.schema, self.data.longest_sequence)
        return study_config(self.settings, self.schema, unit, measure, self.hardware.memory)

    @cached_property
    def validation(self) -> ValidationSet:
        """Returns the targets that the trials are scored on."""
        rows, pipeline = self.data.validated(self.folds), self.data.pipeline
        decider, targets = Decider(pipeline, self.settings, rows), pipeline.targets.encode(rows.labels)
        return ValidationSet(decider, self.schema, targets, rows.weights, rows.folds, rows.rows, rows.groups)

    @cached_property
    def baseline(self) -> Scores:
        """Returns the scores of a model that ignores its inputs."""
        decider = replace(self.validation.decider, settings=self.settings.without("training.calibrated_loss"))
        return decider.score(self.data.baseline_logits(self.folds))

    @property
    def test_share(self) -> float:
        """Returns the work of scoring a trial on the test rows, relative to the work of validating it."""
        return self.data.test_rows * self.settings.training.folds / int(self.folds.is_validated.sum())

    def trial_sizes(self, own: TrainingSpec) -> TrialSizes | None:
        """Returns what gives each trial its own length, if they differ. `own` is what the user has fixed."""
        space, rows = self.config.space, self.folds.training_rows
        return (
            TrialSizes(space, self.schema, self.config.training, rows, own)
            if isinstance(space, JoinedSpace)
            else None
        )

    def pacing(self, own: TrainingSpec) -> Pacing | None:
        """Returns what gives each dense tower its own steps, in a search that `is_paced`."""
        settings, training = self.settings, self.config.training
        is_open = training.dense_kernels and not own.train_steps
        if not (is_open and is_paced(settings, self.schema, has_gpu=self.hardware.has_gpu)):
            return None
        usual_steps = round(useful_rows(self.folds.training_rows, training.batch_size) / training.batch_size)
        limit, workers = self.config.budget.seconds or 0, self.hardware.cluster_workers
        seconds = seconds_for_a_trial(settings, limit, workers, is_paced=True)
        return Pacing(self.schema, training, self.folds.split, usual_steps, seconds, own.validate_every)

    @property
    def encoder_costs(self) -> list[EncoderCost]:
        """Returns what each input's encoder costs. A text counts as the longest, as it does for a tower."""
        inputs = self.data.rows.inputs
        return [
            EncoderCost(
                field.name,
                encoder.digest,
                encoder.network.checkpoint.parameters,
                encoder.network.flops(inputs[field.name].shape[1]),
            )
            for field in self.schema.inputs
            if (encoder := field.encoder)
        ]

    @property
    def fine_tuning(self) -> FineTuning | None:
        """Returns what proposes to fine-tune the encoders, if there are any."""
        flops, lengths = dict[str, float](), self.data.rows.lengths
        rows = self.folds.training_rows * len(self.folds.split)
        for field in self.schema.inputs:
            size = math.ceil(lengths[field.name].mean()) if field.is_sequence else field.shape[0]
            flops |= {field.name: rows * float(field.encoder.network.flops(size))} if field.encoder else {}
        asked = (
            self.settings.pretrained.tuned_blocks if self.settings.has("pretrained.tuned_blocks") else None
        )
        return FineTuning(flops, self.hardware.has_gpu, asked) if flops else None

    @cached_property
    def dataset(self) -> Dataset:
        """Returns the rows as a worker trains on them."""
        return self.data.dataset(self.training_schema, self.folds)

    def needs_own_program(self, candidate: Candidate, checkpoint: NamedArrays | None = None) -> bool:
        """Returns whether a worker must compile a program for this very architecture."""
        job, does_without = Job(0, candidate, 0, checkpoint), is_masked if self.hardware.has_gpu else is_dense
        return not (candidate.kind == "tower" and does_without(job, self.dataset, self.config.training))

    def worker_setup(self, threads: int) -> Setup:
        """Returns what each worker is sent before its first trial."""
        resources, memory = self.settings.resources, self.hardware.memory
        return Setup(
            self.dataset,
            self.config.training,
            Streaming(threads, memory.for_data, resources.autotune or "DEFAULT"),
            memory.on_host,
            parse_duration(resources.checkpoint_every) or math.inf,
        )


def plan_search(
    spec: ValidSpec,
    data: LoadedData,
    hardware: Hardware,
    measure: MeasureSize | None = None,
    seconds_spent: float = 0,
    request: Request | None = None,
) -> SearchPlan:
    """Plans a new search without timing anything. Raises a UserError if no tower could be scored."""
    settings = _fitted_to_time(spec, data, hardware, seconds_spent=seconds_spent)
    splitter, source = (request.splitter, request.source) if request else (None, None)
    if source and not splitter and splits_alike(source, settings, data.fingerprints, len(data)):
        folds = source.folds()
    else:
        if source and not splitter and source.folds().trained is not None and not data.keys.is_given:
            logger.warning(f"{source.path} was split by a splitter. To repeat that here, pass it as folds.")
        has_given_folds = bool(spec.settings.training.folds)
        folds = choose_split(_with_leak(settings, data), data, splitter, has_given_folds=has_given_folds)
    plan = _resolved(SearchPlan(settings, data, folds, hardware, measure), settings)
    plan = _regularized_for(plan, spec.own, plan.settings.training.train_steps)
    plan.config.require_a_candidate()
    _warn_of_steps_never_reached(plan.settings)
    _require_the_objective(objective(plan.settings).name, plan.baseline)
    return plan


def restore_plan(
    run: Run, settings: Settings, data: LoadedData, hardware: Hardware, measure: MeasureSize | None = None
) -> SearchPlan:
    """Returns the plan that a run has stored. Raises a UserError if the data is not the run's own."""
    require_same_data(run, data.fingerprints, len(data))
    return SearchPlan(settings, data, run.folds(), hardware, measure)


def require_same_folds(resumed: SearchPlan, splitter: Splitter | None) -> None:
    """Raises a UserError if a splitter is given, and asks for other folds than a resumed run has."""
    asked = splitter and choose_split(resumed.settings, resumed.data, splitter, has_given_folds=True)
    if asked and not np.array_equal(asked.of_row, resumed.folds.of_row):
        raise UserError(
            "The run has other folds than this splitter gives. Leave it out, or choose another out."
        )


def refine_by_timing(plan: SearchPlan, spec: ValidSpec, executor: Executor, clock: Clock) -> SearchPlan:
    """Times a few steps on the workers where an estimate would not do, and fits the plan to them."""
    if not clock.limit or spec.settings.training.train_steps:
        return plan
    data, hardware = plan.data, plan.hardware
    if not automatic.defaults_for(plan.schema).has_short_trials:  # One trial could outlast the limit.
        logger.info("Timing a few steps, to fit the trials to the time limit")
        settings, cost = _fastest_settings(plan, spec.settings, executor, clock)
        plan = _fitted_to_cost(plan, settings, cost, executor.size, clock)
        steps = screening.longest_steps(plan.settings, cost, clock)
        return _regularized_for(plan, spec.own, steps)
    if plan.schema.joins_inputs:  # Its slow trials are timed as they run.
        return plan
    # A GPU is timed only where the cost on a core would cut the trials short.
    unlimited = _fitted_to_time(spec, data, hardware, TrialCost(seconds_per_step=0))
    if unlimited.training.train_steps <= plan.settings.training.train_steps:
        return plan
    logger.info("Timing a few steps on the GPU, to fit the trials to the time limit")
    longest = _resolved(plan, unlimited)
    executor.configure(longest.worker_setup(executor.threads))
    cost = timing.time_a_stack(longest.config, executor, clock, longest.needs_own_program)
    plan = _resolved(plan, _fitted_to_time(spec, data, hardware, cost))
    return _regularized_for(plan, spec.own, plan.settings.training.train_steps)


def store_plan(plan: SearchPlan, spec: ValidSpec, out: Path) -> Run:
    """Creates a run in a folder that this process has locked, and stores the plan in it."""
    data, replayed = plan.data, len(plan.config.given) if plan.config.is_replay else 0
    manifest = Manifest(
        FORMAT_VERSION, __version__, spec.bundled, data.fingerprints, plan.baseline, replayed, plan.folds.by
    )
    split = split_arrays(plan.folds, data.validated(plan.folds), data.scored)
    own, pipeline = comparable(spec.own), data.pipeline
    return create_run(out, manifest, plan.settings, own, pipeline.to_json(), split, pipeline.encoders)


def _fastest_settings(
    plan: SearchPlan, own: Settings, executor: Executor, clock: Clock
) -> tuple[Settings, TrialCost | None]:
    """Times the first towers in each way that may be the fastest, and returns the best with its cost."""

    def timed(settings: Settings) -> TrialCost | None:
        tried = _resolved(plan, settings)
        executor.configure(tried.worker_setup(executor.threads))
        return timing.time_first_towers(tried.config, executor, clock)

    if not (cost := timed(own)):
        return own, None
    for change in step_options.worth_timing(own, plan.schema, plan.hardware, clock.left()):
        other = timed(own.updated(change))
        if other and other.seconds(_STEPS_COMPARED) < _CLEAR_GAIN * cost.seconds(_STEPS_COMPARED):
            own, cost = own.updated(change), other
    return own, cost


def _fitted_to_cost(
    plan: SearchPlan, settings: Settings, cost: TrialCost | None, workers: int, clock: Clock
) -> SearchPlan:
    """Returns the plan for images or sequences whose trials fit the time limit at this cost."""
    config, unscreened = plan.config, settings.without("training.screening_fraction")
    if not cost:
        return _resolved(plan, unscreened)
    only_rank = automatic.trials_only_rank(settings, plan.schema)
    trials = ranking_trials_in_turn(cost, clock.left()) if only_rank else config.replayed_towers
    steps = affordable_steps(cost, clock.left(), config.budget.trial_seconds, trials)
    most = screening.most_final_steps(plan.folds.training_rows, config.training.batch_size)
    if not (screened := screening.plan_screening(settings, cost, most, workers, clock)):
        return _resolved(plan, unscreened, steps)
    fraction, steps = screened[0], min(screened[1], steps)
    return _resolved(plan, settings.updated({"training.screening_fraction": fraction}), steps)


def _regularized_for(plan: SearchPlan, own: Settings, steps: float) -> SearchPlan:
    epochs = steps * plan.settings.training.batch_size / plan.folds.training_rows
    return replace(plan, settings=with_fitted_regularizers(plan.settings, own, epochs))


def _fitted_to_time(
    spec: ValidSpec,
    data: LoadedData,
    hardware: Hardware,
    measured: TrialCost | None = None,
    seconds_spent: float = 0,
) -> Settings:
    rarest = data.rarest_class()
    return fit_table_to_time(
        spec.settings,
        data.pipeline.schema,
        data.training_rows,
        rarest[1] if rarest else data.training_rows,
        has_bundled_towers=bool(spec.settings.user_suggestions and not spec.own.user_suggestions),
        has_gpu=hardware.has_gpu,
        workers=hardware.cluster_workers,
        measured=measured,
        seconds_spent=seconds_spent,
    )


def _resolved(plan: SearchPlan, settings: Settings, most_steps: int | None = None) -> SearchPlan:
    """Returns the plan with these settings, and with a choice for all that they leave open."""
    folds, rows = len(plan.folds), plan.folds.training_rows
    has_gpu = plan.hardware.has_gpu
    if folds == 1 and automatic.trials_only_rank(settings, plan.schema):  # A replay would choose another.
        holdout = automatic.choose_holdout(settings, plan.schema, plan.data.training_rows)
        settings = settings.updated({"training.holdout_fraction": holdout})
    settings = step_options.with_usual_precision(settings, plan.schema, plan.hardware)
    resolved = automatic.resolve(
        _with_leak(settings, plan.data), plan.schema, folds, rows, most_steps, has_gpu=has_gpu
    )
    return replace(plan, settings=with_chosen_encoders(resolved, plan.data.pipeline))


def _with_leak(settings: Settings, data: LoadedData) -> Settings:
    """Records the group or the time that the data has shown, so that no later command looks for one."""
    return settings.updated({f"data.split_by_{data.leak.by}": data.leak.name}) if data.leak else settings


def _warn_of_steps_never_reached(settings: Settings) -> None:
    last = settings.training.train_steps
    for path in ("learning_spec.lr_warmup_steps", "replay.stop_step"):
        if (step := settings.get(path)) > last:
            logger.warning(f"{path.partition('.')[2]} is {step:,}, but a trial ends at step {last:,}.")


def _require_the_objective(name: str, baseline: Scores) -> None:
    is_built_in = name.rpartition("/")[2] in METRICS
    if not is_built_in and name not in baseline:
        raise UserError(f'The provider has no metric "{name}".{suggest(name, baseline)}')
    if is_built_in and baseline.get(name) is None:
        raise UserError(
            f"The validation rows are too few, or too alike, for {name}. Choose another objective."
        )
