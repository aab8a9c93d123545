"""Describes a trial's model by the files of its towers, which ensembles share instead of copying."""

import dataclasses
import hashlib
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from phoenix.core.arrays import NamedArrays
from phoenix.core.trial import TrainedTower, Trial, encoders_cost
from phoenix.models.saved import MIXER, STEM, SavedModel, SavedTower, count_parameters, mixer_names, under
from phoenix.runs.folder import LOGITS, Run
from phoenix.runs.storage import read_arrays

# This marks a mixer that was fitted to a single holdout, and would teach a student those rows' labels.
_SAW_VALIDATION = "mixer_saw_validation"
_NOT_THE_OWN_TOWERS = re.compile(rf"tower\d+/|mixer|{LOGITS}")


@dataclass(frozen=True)
class ModelReference:
    """Names a model's towers and how they are mixed. `load` reads their weights."""

    towers: tuple[TrainedTower, ...]
    mixer: NamedArrays = field(default_factory=dict)  # in place of the towers' shares
    saw_validation: bool = False

    @classmethod
    def of(cls, run: Run, trial: Trial) -> "ModelReference":
        """Returns the reference to a trial's model. Raises a UserError if its weights are gone."""
        arrays = run.arrays(trial, lambda name: name.startswith("mixer"))
        return cls(trial.towers, under(MIXER, arrays), _SAW_VALIDATION in arrays)

    @property
    def arrays(self) -> NamedArrays:
        """Returns the arrays that the model's own file must hold."""
        return self.mixer | ({_SAW_VALIDATION: np.array([True])} if self.saw_validation else {})

    @property
    def parameters(self) -> int:
        """Returns the parameters in one fold. Embeddings and encoders that towers share count once."""
        inputs = {tower.embeddings: tower.input_parameters for tower in self.towers}
        rest = sum(tower.parameters - tower.input_parameters for tower in self.towers)
        return rest + sum(inputs.values()) + count_parameters(self.mixer) + encoders_cost(self.towers)[0]

    def fit_to_teach(self) -> "ModelReference":
        """Returns the model without a mixer that has seen the validation labels."""
        return ModelReference(self.towers) if self.saw_validation else self

    def load(self, run: Run) -> SavedModel:
        """Reads the weights of all towers."""
        saved = tuple(SavedTower(tower.candidate, read_tower(run, tower)) for tower in self.towers)
        digest = hashlib.sha256(repr(self.towers).encode())
        for values in self.mixer.values():
            digest.update(values.tobytes())
        return SavedModel(saved, tuple(tower.share for tower in self.towers), self.mixer, digest.hexdigest())

    def load_deployed(self, run: Run) -> SavedModel:
        """Reads the model that predicts new rows. After a split by time, that is the network of all rows."""
        saved = self.load(run)
        if run.split_by != "time":
            return saved
        return dataclasses.replace(saved.fold(saved.folds - 1), identity=f"{saved.identity}/last")


def read_tower(
    run: Run, tower: TrainedTower, wanted: Callable[[str], bool] = lambda name: True
) -> NamedArrays:
    """Reads one tower's weights, by the names that they have in a model of that tower alone."""

    def belongs(name: str) -> bool:
        if name.startswith(STEM):  # Towers that shared their embeddings in training all use the file's.
            return wanted(name)
        is_its = name.startswith(tower.prefix) if tower.prefix else not _NOT_THE_OWN_TOWERS.match(name)
        return is_its and wanted(name.removeprefix(tower.prefix))

    arrays = read_arrays(run.array_file(str(tower.file)), belongs)
    own = under(tower.prefix, arrays)
    return under(STEM, arrays) | {name.removeprefix(tower.prefix): values for name, values in own.items()}


def blend(models: Sequence[ModelReference], shares: Sequence[float]) -> ModelReference:
    """Returns the weighted mean of whole models. A tower that several of them have is in it once."""
    towers: dict[tuple[str | None, str], TrainedTower] = {}
    for model, share in zip(models, shares, strict=True):
        for tower in model.towers:
            before = towers[tower.location].share if tower.location in towers else 0
            towers[tower.location] = dataclasses.replace(tower, share=before + share * tower.share)
    example = next((model.mixer for model in models if model.mixer), {})
    mixer: NamedArrays = {}
    places = list(towers)
    for kernel_name, bias_name in map(mixer_names, range(len(example) // 2)):
        folds, width = example[bias_name].shape
        kernel, bias = np.zeros((folds, len(towers), width, width)), np.zeros((folds, width))
        for model, share in zip(models, shares, strict=True):
            if model.mixer:
                own = model.mixer[kernel_name].reshape(folds, -1, width, width)
                bias += share * model.mixer[bias_name]
            else:
                own = np.array([tower.share * np.eye(width) for tower in model.towers])
            kernel[:, [places.index(tower.location) for tower in model.towers]] += share * own
        mixer[kernel_name] = kernel.reshape(folds, -1, width).astype("float32")
        mixer[bias_name] = bias.astype("float32")
    return ModelReference(tuple(towers.values()), mixer, any(model.saw_validation for model in models))


def evenly(towers: Sequence[TrainedTower]) -> tuple[TrainedTower, ...]:
    """Returns the towers with equal shares."""
    return tuple(dataclasses.replace(tower, share=1 / len(towers)) for tower in towers)
