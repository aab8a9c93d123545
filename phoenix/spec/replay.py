"""The spec that trains one trial again."""

from phoenix.runs.trials import Trial
from phoenix.spec.generated.phoenix_spec_pb2 import PhoenixSpec
from phoenix.spec.grids import LISTED
from phoenix.spec.support import scales_training
from phoenix.spec.towers import write_tower

_KEPT = (
    "weight_feature_name",
    "lengths_feature_name",
    "cnn_data_format",
    "use_auxiliary_head",
    "auxiliary_head_loss_weight",
    "disable_last_dense_layer",
    "temperature",
    "maximize",
)


def replay_spec(resolved: PhoenixSpec, trial: Trial) -> PhoenixSpec:
    """Only what decides the score: the data, the folds, the training, the seeds and the tower."""
    spec = PhoenixSpec(
        problem_type=resolved.problem_type,
        data=resolved.data,
        training=resolved.training,
        objective=resolved.objective,
        seed=resolved.seed,
    )
    for searched in ("optimizers", "min_learning_rate", "max_learning_rate", *LISTED.values()):
        spec.training.ClearField(searched)
    for name in _KEPT + (
        ("use_parameter_scaled_training", "maximum_depth") if scales_training(resolved) else ()
    ):
        if resolved.HasField(name):
            setattr(spec, name, getattr(resolved, name))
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
