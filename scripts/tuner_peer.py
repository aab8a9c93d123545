"""KerasTuner's random search, which prints a line for each finished trial. It runs in the peers' environment.

python tuner_peer.py DATA.npz SPACE_AS_JSON FOLDER
"""

import json
import sys
from typing import Any

import keras
import keras_tuner
import numpy as np

DATA, SPACE = np.load(sys.argv[1]), json.loads(sys.argv[2])


def build(choices: Any) -> keras.Model:
    """The towers that Phoenix builds from the same names."""
    layers, is_image = keras.layers, DATA["x"].ndim == 4
    features = keras.Input(DATA["x"].shape[1:])
    x = layers.Rescaling(1 / 64, -2)(features) if is_image else features
    dropout = choices.Choice("dropout", SPACE["dropouts"])
    for position in range(SPACE["depth"]):
        name = choices.Choice(f"block{position}", SPACE["blocks"])
        width = int(name.rpartition("_")[2])
        if is_image:
            x = layers.Conv2D(width, 3, padding="same", use_bias=False)(x)
            x = layers.MaxPooling2D(padding="same")(x) if "HALVING" in name else x
            x = layers.ReLU()(layers.BatchNormalization(momentum=0.9)(x))
        else:
            x = layers.Dense(width, activation="relu")(x)
        x = layers.Dropout(dropout)(x) if dropout else x
    x = layers.GlobalAveragePooling2D()(x) if is_image else x
    model = keras.Model(features, layers.Dense(int(DATA["y"].max()) + 1)(x))
    rate = choices.Float("rate", *SPACE["rates"], sampling="log")
    model.compile(keras.optimizers.Adam(rate), keras.losses.SparseCategoricalCrossentropy(from_logits=True))
    return model


class Tuner(keras_tuner.RandomSearch):  # type: ignore[misc]
    def on_trial_end(self, trial: Any) -> None:
        super().on_trial_end(trial)
        print(f"trial {trial.status} {trial.score}", flush=True)


if __name__ == "__main__":
    tuner = Tuner(build, "val_loss", max_trials=10**6, seed=0, directory=sys.argv[3])
    tuner.search(
        DATA["x"],
        DATA["y"],
        SPACE["batch"],
        SPACE["epochs"],
        validation_split=0.2,
        validation_batch_size=2048,
        verbose=0,
    )
