"""Lays out all that one network learns, with its optimiser's slots, in one array."""

import itertools
from functools import cached_property

import numpy as np

from phoenix.core.arrays import Array, NamedArrays
from phoenix.core.hyperparameters import number
from phoenix.features.embeddings import PIECEWISE
from phoenix.training.dense.network import DenseNetwork
from phoenix.training.dense.updates import rule_of
from phoenix.training.fold_model import FoldModel

WEIGHTS, MEANS, SQUARES, AVERAGES = range(4)  # the rows of a state
STATE = "dense"  # names it in a checkpoint


class StateLayout:
    """Gives each variable of a network its columns in a state, and makes and reads such states."""

    def __init__(self, network: DenseNetwork, fixed_weights: NamedArrays) -> None:
        """`fixed_weights` are those that were fitted to the inputs."""
        self.network = network
        self.bins = fixed_weights if PIECEWISE in network.embeddings else {}
        ends = list(itertools.accumulate((variable.size for variable in network.variables), initial=0))
        self.columns = dict(
            zip(network.variables, itertools.starmap(slice, itertools.pairwise(ends)), strict=True)
        )
        self.size = ends[-1]

    @cached_property
    def validated_row(self) -> int:
        """The row that is validated and saved."""
        return AVERAGES if number(self.network.candidate.hparams, "weight_averaging") else WEIGHTS

    def named(self, row: Array) -> NamedArrays:
        """Returns a view of each variable in one row of a state."""
        return {variable.name: row[own].reshape(variable.shape) for variable, own in self.columns.items()}

    def saved_weights(self, state: Array) -> NamedArrays:
        """Returns a copy of the weights that the network's Keras model loads."""
        return self.named(state[self.validated_row].copy()) | self.bins

    def starting_state(self, model: FoldModel) -> Array | None:
        """Returns the state that a model trains from, or None if its checkpoint says that it is done."""
        if checkpoint := model.job.checkpoint:
            return next(iter(model.restore(checkpoint, [STATE])), None)
        state, rng = np.zeros((4, self.size), np.float32), np.random.default_rng(model.seed)
        for variable, own in self.columns.items():
            cold = variable.initializer(rng, variable.shape)
            state[WEIGHTS, own] = model.first_value(variable.name, cold).ravel()
        state[SQUARES], state[AVERAGES] = rule_of(model.job.candidate.hparams).first_square, state[WEIGHTS]
        return state
