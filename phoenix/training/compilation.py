"""Chooses how a tower is best compiled, from the layers that it has."""

import math
from dataclasses import dataclass

import keras

from phoenix.models.saved import TUNED
from phoenix.training import backend
from phoenix.training.jobs import Plan
from phoenix.training.model import TrainingModel, layers_of

# A step's size is its weights times its rows. On a CPU, a smaller step is mostly overhead, which a stack
# shares. A larger step gains nothing from a stack, which also has to run until its last model is done.
_SMALL_STEP = 1_500_000
_LARGEST_STACKED_STEP = 4 * _SMALL_STEP
# A trial cannot be stopped between two syncs with an accelerator, so slow steps are synced more often.
_MOST_STEPS_PER_SYNC, _MOST_HEAVY_STEPS_PER_SYNC = 32, 4


@dataclass(frozen=True)
class CompileOptions:
    """Says how a program is compiled and run."""

    xla: bool
    trims: bool = False  # cuts each batch to its longest sequence, which XLA's fixed shapes forbid
    mixed_precision: bool = False
    devices: int = 1  # the number of devices among which a step's rows are divided
    steps_per_sync: int = 1  # the steps that an accelerator takes without waiting for the host
    stepwise: bool = False  # compiles one step with XLA, and not the loop around it


@dataclass(frozen=True)
class ModelTraits:
    """Holds the facts about a model that decide how it is compiled and stacked."""

    has_convolutions: bool  # or a pretrained encoder, which is compiled in the same way
    is_recurrent: bool
    weights: int
    activations: int  # for one row, or for one step of a sequence
    members: int  # the shared members of its towers
    is_sequence: bool

    def compile_options(self, lengths_vary: bool, plan: Plan) -> CompileOptions:
        """Returns the fastest way to run this model on the worker's devices."""
        is_heavy = self.has_convolutions or self.is_sequence
        mixed = is_heavy and backend.has_bfloat16() if plan.mixed_precision is None else plan.mixed_precision
        devices = min(len(backend.replica_devices()), plan.batch_size) if plan.is_synchronous else 1
        if devices > 1:  # XLA compiles for only one device.
            return CompileOptions(xla=False, mixed_precision=mixed, devices=devices)
        if backend.has_accelerator():
            most = _MOST_HEAVY_STEPS_PER_SYNC if is_heavy else _MOST_STEPS_PER_SYNC
            syncs = math.ceil(plan.validate_every / most)
            return CompileOptions(
                xla=True, mixed_precision=mixed, steps_per_sync=math.ceil(plan.validate_every / syncs)
            )
        # On a CPU, convolutions inside an XLA loop are many times slower than outside one.
        trims = lengths_vary and backend.HAS_PLAIN_GRAPHS
        stepwise = self.has_convolutions and plan.compiles_convolutions and not trims
        return CompileOptions(not (self.has_convolutions or trims), trims, mixed, stepwise=stepwise)

    def useful_stack_size(self, models: int, folds: int, plan: Plan) -> int:
        """Returns how many models are worth stacking.

        A stack's size changes how results are rounded. So on a CPU, where a seed must repeat exactly, it does
        not depend on how many trials arrived together.
        """
        if backend.has_accelerator() or not plan.trials_per_stack:
            return models
        step = self.weights * self.members * plan.batch_size
        # An empty place costs as much as a full one, and the plan may have been made for a GPU.
        trials = min(plan.trials_per_stack, max(_LARGEST_STACKED_STEP // (step * folds), 1))
        return folds * trials if step < _SMALL_STEP else 1

    @property
    def is_stackable(self) -> bool:
        """Whether a stack pays. Convolutions and recurrent layers vectorise to loops, which gain nothing."""
        return not (self.has_convolutions or self.is_recurrent)

    def model_bytes(self, rows: int, steps: int, turns: int = 1) -> int:
        """Estimates a step's memory, as two copies of the weights, gradients, slots and activations."""
        activations = rows * self.activations * (steps if self.is_sequence else 1)
        return 4 * (4 * (1 + turns) * self.weights + 2 * activations)


def traits_of(training_model: TrainingModel) -> ModelTraits:
    """Reads a model's traits from its layers."""
    model, members = training_model.model, max(training_model.repeats.values(), default=1)
    layers, models = layers_of(model), [model]
    models += [layer for layer in layers if isinstance(layer, keras.Model)]
    # Only a layer that stands in a model's graph has an output.
    outputs = keras.tree.flatten([getattr(layer, "output", []) for one in models for layer in one.layers])
    return ModelTraits(
        has_convolutions=any(f"/{TUNED}" in name for name in training_model.variables)
        or any(hasattr(one, "kernel_size") or hasattr(one, "pool_size") for one in layers),
        is_recurrent=any(isinstance(layer, keras.layers.RNN) for layer in layers),
        weights=model.count_params(),
        activations=members * sum(math.prod(size or 1 for size in output.shape[1:]) for output in outputs),
        members=members,
        is_sequence=any(None in x.shape[1:] for x in model.inputs),
    )
