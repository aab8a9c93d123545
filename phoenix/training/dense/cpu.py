"""Trains dense towers on a CPU, one network after another, with neither Keras nor a compilation for each."""

from collections.abc import Collection, Mapping

import numpy as np

from phoenix.core.arrays import NamedArrays
from phoenix.core.errors import describe
from phoenix.training.dense import kernels
from phoenix.training.dense.learner import Learner
from phoenix.training.dense.network import DenseNetwork
from phoenix.training.dense.state import STATE, StateLayout
from phoenix.training.fold_model import DIVERGED, FoldModel, bag_of
from phoenix.training.host_data import HostData
from phoenix.training.jobs import Job, Outcome, Plan
from phoenix.training.loop import Checkpointing, Monitor, TrainingLoop
from phoenix.training.networks import Size
from phoenix.training.phases import PhaseTimes
from phoenix.training.schedules import learning_rates


def train_on_a_cpu(
    job: Job,
    data: HostData,
    plan: Plan,
    monitor: Monitor = lambda progress: (),
    saving: Checkpointing | None = None,
) -> Outcome:
    """Trains a job that `is_dense` on every fold, by the run's plan."""
    phase, plan = (
        PhaseTimes(),
        plan.for_config(job.candidate.config).for_depth(len(job.candidate.architecture)),
    )
    try:
        with np.errstate(all="ignore"):  # A network may diverge.
            bag = bag_of(job, data, plan)
            networks = CpuNetworks(bag, data, plan, phase)
            return next(TrainingLoop([(bag, plan)], networks, phase).run(monitor, saving))
    except MemoryError as error:
        return Outcome(job.trial_id, "failed", describe(error), seconds=phase.seconds)


def warm_up() -> None:
    """Starts Numba and loads the kernels that every tower needs, while the coordinator reads the data."""
    x = np.zeros((2, 2), np.float32)
    kernels.activate(x, x[0], kernels.LINEAR, x)
    kernels.activate_backward(x, x, x[0])
    kernels.drop(x, np.zeros(2, np.int32), np.zeros(2, np.int32), 0.0)


class CpuNetworks:
    """Implements `Networks` for the folds of one trial."""

    steps_per_call, steps_per_sync = 256, 1

    def __init__(self, bag: list[FoldModel], data: HostData, plan: Plan, phase: PhaseTimes) -> None:
        candidate, self._plan, self._phase = bag[0].job.candidate, plan, phase
        network = DenseNetwork(candidate, data.host.schema)
        self._size = Size(network.parameters, network.flops)
        with phase("build"):
            layout = StateLayout(network, data.fixed_weights(candidate))
            states = {model: layout.starting_state(model) for model in bag}
            self._learners = {
                m: Learner(layout, own, data.host) for m, own in states.items() if own is not None
            }
        with phase("compile"):  # The first use of a kernel loads it, and that must not pass for the pace.
            rows, steps = np.zeros((1, 2), np.int32), np.zeros(1)
            Learner(layout, np.zeros((4, layout.size), np.float32), data.host).train(rows, rows, steps, steps)

    def size(self, trial: int) -> Size:
        return self._size

    def train(self, steps: Mapping[int, range]) -> None:
        (own,) = steps.values()
        batch, numbers = self._plan.batch_size, np.arange(own.start, own.stop)
        for model, learner in self._live().items():
            with self._phase("gather"):
                rows, noise = model.sample(own.start * batch, len(own) * batch).reshape(2, -1, batch)
                rates = learning_rates(model.job.candidate.hparams, self._plan, numbers)
            with self._phase("train"):
                learner.train(rows, noise, rates, numbers)
            model.step = own.stop
            if learner.has_diverged:
                model.fail(DIVERGED)

    def validate(self, trials: Collection[int]) -> None:
        with self._phase("evaluate"):
            for model, learner in self._live().items():
                model.score(learner.predict(model.row_of_logits))
        with self._phase("save"):
            for model, learner in self._live().items():
                if model.validate(self._plan.patience):
                    model.best_weights = learner.saved_weights()

    def states(self, trial: int) -> dict[FoldModel, NamedArrays]:
        return {model: {STATE: learner.state.copy()} for model, learner in self._live().items()}

    def remove(self, trial: int) -> None:
        self._learners.clear()

    def _live(self) -> dict[FoldModel, Learner]:
        return {model: learner for model, learner in self._learners.items() if not model.done}
