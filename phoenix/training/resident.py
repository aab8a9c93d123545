"""A run's data, put on the device once."""

import numpy as np
from keras import ops

from phoenix.training.jobs import TrainingData
from phoenix.training.program import Examples


class ResidentData:
    def __init__(self, host: TrainingData) -> None:
        self.host = host
        self.examples = Examples(*map(ops.convert_to_tensor, (host.features, host.targets, host.weights)))
        folds = range(host.folds)
        self.training_rows = [np.flatnonzero(host.fold_of_row != fold).astype(np.int32) for fold in folds]
        self.validation_rows = [np.flatnonzero(host.fold_of_row == fold).astype(np.int32) for fold in folds]
