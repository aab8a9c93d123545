"""The Keras model that is trained: a tower, with the parts that prediction does without."""

from dataclasses import dataclass

import keras

from phoenix.blocks.registry import get_block
from phoenix.models.auxiliary import auxiliary_logits
from phoenix.models.towers import Tower, build_tower, input_for
from phoenix.signature import Signature
from phoenix.space.candidate import Architecture, Candidate, Value
from phoenix.space.hyperparameters import AUGMENTATIONS
from phoenix.training.augmentation import Augmentation
from phoenix.training.backend import Tensor
from phoenix.training.dropout import HashedDropout

_NOISY = ("dropout_rate", *AUGMENTATIONS)
_REGULARIZERS = (*_NOISY, "gradient_max_norm", "l2_regularization", "weight_decay", "label_smoothing")


@dataclass(frozen=True)
class Shape:
    """What is compiled in. Every other number that a search varies stays a run-time tensor."""

    architecture: Architecture
    block_hparams: tuple[tuple[str, Value], ...]
    optimizer: str
    regularizers: tuple[str, ...]  # those that the candidate names, even at 0
    signature: Signature

    @classmethod
    def of(cls, candidate: Candidate, signature: Signature) -> "Shape":
        architecture, hparams = candidate.architecture, candidate.hparams
        sizes = {parameter.name for name in architecture for parameter in get_block(name).parameters}
        # Dropout follows blocks, so a tower without any has no place for it.
        named = tuple(n for n in _REGULARIZERS if n in hparams and (architecture or n != "dropout_rate"))
        block_hparams = tuple((name, hparams[name]) for name in sorted(sizes & set(hparams)))
        return cls(architecture, block_hparams, str(hparams["optimizer"]), named, signature)

    @property
    def noisy(self) -> list[str]:
        """The regularisers whose strengths the model takes as inputs, after the features and the noise."""
        return [name for name in self.regularizers if name in _NOISY]


def build_model(shape: Shape) -> tuple[keras.Model, Tower]:
    signature = shape.signature
    features, noise = input_for(signature), keras.Input((), dtype="int32")
    rates = {name: keras.Input(()) for name in shape.noisy}

    def disturb(x: Tensor, position: int, mask: Tensor) -> Tensor:
        for name, rate in rates.items():
            if name != "dropout_rate" and position < 0:
                x = Augmentation(name)(x, noise, rate, *([] if mask is None else [mask]))
            # Embeddings are learned, so they take dropout as a block's output does.
            elif name == "dropout_rate" and (position >= 0 or signature.vocabularies):
                x = HashedDropout(position % 2**16, is_sequence=mask is not None)(x, noise, rate)
        return x

    tower = build_tower(
        features, Candidate(shape.architecture, dict(shape.block_hparams)), signature, disturb
    )
    auxiliary = (
        auxiliary_logits(tower, shape.architecture, signature.outputs) if signature.auxiliary_weight else None
    )
    inputs = [features, noise, *rates.values()] if rates else features
    return keras.Model(inputs, tower.logits if auxiliary is None else [tower.logits, auxiliary]), tower
