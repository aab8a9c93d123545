"""Replaces training with a script, so that a whole search takes milliseconds on a fake clock."""

import threading
import zlib
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from helpers.support import LARGE, SMALL, parse, write_orchard
from helpers.worker_threads import TICK_SECONDS, WorkerThreads
from phoenix.core.observer import Observer
from phoenix.executors.messages import MeasureModel, Predicted, Ready, WorkerExited
from phoenix.features.targets.loss import task_losses
from phoenix.planning.request import Request
from phoenix.runs.folder import Run
from phoenix.spec.parser import parse_assignments
from phoenix.study.launch import launch
from phoenix.training.jobs import Checkpoint, Latency, Outcome, Progress

STEPS = 100
SPACE = f'blocks_to_use: ["{SMALL}", "{LARGE}"] minimum_depth: 2 maximum_depth: 2'


@dataclass
class Script:
    """Says how one attempt at a trial goes."""

    seconds: float = 1
    loss: float | None = None  # the log loss on two classes; by default it follows from the candidate's skill
    lost: tuple | None = None  # ends the worker: the reason, whether it was killed, and whether it had begun
    saves_at: int | None = None  # the step of a checkpoint, which comes before anything else
    hangs: bool = False
    compile_seconds: float = 0.1  # as reported
    flops: int | None = None
    latency: Latency | None = None


def arbitrary_skill(job):
    """Returns a number from 0 to 1 that depends only on the candidate."""
    candidate = job.candidate
    return zlib.crc32(repr((candidate.architecture, sorted(candidate.hparams.items()))).encode()) / 2**32


@dataclass
class Workers(WorkerThreads):
    """Stands in for the trainer of every worker. Each trial takes STEPS steps, as its script says.

    A tower's weights all equal its trial's id. Its logits are the labels plus noise, which is weaker the more
    `skill` its candidate has.
    """

    script: object = lambda job: Script()
    skill: object = arbitrary_skill
    running: set = field(default_factory=set)  # the ids of the trials that are training now
    most_at_once: int = 0
    encoder_seconds: object = lambda field: 0  # what an input's encoder takes for one row

    def new_trainer(self):
        return self

    def ready(self):
        resources = threading.current_thread().resources
        gpus = resources.gpus if resources.has_gpus else ()
        return Ready("localhost", gpus, len(gpus))

    def configure(self, setup, send):
        """Does nothing, because `self.setup` has recorded it."""

    def needs_restart(self):
        return False

    def train(self, jobs, monitor, send, arrivals):
        attempts = {}
        try:
            while jobs or attempts:
                attempts |= {job.trial_id: (job, self.script(job), self.now) for job in jobs}
                self.running |= attempts.keys()
                self.most_at_once = max(self.most_at_once, len(self.running))
                self.sleep(TICK_SECONDS)
                for job in jobs:
                    self._go_wrong(job, attempts[job.trial_id][1], send)
                self._take_steps(attempts, monitor, send)
                jobs = arrivals()
        finally:
            self.running -= attempts.keys()

    def predict(self, request):
        return np.zeros((len(next(iter(request.inputs.values()))), request.schema.outputs))

    def encode(self, request):
        """Gives each row its own sum as every feature. A timing reports its seconds, and spends none."""
        field, worker, rows = request.field, threading.current_thread(), request.rows
        if field.encoder.files:  # They come only with the first request for a program.
            worker.compiled = request.program, field.encoder.network
        program, network = worker.compiled
        assert program == request.program
        seconds = len(rows) * self.encoder_seconds(field)
        self.sleep(0 if request.is_timed else seconds)
        width = sum(network.width(output.layer, output.pooling) for output in request.outputs)
        sums = rows.reshape(len(rows), -1).sum(axis=1, keepdims=True).astype("float32")
        return Predicted(sums.repeat(width, axis=1), request.number, seconds)

    def measure(self, request):
        return self._real_trainer.measure(request)

    def convert(self, request):
        """Stands in for the converter with the estimate, because scripted trials have no real weights."""
        return self.measure(MeasureModel(request.model.candidates[0], request.schema, 1, True, True))

    def last_step(self, job):
        return STEPS

    def progress(self, job, script, since):
        """Returns how far a trial that began at `since` has come, or None while it cannot report."""
        before = int(job.checkpoint["step"]) if job.checkpoint else 0
        step = min(before + int(STEPS * (self.now - since) / script.seconds), STEPS)
        return Progress(job.trial_id, step, 1.0, script.seconds / STEPS, 0)

    def lose_worker(self, reason, was_killed, had_begun=True):
        """Ends the calling worker, as its node would report it."""
        threading.current_thread().exit(
            WorkerExited(reason, "killed" if was_killed else "crashed", had_begun)
        )

    @cached_property
    def _real_trainer(self):
        from helpers.real_training import InProcess  # it loads TensorFlow, which most tests can do without

        return InProcess().new_trainer()

    def _go_wrong(self, job, script, send):
        if script.saves_at:
            send(Checkpoint(job.trial_id, script.saves_at, {"step": np.array(script.saves_at)}))
        if script.lost:
            self.lose_worker(*script.lost)
        if script.hangs:
            self.sleep()

    def _take_steps(self, attempts, monitor, send):
        """Reports on the trials, and ends those that are over."""
        reports = [report for attempt in attempts.values() if (report := self.progress(*attempt))]
        unfinished = [one for one in reports if one.step < self.last_step(attempts[one.trial_id][0])]
        stopped = monitor(unfinished) if unfinished else ()
        for report in reports:
            if report not in unfinished or report.trial_id in stopped:
                self.running.remove(report.trial_id)
                job, script, since = attempts.pop(report.trial_id)
                send(self._outcome(job, script, report.step, self.now - since))

    def _outcome(self, job, script, step, seconds):
        is_complete = step == self.last_step(job)
        return Outcome(
            job.trial_id,
            "completed" if is_complete else "interrupted",
            steps=step,
            seconds={"build": 0.1, "compile": script.compile_seconds, "train": seconds},
            flops=script.flops,
            latency=script.latency,
            weights=self._weights(job),
            logits=self.logits(job, script).astype("float32"),
            checkpoint=None if is_complete else {"step": np.array(step)},
        )

    def _weights(self, job):
        data = self.setup.data
        names = [f"{place}/{block}/w" for place, block in enumerate(job.candidate.architecture)]
        names += ["logits/w", *["stem/w"] * data.schema.has_word_embeddings]
        names += [f"tower{n}/{name}" for n, tower in enumerate(job.imported) for name in tower.weights]
        return {name: np.full((len(data.split), 1), job.trial_id, "float32") for name in names}

    def logits(self, job, script):
        data = self.setup.data
        scored = (data.weights.T * (data.fold_of_row >= 0)).T > 0
        losses = task_losses(replace(data.schema, provider=None), data.targets[scored], data.weights[scored])
        truth = np.hstack(
            [-loss.gradient(np.zeros((scored.sum(), loss.task.field.outputs))) for loss in losses]
        )
        if script.loss is not None:
            return -np.sign(truth) * np.log(np.expm1(script.loss)) / 2
        noise = np.random.default_rng(job.seed).normal(size=truth.shape)
        return truth + (2 - self.skill(job)) * (noise - noise.mean()) / noise.std()


def conduct(folder, monkeypatch, workers, *assignments, spec=SPACE, observer=None):
    """Searches a small table without a closing ensemble. Returns why it stopped, and the run read back."""
    data, out = write_orchard(folder / "rows.csv", 40), folder / "run"
    fixed = f"training.train_steps: {STEPS}", "closing_ensemble.max_members: 1"
    flags = parse_assignments([f'data {{ path: "{data}" label: "grade" }}', *fixed, *assignments])
    with monkeypatch.context() as patch:
        workers.install(patch)
        result = launch(Request(parse(spec), flags, out), observer or Observer(), workers.now)
    return result.stop_reason, Run(out)
