"""An image search screens many candidates and then trains the best for long, on pretend workers."""

from dataclasses import dataclass

import numpy as np
import pytest
from helpers.made_up_data import stripes
from helpers.scripted_training import Script, Workers

from phoenix.api.requests import distill_request
from phoenix.runs.folder import Run
from phoenix.training.jobs import Progress

AMX, AVX512, AVX2 = {"amx_bf16", "avx512_bf16"}, {"avx512_bf16"}, {"avx2"}


@dataclass
class Paced(Workers):
    """Takes the steps that each job asks for, at the seconds a step that `pace` gives."""

    pace: object = lambda job, plan: 0.25
    loss: object = lambda job: 0.5

    def __post_init__(self):
        self.script = self._script

    def _script(self, job):
        return Script(seconds=self.pace(job, self.setup.plan), loss=self.loss(job))

    def last_step(self, job):
        return self.setup.plan.for_config(job.candidate.config).last_step

    def progress(self, job, script, since):
        before = int(job.checkpoint["step"]) if job.checkpoint else 0
        step = min(before + int((self.now - since) / script.seconds), self.last_step(job))
        return Progress(job.trial_id, step, 1.0, script.seconds, 0)


@pytest.fixture
def search(cli, in_tmp, monkeypatch):
    x, y = stripes(600, side=20)
    np.savez("images.npz", x=x, y=y)

    def run(workers, *flags, cpu=AVX2):
        monkeypatch.setattr("phoenix.system.machine.instruction_sets", lambda: frozenset(cpu))
        workers.result = workers.run(cli, "search", "--data", "images.npz", "--out", "run", *flags).ok()
        return Run(in_tmp / "run")

    return run


def finalists(run):
    return [trial for trial in run.history.trials.values() if trial.candidate.config.promoted_from]


def at(seconds):
    return lambda job, plan: seconds


def test_many_towers_are_screened_and_the_first_and_the_best_get_the_rest_of_the_time(search):
    workers = Paced(count=2, pace=at(0.06), loss=lambda job: 0.3 if job.trial_id == 7 else 0.5)
    run = search(workers, "--time_limit", "4m")
    first, best = finalists(run)[:2]
    assert (first.candidate.parents, best.candidate.parents) == ((1,), (7,))
    assert (
        len({trial.candidate.architecture for trial in run.history.trials.values() if trial.id < first.id})
        >= 12
    )
    assert {first.state, best.state} == {"completed"}
    assert 160 < min(0.06 * first.steps, 0.06 * best.steps) < workers.now < 240
    replay = run.read_settings(f"replays/{best.id}.pbtxt")
    assert replay.replay.towers[0].step.train_steps == best.steps
    assert not replay.has("training.screening_fraction")


def test_a_finalists_steps_follow_from_its_own_pace_and_a_slow_tower_is_passed_over(search):
    def pace(job, plan):
        return {3: 0.09, 4: 0.3}.get(job.candidate.config.promoted_from or job.trial_id, 0.06)

    workers = Paced(count=2, pace=pace, loss=lambda job: {3: 0.3, 4: 0.2}.get(job.trial_id, 0.5))
    first, second = finalists(search(workers, "--time_limit", "4m"))[:2]
    assert (second.candidate.parents, second.candidate.config.shortened_at) == ((3,), ())
    assert second.steps / first.steps == pytest.approx(0.06 / 0.09, rel=0.1)


@pytest.mark.parametrize(("with_flips", "flip"), [(0.43, 0.5), (0.6, 0)])
def test_finalists_are_mirrored_unless_that_has_clearly_harmed(search, with_flips, flip):
    workers = Paced(
        count=2, pace=at(0.06), loss=lambda job: with_flips if job.candidate.hparams["flip"] else 0.4
    )
    chosen = finalists(search(workers, "--time_limit", "4m"))[:2]
    assert [trial.candidate.hparams["flip"] for trial in chosen] == [flip, flip]
    assert chosen[0].candidate.architecture != chosen[1].candidate.architecture


def test_a_slow_tower_at_the_end_of_the_screening_is_shortened_and_leaves_its_worker_to_a_finalist(search):
    run = search(Paced(pace=lambda job, plan: 1 if job.trial_id == 6 else 0.06), "--time_limit", "4m")
    assert run.history.trials[6].candidate.config.shortened_at
    assert 0.06 * finalists(run)[0].steps > 160


@pytest.mark.parametrize(("limit", "shifts"), [("4m", (0.1,)), ("2h", (0.1, 0, 0.05))])
def test_brief_trials_search_only_the_regularizers_that_the_user_lists(search, limit, shifts):
    flags = "--time_limit", limit, "--max_trials", 4, "--set", "training.cutouts: [0, 0.5]"
    training = search(Paced(pace=at(0.1 if limit == "4m" else 0.02)), *flags).settings.training
    assert (training.shifts, training.cutouts) == (shifts, (0, 0.5))


def test_finalists_of_few_epochs_are_regularized_less_and_accept_less_harm_from_flips(search):
    workers = Paced(pace=at(0.06), loss=lambda job: 0.43 if job.candidate.hparams["flip"] else 0.4)
    finalist = finalists(search(workers, "--time_limit", "3m", "--set", "training.batch_size: 4"))[0]
    epochs, hparams = finalist.steps * 4 / 540, finalist.candidate.hparams
    assert (hparams["flip"], hparams["mixup"]) == (0, pytest.approx(0.6 * epochs / 45, rel=0.1))


def test_a_finalist_is_shortened_if_the_machine_slows_down(search):
    workers = Paced(pace=lambda job, plan: 0.12 if job.candidate.config.promoted_from else 0.06)
    finalist = finalists(search(workers, "--time_limit", "3m"))[0]
    assert (finalist.state, bool(finalist.candidate.config.shortened_at)) == ("completed", True)


def test_a_limit_on_trials_leaves_room_for_the_finalists(search):
    run = search(Paced(count=2, pace=at(0.06)), "--time_limit", "4m", "--max_trials", 8)
    assert [trial.id for trial in finalists(run)] == [7, 8]


def test_finalists_that_need_little_time_leave_the_rest_to_the_screening(search):
    run = search(Paced(pace=at(0.02)), "--time_limit", "3m", "--set", "training.screening_fraction: 0.1")
    assert 190 < finalists(run)[0].steps * 32 / run.folds().training_rows <= 200
    assert 0.6 < run.settings.training.screening_fraction < 0.7


def test_a_limit_that_is_too_short_to_screen_goes_to_the_first_towers(search):
    run = search(Paced(count=2, pace=at(0.25)), "--time_limit", "1m")
    assert not (finalists(run) or run.settings.has("training.screening_fraction"))
    assert 0.25 * run.history.trials[1].steps > 45


def test_a_search_that_runs_out_of_candidates_goes_on_to_its_finalists(search, in_tmp):
    towers = (f'user_suggestions {{ architecture: ["CONV_BN_{width}", "FLATTEN"] }}' for width in (16, 32))
    (in_tmp / "few.pbtxt").write_text(f"training {{ screening_fraction: 0.25 }} {' '.join(towers)}")
    workers = Paced(pace=at(0.06))
    assert 0.06 * finalists(search(workers, "--spec", "few.pbtxt", "--time_limit", "4m"))[0].steps > 160
    assert "Screening: trials are brief for" in workers.result.err


def test_a_finalist_that_is_somewhat_slow_stays_within_a_trials_time_limit(search):
    workers = Paced(pace=lambda job, plan: 0.075 if job.candidate.config.promoted_from else 0.06)
    assert (
        finalists(search(workers, "--time_limit", "4m", "--trial_time_limit", "1m"))[0].state == "completed"
    )


def test_a_student_trains_as_long_as_the_finalist_that_it_learns_from(search):
    workers = Paced(pace=at(0.06), loss=lambda job: 0.3 if job.candidate.config.promoted_from else 0.5)
    run = search(workers, "--time_limit", "4m")
    teacher = finalists(run)[0]
    student = distill_request(run.path, trial=teacher.id).spec.settings.replay.towers[-1]
    assert student.step.train_steps == teacher.steps > 10 * run.settings.training.train_steps


def test_with_the_screening_turned_off_only_two_towers_are_given(search):
    flags = "--time_limit", "4m", "--max_trials", 1, "--set", "training.screening_fraction: 0"
    assert len(search(Paced(pace=at(0.06)), *flags).settings.user_suggestions) == 2


def test_an_extended_search_trains_longer_finalists(search):
    (earlier, *_) = finalists(search(workers := Paced(pace=at(0.1)), "--time_limit", "2m"))
    run = search(Paced(pace=at(0.1), now=workers.now), "--time_limit", "6m")
    assert max(trial.steps for trial in finalists(run)) > 2 * earlier.steps


@pytest.mark.parametrize(("pace", "threads"), [(0.06, 1), (0.2, 4)])
def test_workers_are_merged_only_where_one_thread_would_give_too_few_epochs(search, pace, threads):
    workers = Paced(count=4, pace=lambda job, plan: pace / workers.resources[-1].threads ** 0.5)
    finalist = finalists(search(workers, "--time_limit", "3m", "--set", "training.batch_size: 4"))[0]
    assert (finalist.threads, finalist.state) == (threads, "completed")
    assert 115 < finalist.steps * pace / threads**0.5 < 135


def test_without_a_time_limit_the_field_has_no_effect_and_only_two_towers_are_given(search):
    run = search(
        workers := Paced(pace=at(0.001)), "--max_trials", 1, "--set", "training.screening_fraction: 0.5"
    )
    assert "screening_fraction has no effect without a time limit" in workers.result.err
    assert len(run.settings.user_suggestions) == 2


@pytest.mark.parametrize(
    ("cpu", "mixed_pace", "precision"),
    [(AMX, 0.15, "MIXED"), (AMX, 0.4, "FULL"), (AVX512, 0.15, "MIXED"), (AVX512, 0.245, "FULL")],
)
def test_a_cpu_with_bfloat16_is_timed_in_both_precisions(search, cpu, mixed_pace, precision):
    workers = Paced(pace=lambda job, plan: mixed_pace if plan.mixed_precision else 0.25)
    run = search(workers, "--time_limit", "70s", "--max_trials", 1, cpu=cpu)
    assert (run.settings.training.precision, workers.setup.plan.mixed_precision) == (
        precision,
        precision == "MIXED",
    )
    assert 55 < run.history.trials[1].steps * workers.pace(None, workers.setup.plan) < 65


@pytest.mark.parametrize(("cpu", "flags"), [(AVX2, ()), (AMX, ("--set", "training.precision: FULL"))])
def test_a_precision_that_is_given_or_emulated_is_not_timed(search, cpu, flags):
    workers = Paced(pace=lambda job, plan: 0.1 if plan.mixed_precision else 0.25)
    run = search(workers, "--time_limit", "70s", "--max_trials", 1, *flags, cpu=cpu)
    assert (run.settings.training.precision, workers.batches) == ("FULL", [[-1], [1]])


@pytest.mark.parametrize(("first", "later", "is_mixed"), [(AMX, AVX2, True), (AVX2, AMX, False)])
def test_without_a_limit_no_clock_decides_and_other_machines_keep_the_precision(
    search, cli, first, later, is_mixed
):
    search(workers := Paced(pace=at(0.001)), "--max_trials", 1, cpu=first)
    search(resumed := Paced(pace=at(0.001)), "--max_trials", 2, cpu=later)
    (replayed := Paced(pace=at(0.001))).run(cli, "replay", "run", "--trial", 1).ok()
    assert (workers.batches, resumed.batches) == ([[1]], [[2]])
    assert [one.setup.plan.mixed_precision for one in (workers, resumed, replayed)] == [is_mixed] * 3


@pytest.mark.parametrize(("xla_pace", "is_chosen"), [(0.001, True), (0.004, False)])
def test_a_long_search_times_xla_too(search, xla_pace, is_chosen):
    workers = Paced(pace=lambda job, plan: xla_pace if plan.compiles_convolutions else 0.002)
    run = search(workers, "--time_limit", "1h", "--max_trials", 1)
    assert run.settings.training.compile_convolutions == workers.setup.plan.compiles_convolutions == is_chosen
