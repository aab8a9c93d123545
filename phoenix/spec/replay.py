"""The spec that trains one trial again."""

from phoenix.runs.trials import Trial
from phoenix.spec.generated.phoenix_spec_pb2 import PhoenixSpec
from phoenix.spec.towers import write_tower


def replay_spec(resolved: PhoenixSpec, trial: Trial) -> PhoenixSpec:
    """Only what decides the score: the data, the folds, the training, the seeds and the tower."""
    spec = PhoenixSpec(
        problem_type=resolved.problem_type,
        data=resolved.data,
        training=resolved.training,
        objective=resolved.objective,
        seed=resolved.seed,
    )
    for searched in ("optimizers", "min_learning_rate", "max_learning_rate", "weight_decays"):
        spec.training.ClearField(searched)
    if resolved.weight_feature_name:
        spec.weight_feature_name = resolved.weight_feature_name
    if resolved.learning_spec.lr_warmup_steps:
        spec.learning_spec.lr_warmup_steps = resolved.learning_spec.lr_warmup_steps
    write_tower(spec.replay.towers.add(), trial.candidate)
    spec.replay.trial_seed = trial.seed
    if trial.objective is not None and trial.state != "completed":
        spec.replay.stop_step = trial.steps
    elif resolved.replay.stop_step:
        spec.replay.stop_step = resolved.replay.stop_step
    # Threads decide the order of sums, and training magnifies the last bit.
    spec.resources.threads_per_worker = trial.threads
    return spec
