"""Scripts workers that take the steps which a trial's plan has, as the tests of refits need."""

import dataclasses

from helpers.scripted_training import Workers
from helpers.support import trials_of
from phoenix.space.limits import ModelSize
from phoenix.training.jobs import Progress


@dataclasses.dataclass
class Planned(Workers):
    """Takes as many steps as a trial's plan has, and reports a curve that is lowest at a share of them."""

    seconds_per_step: object = lambda job: 0.001
    best_share: float = 1

    def last_step(self, job):
        return self.setup.plan.for_config(job.candidate.config).last_step

    def progress(self, job, script, since):
        pace, before = self.seconds_per_step(job), int(job.checkpoint["step"]) if job.checkpoint else 0
        step = min(before + int((self.now - since) / pace), self.last_step(job))
        return Progress(job.trial_id, step, 1.0, pace, 0)

    def measure(self, request):
        return ModelSize(100, 100, size_bytes=500_000, ram_bytes=100, latency_seconds=1e-5)

    def _outcome(self, job, script, step, seconds):
        curve = f"{step}:0.6 {round(self.best_share * step)}:0.5"
        return dataclasses.replace(super()._outcome(job, script, step, seconds), curve=curve)


def refits(cli):
    return [trial for trial in trials_of(cli).values() if trial["kind"] == "refit"]
