"""A random search with Keras, which prints each finished trial. It runs in the environment of peers.txt.

python tuner_peer.py KerasTuner|Model.fit DATA.npz SPACE_AS_JSON FOLDER
"""

import json
import math
import random
import sys
from typing import Any

import keras
import numpy as np

PEER, DATA, SPACE = sys.argv[1], dict(np.load(sys.argv[2])), json.loads(sys.argv[3])
FIT = {
    "x": DATA["x"],
    "y": DATA["y"],
    "batch_size": SPACE["batch"],
    "epochs": SPACE["epochs"],
    "validation_split": 0.2,
    "validation_batch_size": 2048,
    "verbose": 0,
}


def build(blocks: list[str], rate: float) -> keras.Model:
    """The tower that Phoenix builds from the same names."""
    layers, is_image = keras.layers, DATA["x"].ndim == 4
    features = keras.Input(DATA["x"].shape[1:])
    x = layers.Rescaling(1 / 64, -2)(features) if is_image else features
    for name in blocks:
        width = int(name.rpartition("_")[2])
        if is_image:
            x = layers.Conv2D(width, 3, padding="same", use_bias=False)(x)
            x = layers.MaxPooling2D(padding="same")(x) if "HALVING" in name else x
            x = layers.ReLU()(layers.BatchNormalization(momentum=0.9)(x))
        else:
            x = layers.Dense(width, activation="silu" if "SILU" in name else "relu")(x)
    x = layers.GlobalAveragePooling2D()(x) if is_image else x
    model = keras.Model(features, layers.Dense(int(DATA["y"].max()) + 1)(x))
    model.compile(keras.optimizers.Adam(rate), keras.losses.SparseCategoricalCrossentropy(from_logits=True))
    return model


def report(blocks: list[str], loss: float) -> None:
    print("trial", json.dumps({"architecture": blocks, "objective": loss}), flush=True)


def bare_loop() -> None:
    """Calls `Model.fit` on one new candidate after another, and saves nothing."""
    rng, tried = random.Random(0), set()
    while True:
        blocks = rng.choices(SPACE["blocks"], k=rng.randint(*SPACE["depths"]))
        rate = math.exp(rng.uniform(*map(math.log, SPACE["rates"])))
        if (*blocks, rate) not in tried:
            tried.add((*blocks, rate))
            report(blocks, min(build(blocks, rate).fit(**FIT).history["val_loss"]))
            keras.utils.clear_session(free_memory=False)


def keras_tuner_search(folder: str) -> None:
    import keras_tuner

    def blocks_of(choices: Any) -> list[str]:
        depth = choices.Int("depth", *SPACE["depths"])
        return [choices.Choice(f"block{position}", SPACE["blocks"]) for position in range(depth)]

    def build_from(choices: Any) -> keras.Model:
        low, high = SPACE["rates"]
        return build(
            blocks_of(choices), choices.Float("rate", low, high, sampling="log") if low < high else low
        )

    class Tuner(keras_tuner.RandomSearch):  # type: ignore[misc]
        def on_trial_end(self, trial: Any) -> None:
            super().on_trial_end(trial)
            if trial.status == "COMPLETED":
                report(blocks_of(trial.hyperparameters), trial.score)

    # A choice that first appears in a trial would take its default there, so all are declared now.
    declared = keras_tuner.HyperParameters()
    for position in range(SPACE["depths"][1]):
        declared.Choice(f"block{position}", SPACE["blocks"])
    Tuner(
        build_from, "val_loss", max_trials=10**6, seed=0, hyperparameters=declared, directory=folder
    ).search(**FIT)


if __name__ == "__main__":
    if PEER == "KerasTuner":
        keras_tuner_search(sys.argv[4])
    else:
        bare_loop()
