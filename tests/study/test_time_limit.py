"""A time limit yields one trained model before a second is started, whatever the machine's speed."""

import dataclasses

import pytest
from helpers.made_up_data import walks
from helpers.real_training import InProcess
from helpers.scripted_training import Script, Workers
from helpers.support import trials_of, write_orchard
from helpers.worker_threads import TICK_SECONDS

from phoenix.training.jobs import Progress

pytestmark = pytest.mark.usefixtures("in_tmp")

SERIES = "--data", "walks.csv", "--label", "drift"
TABLE = "--data", "rows.csv", "--label", "grade"
LIMIT = "--time_limit", "60s", "--out", "run"


@pytest.fixture(autouse=True)
def files(in_tmp):
    walks(20).drop(columns="rising").to_csv("walks.csv", index=False)
    write_orchard("rows.csv", 60)


@dataclasses.dataclass
class Paced(Workers):
    """Workers whose seconds a step depend on the time. Their own reports know only the present pace."""

    pace: object = None
    ready_at: float = 5
    compile_seconds: float = 4
    validation_seconds: float = 0
    _validating_until: float = 0
    _steps: dict = dataclasses.field(default_factory=dict)

    def __post_init__(self):
        self.script = lambda job: Script(compile_seconds=self.compile_seconds)

    def ready(self):
        self.sleep(self.ready_at)
        return super().ready()

    def last_step(self, job):
        return self.setup.plan.for_config(job.candidate.config).last_step

    def progress(self, job, script, since):
        if self.now < max(since + self.compile_seconds * (not job.checkpoint), self._validating_until):
            return None
        pace, before, every = (
            self.pace(self.now),
            self._steps.get(job.trial_id, 1),
            self.setup.plan.validate_every,
        )
        self._steps[job.trial_id] = before + TICK_SECONDS / pace
        step, validation = min(int(self._steps[job.trial_id]), self.last_step(job)), self.validation_seconds
        if validation and step // every > before // every:
            self._validating_until = self.now + validation
            return None
        return Progress(job.trial_id, step, 1.0, pace, 0.3 + validation, validation)


def started(workers):
    return [job.trial_id for job in workers.jobs if job.trial_id > 0]


@pytest.mark.parametrize(
    ("data", "machine", "fewest_steps"),
    [
        (SERIES, {"pace": lambda now: 0.2}, 170),
        (SERIES, {"pace": lambda now: 0.1 if now < 13 else 0.4}, 70),  # slower than when it was timed
        (SERIES, {"pace": lambda now: 0.15 if now < 40 else 0.6}, 160),
        (SERIES, {"pace": lambda now: 0.1 + now / 100}, 60),
        (SERIES, {"pace": lambda now: 0.2 if now < 13 else 0.23}, 140),
        (SERIES, {"pace": lambda now: 0.2, "ready_at": 26, "compile_seconds": 8}, 45),
        (SERIES, {"pace": lambda now: 0.1 if now < 13 else 0.3, "validation_seconds": 3}, 75),
        (TABLE, {"pace": lambda now: 0.3}, 130),  # whose pace is only estimated
    ],
)
def test_the_first_trial_is_completed_and_gets_most_of_the_time(cli, data, machine, fewest_steps):
    (workers := Paced(**machine)).run(cli, "search", *data, *LIMIT).ok()
    first = trials_of(cli)[1]
    assert first["state"] == "completed"
    assert first["steps"] >= fewest_steps
    assert started(workers) == sorted(started(workers))
    assert workers.now < 64


def test_each_of_several_workers_completes_its_first_trial(cli):
    Paced(pace=lambda now: 0.1 if now < 13 else 0.4, count=2).run(cli, "search", *SERIES, *LIMIT).ok()
    assert [trials_of(cli)[n]["state"] for n in (1, 2)] == ["completed"] * 2


def test_a_short_stall_does_not_shorten_a_long_trial(cli):
    flags = "--time_limit", "20m", "--max_trials", 1, "--out", "run"
    workers = Paced(pace=lambda now: 50 if 30 < now < 40 else 0.2)
    workers.run(cli, "search", *SERIES, *flags).ok()
    assert (started(workers), trials_of(cli)[1]["steps"]) == ([1], workers.setup.plan.steps)


def test_the_users_own_steps_are_kept_and_the_time_is_not_spent_on_compiling_others(cli):
    workers = Paced(pace=lambda now: 0.2)
    workers.run(cli, "search", *SERIES, *LIMIT, "--train_steps", 5000).ok()
    assert started(workers) == [1]
    assert "of 5,000" in cli("show", "run").ok().out


class Slow(InProcess):
    """Really trains, on a clock by which each step takes a third of a second."""

    def new_trainer(self):
        trainer, step = super().new_trainer(), 0
        train = trainer.train

        def train_slowly(jobs, monitor, send, arrivals):
            def paced(reports):
                nonlocal step
                (report,) = reports
                self.sleep((report.step - step) / 3)
                step = report.step
                return monitor([dataclasses.replace(report, seconds_per_step=1 / 3, seconds_to_stop=0.3)])

            train(jobs, paced, send, arrivals)

        trainer.train = train_slowly
        return trainer


def test_a_shortened_trial_is_replayed_exactly(cli):
    def run(*arguments):
        return Slow().run(cli, *arguments).ok()

    training = "training { folds: 1 patience: 0 validate_every: 5 trials_per_stack: 1 }"
    assert "is shortened to" in run("search", *TABLE, *LIMIT, "--max_trials", 1, "--set", training).err
    run("replay", "run", "--out", "again")
    run("replay", "run", "--out", "plain", "--train_steps", trials_of(cli)[1]["steps"])
    first, again, plain = (trials_of(cli, folder)[1] for folder in ("run", "again", "plain"))
    assert (first["state"], first["steps"]) == ("completed", again["steps"])
    assert first["objective"] == again["objective"] != plain["objective"]
