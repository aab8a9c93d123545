"""Lists the effects of fields on the plan that reaches the trainer. tests/training shows that it obeys."""

from fields.effects import ONE_TRIAL, RANDOM, Spans, on, table
from helpers.support import COMPILED

from phoenix.core.wiring import schema_for

LEARNING = f"""{RANDOM} apply_dropouts_between_blocks: true learning_spec {{ apply_exponential_decay: true
    apply_gradient_clipping: true apply_l2_regularization: true }}"""
IMAGES = 'data { path: "pictures" } blocks_to_use: "CONV_BN_16" budget { max_trials: 1 }'
WORDS = 'data { path: "words.conll" } blocks_to_use: "GRU_64" budget { max_trials: 3 }'


def searches(assignment, hyperparameter, values):
    """Returns the effect that the trials give a hyperparameter these values."""
    return assignment, lambda search: search.values(hyperparameter), values


def shape_read(search):
    """Returns the shape of the rows that the first trial trains on."""
    (field,) = schema_for([search.jobs[0].candidate], search.schema).inputs
    return search.data.inputs[field.name].shape[1:]


def fold_sizes(search):
    return [(len(training), len(validation)) for training, validation in search.data.split.folds]


EFFECTS = [
    *on(
        ONE_TRIAL,
        ("training.folds: 3", fold_sizes, [(40, 20)] * 3),
        ("training.train_steps: 70", lambda s: s.plan.last_step, 70),
        ("training.batch_size: 7", lambda s: s.plan.batch_size, 7),
        ("training.validate_every: 9", lambda s: s.plan.validate_every, 9),
        ("training.patience: 3", lambda s: s.plan.patience, 3),
        ("training.stopping_tolerance: 0.25", lambda s: s.plan.tolerance, 0.25),
        ("training.calibrated_loss: true", lambda s: s.plan.calibrated_loss, True),
        ("training.schedule: CONSTANT", lambda s: s.plan.cosine, False),
        ("training.warmup_fraction: 0.2", lambda s: s.plan.warmup_steps, 20),
        ("learning_spec.lr_warmup_steps: 5", lambda s: s.plan.warmup_steps, 5),
        ("training.precision: MIXED", lambda s: s.plan.mixed_precision, True),
        ("use_synchronous_optimizer: true", lambda s: s.plan.is_synchronous, True),
        ("disable_last_dense_layer: true", lambda s: s.schema.options.last_dense, False),
        (
            "use_parameter_scaled_training: true",
            lambda s: [s.plan.for_depth(depth).steps for depth in (1, 2, 3)],
            [16, 32, 48],
        ),
        ("resources.threads_per_worker: 3", lambda s: [one.threads for one in s.workers.resources], [3]),
        ("resources.memory_mb: 100", lambda s: s.workers.setup.memory_bytes, 100 << 20),
        ("resources.autotune: HILL_CLIMB", lambda s: s.workers.setup.streaming.algorithm, "HILL_CLIMB"),
        ('resources.checkpoint_every: "9s"', lambda s: s.workers.setup.checkpoint_seconds, 9),
    ),
    *on(
        ONE_TRIAL.replace("train_steps: 100", "folds: 1"),
        ("training.holdout_fraction: 0.25", fold_sizes, [(45, 15)]),
    ),
    *on(
        table(2, 6, COMPILED).replace("budget {", 'budget { time_limit: "9m"'),
        ("training.trials_per_stack: 3", lambda s: s.workers.batches, [[1, 2, 3], [4, 5, 6]]),
    ),
    *on(
        RANDOM,
        searches('training.optimizers: ["sgd", "rmsprop"]', "optimizer", {"sgd", "rmsprop"}),
        searches("training.min_learning_rate: 0.004", "learning_rate", Spans(0.004, 1)),
        searches("training.max_learning_rate: 0.004", "learning_rate", Spans(0, 0.004)),
        searches("training.weight_decays: [0.1, 0.2]", "weight_decay", {0.1, 0.2}),
        searches("training.label_smoothings: [0.1, 0.2]", "label_smoothing", {0.1, 0.2}),
        searches("training.weight_averagings: [0.1, 0.2]", "weight_averaging", {0.1, 0.2}),
        searches('training.number_embeddings: ["none", "both"]', "number_embedding", {"none", "both"}),
        searches("training.shared_members: [2, 4]", "shared_members", {2, 4}),
        searches("training.input_dropout_rates: [0.25, 0.5]", "input_dropout_rate", {0.25, 0.5}),
        searches("training.input_scale_rates: [0.25, 0.5]", "input_scale_rate", {0.25, 0.5}),
        searches("training.column_selections: [0.25, 0.5]", "column_selection", {0.25, 0.5}),
        searches("apply_dropouts_between_blocks: true", "dropout_rate", Spans(0.1, 0.6)),
        searches("learning_spec.apply_exponential_decay: true", "exponential_decay_rate", Spans(0.75, 0.95)),
        searches("learning_spec.apply_gradient_clipping: true", "gradient_max_norm", Spans(2, 5)),
        searches("learning_spec.apply_l2_regularization: true", "l2_regularization", Spans(0, 0.05)),
    ),
    *on(
        RANDOM.replace("train_steps: 100", 'number_embeddings: "periodic"'),
        searches("training.frequency_scales: [2, 3]", "frequency_scale", {2, 3}),
    ),
    *on(
        LEARNING,
        searches("learning_spec.min_decay_times: 4", "exponential_decay_steps", {100 // 4, 100 // 5}),
        searches("learning_spec.max_decay_times: 2", "exponential_decay_steps", {100 // 1, 100 // 2}),
        searches(
            "learning_spec.min_learning_rate_decay_rate: 0.9", "exponential_decay_rate", Spans(0.9, 0.95)
        ),
        searches(
            "learning_spec.max_learning_rate_decay_rate: 0.8", "exponential_decay_rate", Spans(0.75, 0.8)
        ),
        searches("learning_spec.min_gradient_norm_when_clipping: 4", "gradient_max_norm", {4, 5}),
        searches("learning_spec.max_gradient_norm_when_clipping: 3", "gradient_max_norm", {2, 3}),
        searches("learning_spec.min_l2_regularization: 0.01", "l2_regularization", Spans(0.01, 0.05)),
        searches("learning_spec.max_l2_regularization: 0.001", "l2_regularization", Spans(0, 0.001)),
        searches("learning_spec.min_dropout: 0.4", "dropout_rate", Spans(0.4, 0.6)),
        searches("learning_spec.max_dropout: 0.3", "dropout_rate", Spans(0.1, 0.3)),
    ),
    *on(
        f"{IMAGES} use_auxiliary_head: true auxiliary_head_loss_weight: 0.5",
        ("use_auxiliary_head: false", lambda s: s.schema.options.auxiliary_weight, 0),
        ("auxiliary_head_loss_weight: 0.25", lambda s: s.schema.options.auxiliary_weight, 0.25),
        searches("training.shifts: 0.3", "shift", {0.3}),
        searches("training.time_shifts: 0.3", "time_shift", {0.3}),
        searches("training.flips: 0.3", "flip", {0.3}),
        searches("training.cutouts: 0.3", "cutout", {0.3}),
        searches("training.mixups: 0.3", "mixup", {0.3}),
        ("training.average_flips: true", lambda s: s.schema.options.averages_flips, True),
        ("training.compile_convolutions: true", lambda s: s.plan.compiles_convolutions, True),
    ),
    *on(
        f"{IMAGES} training {{ shifts: 0.4 train_steps: 100 batch_size: 1000 }}",
        searches("training.regularization_epochs: 400", "shift", {0.1}),
    ),
    *on(IMAGES, ("training.resolution_multipliers: 0.5", shape_read, (6, 6, 3))),
    *on(
        IMAGES.replace('"pictures"', '"tones" max_length: 20') + " problem_type: CNN",
        ("training.mel_bands: 24", shape_read, (20, 24, 1)),
        ("training.cepstral_coefficients: 13", shape_read, (20, 13, 1)),
        ("training.hop_milliseconds: 32", shape_read, (10, 40, 1)),
    ),
    *on(WORDS, searches("training.time_masks: 0.3", "time_mask", {0.3})),
]
