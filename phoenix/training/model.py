"""Builds the Keras model that is trained, a tower or an ensemble with layers that only training needs."""

import random
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import keras
import numpy as np

from phoenix.core.architecture import Source
from phoenix.core.arrays import Tensor
from phoenix.core.candidate import members_of
from phoenix.core.hyperparameters import AUGMENTATIONS
from phoenix.models.auxiliary import auxiliary_logits
from phoenix.models.encoders import FrozenEncoders
from phoenix.models.graphs import AddNoise
from phoenix.models.mixers import by_mixer, by_shares
from phoenix.models.saved import STEM, imported_prefix
from phoenix.models.towers import Stems, as_arguments, build_stems, build_tower, keras_inputs
from phoenix.training import backend
from phoenix.training.augmentation import Augmentation
from phoenix.training.config import ProgramConfig, TowerConfig
from phoenix.training.dropout import HashedDropout
from phoenix.training.noise import INPUTS_POSITION

_POSITIONS_PER_TOWER = 1024  # No tower has this many blocks, so every dropout layer gets its own salt.


@dataclass(frozen=True)
class TrainingModel:
    """Holds the Keras model, with its dropout, augmentation and extra heads, and facts for the loop."""

    model: keras.Model  # It maps `model_inputs` to the logits of each head. The first is the prediction.
    loss_shares: tuple[float, ...]  # the weight of each head's loss
    variables: dict[str, Any]  # the variables that are saved, by name
    repeats: dict[int, int]  # the number of shared members that use a variable, by its id


def model_inputs(
    config: ProgramConfig, inputs: Mapping[str, Tensor], noise: Tensor, rates: list[Tensor], frozen: Tensor
) -> Any:
    """Arranges the training model's arguments, without those that this program has no use for."""
    return as_arguments(
        inputs, *([noise, *rates] if rates else []), *([frozen] if config.frozen_towers else [])
    )


def variables_of(model: keras.Model) -> list[keras.Variable]:
    """Lists the variables in the order in which a stack holds them, the trainable ones first."""
    return [*model.trainable_variables, *model.non_trainable_variables]


def layers_of(model: keras.Model) -> list[keras.Layer]:
    """Lists the layers, also those inside other layers, which Keras has no public way to do."""
    return model._flatten_layers(include_self=False)


def build_seeded(config: ProgramConfig, seed: int, *, mixed_precision: bool = False) -> TrainingModel:
    """Builds the model from a seed. Mixed precision computes in bfloat16, which needs no loss scaling."""
    random.seed(seed)  # Keras's initialisers take their seeds from here.
    np.random.seed(seed)
    usual, has_flash_attention = keras.config.dtype_policy(), keras.config.is_flash_attention_enabled()
    keras.config.set_dtype_policy("mixed_bfloat16" if mixed_precision else "float32")
    keras.config.disable_flash_attention()  # A GPU then runs the operations that are tested on a CPU.
    try:
        training_model = _build(config)
    finally:
        keras.config.set_dtype_policy(usual)
        if has_flash_attention is not False:
            keras.config.enable_flash_attention()
    _avoid_cudnn(training_model.model)
    return training_model


def _avoid_cudnn(model: keras.Model) -> None:
    """Stops Keras from giving recurrent layers to cuDNN, as it does where it finds a GPU.

    XLA cannot compile TensorFlow's cuDNN operation, and JAX's takes only float32.
    """
    for layer in layers_of(model):
        if isinstance(layer, backend.CUDNN_LAYERS):
            layer.use_cudnn = False


def _build(config: ProgramConfig) -> TrainingModel:
    """Builds the towers, their mixer and their heads under the current dtype policy."""
    schema, outputs = config.schema, config.schema.outputs
    inputs, noise = keras_inputs(schema), keras.Input((), dtype="int32")
    rates = {name: keras.Input(()) for name in config.noise_rates}
    frozen_logits = keras.Input((*[None] * schema.per_step, outputs * max(config.frozen_towers, 1)))
    logits = [frozen_logits[..., n * outputs : (n + 1) * outputs] for n in range(config.frozen_towers)]
    shared = build_stems(inputs, schema) if config.shares_input else None
    for variable in shared.variables.values() if shared and config.frozen_input else ():
        variable.trainable = False
    variables: dict[str, Any] = {}
    repeats: dict[int, int] = {}
    encoders = FrozenEncoders()

    def add_tower(tower: TowerConfig, prefix: str, stems: Stems | None) -> Any:
        add_noise = _noise_layers(config, noise, rates, f"{prefix}dropout_rate", len(logits))
        built = build_tower(inputs, tower.candidate, schema, add_noise, stems, encoders)
        for name, variable in built.variables.items():
            variables[name if stems and name.startswith(STEM) else prefix + name] = variable
        logits.append(built.logits)
        repeats.update(dict.fromkeys(map(id, built.variables.values()), members_of(tower.candidate)))
        return built

    for number, tower in enumerate(config.imported):
        add_tower(tower, imported_prefix(number), shared)
    heads: list[tuple[Tensor, float]] = []
    if config.own:
        own, share = add_tower(config.own, "", shared), schema.options.auxiliary_weight
        if not config.residual:
            second = auxiliary_logits(own, config.own.architecture, outputs) if share else None
            heads = [(own.logits, 1.0)] if second is None else [(own.logits, 1 - share), (second, share)]
            if own.member_logits is not own.logits:  # Each shared member learns from its own loss.
                heads = [(own.logits, 0.0), (own.member_logits, 1.0)]
    if len(logits) > 1:
        mean = [1 / len(logits)] * len(logits)
        merged, mixer = by_mixer(logits, schema) if config.weighted else (by_shares(logits, mean), {})
        heads.insert(0, (merged, 1.0))
        variables |= mixer
    sets, shares = zip(*heads, strict=True)
    arguments = model_inputs(config, inputs, noise, list(rates.values()), frozen_logits)
    model = keras.Model(arguments, list(sets) if len(sets) > 1 else sets[0])
    return TrainingModel(model, shares, variables, repeats)


def _noise_layers(
    config: ProgramConfig, noise: Tensor, rates: dict[str, Tensor], dropout: str, tower: int
) -> AddNoise:
    """Returns the function that adds a tower's dropout, and the augmentation of its inputs."""
    fields = {field.name: field for field in config.schema.inputs}

    def add_noise(x: Tensor, source: Source, mask: Tensor) -> Tensor:
        field, position = (fields[source], -1) if isinstance(source, str) else (None, source)
        # Word embeddings take dropout as a block's output does, and whole n-grams are dropped.
        if dropout in rates and (field is None or field.vocabularies):
            salt = (position + tower * _POSITIONS_PER_TOWER) % 2**16
            x = HashedDropout(salt, is_sequence=mask is not None)(x, noise, rates[dropout])
        if "input_dropout_rate" in rates and field and field.kind == "table":
            x = HashedDropout(INPUTS_POSITION)(x, noise, rates["input_dropout_rate"])
        for name in config.augmentations:
            if field and field.family == AUGMENTATIONS[name]:
                x = Augmentation(name)(x, noise, rates[name], *([] if mask is None else [mask]))
        return x

    return add_noise
