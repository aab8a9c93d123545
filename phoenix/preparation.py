"""From a request to data that is ready to train on, for a new run or a stored one."""

from dataclasses import dataclass
from pathlib import Path

from phoenix import __version__
from phoenix.arrays import Array
from phoenix.data.columns import Notify
from phoenix.data.dataset import Dataset, load_dataset
from phoenix.data.preprocessing import Preprocessing
from phoenix.data.summary import summarize
from phoenix.errors import UserError
from phoenix.runs.creation import create_run
from phoenix.runs.folder import FORMAT_VERSION, OWN_SETTINGS, PREPROCESSING, Manifest, Run
from phoenix.spec import automatic, resuming
from phoenix.spec.generated.phoenix_spec_pb2 import PhoenixSpec
from phoenix.spec.problem import data_options, objective
from phoenix.spec.request import Request
from phoenix.spec.support import strategy_name
from phoenix.training.jobs import TrainingData


@dataclass(frozen=True)
class Prepared:
    spec: PhoenixSpec  # with every automatic choice made
    dataset: Dataset
    fold_of_row: Array

    def training_data(self) -> TrainingData:
        examples, label = self.dataset.examples, self.dataset.preprocessing.label
        weights = examples.weights.astype("float32")
        return TrainingData(
            examples.features, label.targets(examples.truth), weights, label.outputs, self.fold_of_row
        )

    def summary(self) -> list[str]:
        spec, training, metric = self.spec, self.spec.training, objective(self.spec)
        scoring = f"{training.folds} folds" if training.folds > 1 else "one holdout"
        search = "Replay:" if spec.HasField("replay") else f"Search: {strategy_name(spec)}, for the"
        return [
            *summarize(self.dataset, spec.data.path),
            f"{search} {'highest' if metric.maximize else 'lowest'} {metric.name} on {scoring}; "
            f"up to {training.train_steps:,} steps of {training.batch_size:,} rows",
        ]


def prepare_new(request: Request, notify: Notify) -> Prepared:
    spec = request.spec
    dataset = load_dataset(data_options(spec), notify)
    folds = automatic.choose_folds(spec, dataset.training_rows)
    if (rarest := dataset.rarest_class()) and rarest[1] < folds:
        # Where only some folds hold a class, their early stopping gives its rows away.
        if dataset.preprocessing.label.outputs == 2 and not spec.training.folds:
            folds = max(rarest[1], 2)
        notify(
            f'Only {rarest[1]} of the rows are of class "{rarest[0]}". Validation scores that weigh '
            "classes equally, such as roc_auc, cannot be trusted."
        )
    fold_of_row = dataset.split(folds, spec.seed)
    resolved = automatic.resolve(spec, dataset.preprocessing.label.task, folds, int((fold_of_row != 0).sum()))
    for path, step in (
        ("lr_warmup_steps", spec.learning_spec.lr_warmup_steps),
        ("stop_step", spec.replay.stop_step),
    ):
        if step > resolved.training.train_steps:
            notify(f"{path} is {step:,}, but a trial ends at step {resolved.training.train_steps:,}.")
    if dataset.score_baseline(fold_of_row)[name := objective(resolved).name] is None:
        raise UserError(
            f"The validation rows are too few, or too alike, for {name}. Choose another objective."
        )
    return Prepared(resolved, dataset, fold_of_row)


def store(prepared: Prepared, request: Request, out: Path) -> None:
    dataset, fold_of_row = prepared.dataset, prepared.fold_of_row
    baseline = dataset.score_baseline(fold_of_row)
    manifest = Manifest(FORMAT_VERSION, __version__, request.bundled, dataset.fingerprints, baseline)
    own = resuming.comparable(request.own)
    create_run(out, manifest, prepared.spec, own, dataset.preprocessing.to_json(), fold_of_row)


def prepare_stored(request: Request, run: Run, notify: Notify) -> Prepared:
    if changes := resuming.differences(run.read_spec(OWN_SETTINGS), run.spec, request.own):
        raise _another_search(run, "other settings", changes)
    spec = resuming.continued(run.spec, request.spec)
    dataset = load_dataset(data_options(spec), notify, Preprocessing.from_json(run.read_json(PREPROCESSING)))
    before, now = run.manifest.fingerprints, dataset.fingerprints
    changes = [
        f"{role} data: was {before.get(role, 'none')[:12]}, now {now.get(role, 'none')[:12]} (SHA-256)"
        for role in before | now
        if before.get(role) != now.get(role)
    ]
    if changes:
        raise _another_search(run, "other data", changes)
    return Prepared(spec, dataset, run.fold_of_row())


def _another_search(run: Run, what: str, changes: list[str]) -> UserError:
    listed = "".join(f"\n  {change}" for change in changes)
    return UserError(
        f"{run.path} holds a search with {what}:{listed}\nUndo that to resume, or choose another --out."
    )
