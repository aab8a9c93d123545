"""Rounds a dense network up to one of a few shapes. The networks of a shape share a compiled program."""

import itertools
import math
from dataclasses import dataclass, replace

import numpy as np

from phoenix.core.architecture import Architecture
from phoenix.core.arrays import Array
from phoenix.core.dataset import Dataset
from phoenix.core.schema import Schema
from phoenix.features.embeddings import PERIODIC, PIECEWISE
from phoenix.models.saved import LOGITS, RESCALE
from phoenix.training.dense.jobs import is_dense
from phoenix.training.dense.network import DenseNetwork
from phoenix.training.jobs import Job, Plan

# These begin the names of the layers' variables. Those of the later layers have a leading axis of layers.
FIRST, LATER = "first/", "later/"
KERNELS = "kernel", "gate_kernel"
_NARROWEST, _WIDEST = 128, 1024
# Depths are rounded up to a multiple of this many layers. Wide layers cost more, so fewer of them are added.
_LAYERS_IN_A_STEP, _UNITS_IN_A_STEP = 8, 2048


@dataclass(frozen=True)
class Shape:
    """Describes a network that has every embedding and scale, and equal layers that have every part."""

    schema: Schema
    members: int
    features: int
    width: int
    depth: int
    stem: tuple[tuple[str, tuple[int, ...]], ...]  # the name and shape of each variable before the layers

    @classmethod
    def of(cls, network: DenseNetwork) -> "Shape":
        stem = full_stem(network)
        widest = max((int(places.max()) + 1 for places in places_of_units(network)[1:]), default=1)
        width = max(1 << (widest - 1).bit_length(), _NARROWEST)
        step = min(math.ceil(_UNITS_IN_A_STEP / width), _LAYERS_IN_A_STEP)
        depth = math.ceil(len(network.layers) / step) * step
        variables = [one for one in stem.variables if not one.name.startswith((LOGITS, RESCALE))]
        shapes = tuple((variable.name, variable.shape) for variable in variables)
        return cls(network.schema, network.members, stem.features, width, depth, shapes)

    @property
    def relative_cost(self) -> int:
        """Roughly how many networks of the narrowest shape cost as much as one of these."""
        return self.members * self.width // _NARROWEST

    @property
    def variables(self) -> dict[str, tuple[int, ...]]:
        """The shape of each variable by its name, in the order in which a padded state holds them."""
        shapes, width, outputs = dict(self.stem), self.width, self.schema.outputs
        for prefix, layers, inputs in ((FIRST, (), self.features), (LATER, (self.depth - 1,), width)):
            roles = dict.fromkeys(("gamma", "beta"), (inputs,)) | dict.fromkeys(
                ("bias", "gate_bias"), (width,)
            )
            for role, own in (roles | dict.fromkeys(KERNELS, (inputs, width))).items() if self.depth else ():
                shapes[prefix + role] = *layers, *own
        last = width if self.depth else self.features
        if self.members > 1:
            shapes[f"{RESCALE}0_kernel"] = self.members, last
        return shapes | {f"{LOGITS}kernel": (last, outputs), f"{LOGITS}bias": (outputs,)}

    @property
    def boundaries(self) -> list[int]:
        """The column of a padded state at which each variable but the first begins."""
        return list(itertools.accumulate(map(math.prod, self.variables.values())))[:-1]

    @property
    def size(self) -> int:
        return sum(map(math.prod, self.variables.values()))


def is_masked(job: Job, data: Dataset, plan: Plan) -> bool:
    """Returns whether an accelerator trains this job in a masked stack. Padding a huge tower does not pay."""
    return is_dense(job, data, plan) and Shape.of(DenseNetwork(job.candidate, data.schema)).width <= _WIDEST


def full_stem(network: DenseNetwork) -> DenseNetwork:
    """Returns the network without its blocks, and with all that can come before them."""
    hparams = {**network.candidate.hparams, "number_embedding": "both", "input_scale_rate": 1}
    return DenseNetwork(
        replace(network.candidate, architecture=Architecture(), hparams=hparams), network.schema
    )


def places_of_units(network: DenseNetwork) -> list[Array]:
    """Returns where the network's features lie among the padded ones, and then each layer's units."""
    size = len(network.field.numbers) * network.embedding_sizes.values
    first = network.features - size * len(network.embeddings)
    starts = {PERIODIC: first, PIECEWISE: first + size}
    embedded = [starts[prefix] + np.arange(size) for prefix in network.embeddings]
    places = [skipped := np.concatenate([np.arange(first), *embedded])]
    for layer in network.layers:
        skipped = places[-1] if layer.form.starts_skip else skipped
        places.append(skipped if layer.form.ends_skip else np.arange(layer.form.width))
    return places
