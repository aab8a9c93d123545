"""Describes a plan to the user, before its first trial."""

from phoenix.planning.automatic import has_only_dense_towers
from phoenix.planning.plan import SearchPlan
from phoenix.spec.receptive_fields import may_look_ahead, must_be_causal
from phoenix.spec.settings import Settings, TrainingSpec
from phoenix.spec.splitting import describe_split
from phoenix.spec.support import strategy_name
from phoenix.spec.towers import block_names


def summarize(plan: SearchPlan, own: TrainingSpec) -> list[str]:
    """Returns lines that say how the data was read, and how the trials are trained and scored.

    `own` is what the user has fixed.
    """
    settings, training, metric = plan.settings, plan.settings.training, plan.config.objective
    replayed = settings.replay.towers
    steps = (replayed and replayed[-1].step.train_steps) or training.train_steps
    steps = pacing.most_steps if (pacing := plan.pacing(own)) else steps
    scoring = describe_split(settings, plan.folds.by)
    search = "Replay:" if settings.has("replay") else f"Search: {strategy_name(settings)}, for the"
    costs = f" against {' and '.join(settings.pareto)}," if settings.pareto and not replayed else ""
    return [
        *plan.data.summary(settings.data.path),
        *([str(plan.data.leak)] if plan.data.leak else []),
        *_describe_copies(plan),
        *([_describe_causality(settings)] if must_be_causal(settings) else []),
        *(
            [f"Inputs to choose from: {', '.join(one.name for one in plan.schema.inputs)}"]
            * plan.schema.joins_inputs
        ),
        *plan.config.rejections,
        *_describe_stacks(plan),
        *_describe_screening(plan),
        f"{search} {'highest' if metric.maximize else 'lowest'} {metric.name}{costs} on {scoring}; "
        f"up to {steps:,} steps of {training.batch_size:,} rows",
    ]


def _describe_copies(plan: SearchPlan) -> list[str]:
    copies = len(plan.data) - int(plan.folds.groups.max()) - 1 if plan.folds.by == "rows" else 0
    return [f"Copies of other rows, which stay in the same fold as those: {copies:,}"] * (copies > 0)


def _describe_stacks(plan: SearchPlan) -> list[str]:
    is_asked = plan.settings.training.trials_per_stack > 1 and not plan.config.is_replay
    has_kernels = plan.config.training.dense_kernels and not plan.hardware.has_gpu
    if not (is_asked and has_kernels and has_only_dense_towers(plan.settings, plan.schema)):
        return []
    return ["trials_per_stack has no effect: a CPU trains dense towers one at a time."]


def _describe_screening(plan: SearchPlan) -> list[str]:
    if not (share := plan.settings.training.screening_fraction):
        return []
    if not plan.config.budget.seconds:
        return ["This run's trials are brief. Only with --time_limit do the best train again for longer."]
    return [
        f"Screening: trials are brief for {share:.0%} of the time, and then the best train again for longer, "
        "as far as time allows; training.screening_fraction: 0 turns that off"
    ]


def _describe_causality(settings: Settings) -> str:
    heads = [name for task in settings.multi_task_spec for name in task.architecture]
    if any(map(may_look_ahead, block_names(settings) + heads)):
        return "Blocks: not all are causal, so a step's prediction may depend on later steps"
    return "Blocks: causal, so no prediction depends on a later step; data.causal: false lifts that"
