"""The shortcuts by which a long run is listed and resumed give what the plain ways give."""

import contextlib
import shutil

import numpy as np
import pytest
from helpers.landscapes import RATE, make, space
from helpers.scripted_training import Script, Workers, conduct
from helpers.support import FIXTURES

import phoenix
from phoenix.api import inspecting
from phoenix.core.candidate import Candidate
from phoenix.core.errors import UserError
from phoenix.runs.codecs import NODE
from phoenix.runs.folder import JOURNAL, Run
from phoenix.runs.journal import JournalWriter, read_journal
from phoenix.strategies.strategy import TrialResult

STORED_RUNS = sorted(str(file.parent.relative_to(FIXTURES)) for file in FIXTURES.rglob(JOURNAL))
RECORDS = [{"number": number, "text": "x" * 200} for number in range(1000)]  # They are read in four parts.


def assert_listed_as_its_history(path):
    leaderboard = Run(path).leaderboard()
    expected = [inspecting._table_row(trial, ["parameters"]) for trial in leaderboard]
    assert phoenix.trials(path, format="table")[1:] == expected
    for row, trial in zip(phoenix.trials(path), leaderboard, strict=True):
        assert row["graph"] == list(map(NODE.encode, trial.candidate.architecture.nodes))
        assert [tuple(tower.values()) for tower in row["towers"]] == [
            (tower.trial, list(tower.architecture), tower.share) for tower in trial.towers
        ]


@pytest.mark.parametrize("name", STORED_RUNS)
def test_a_stored_run_is_listed_as_its_history_has_it(name, tmp_path):
    assert_listed_as_its_history(shutil.copytree(FIXTURES / name, tmp_path / "run"))


@pytest.mark.parametrize("objective", ["loss", "accuracy"])
def test_so_are_ties_failures_a_dropped_ensemble_and_the_trials_of_a_killed_search(
    objective, tmp_path, monkeypatch
):
    scripts = {2: Script(lost=("it crashed", False)), 3: Script(loss=0.2), 4: Script(loss=0.2)}
    workers = Workers(lambda job: scripts.get(job.trial_id, Script(loss=0.3 + job.trial_id % 2 / 10)))
    run = conduct(tmp_path, monkeypatch, workers, "budget.max_trials: 6", f'objective: "{objective}"')[1]
    start = next(read_journal(run.path / JOURNAL))
    tied = {"state": "completed", "objective": run.find("3").objective, "metrics": run.find("3").metrics}
    with contextlib.closing(JournalWriter(run.path / JOURNAL)) as journal:
        for record in (
            start | {"event": "closed", "id": 0, "fields": tied},
            start | {"id": 7, "kind": "refit", "recipe": {"repeats": 3}},
            start | {"id": 8},
            start | {"id": 9},
            {"event": "changed", "id": 9, "fields": tied, "elapsed": 9},
            {"event": "closed", "elapsed": 9},
        ):
            journal.append(record)
            assert_listed_as_its_history(run.path)


@pytest.fixture
def journal(tmp_path):
    with contextlib.closing(JournalWriter(tmp_path / JOURNAL)) as writer:
        for record in RECORDS:
            writer.append(record)
    return tmp_path / JOURNAL


@pytest.mark.parametrize(
    "damage",
    [
        lambda text: text,
        lambda text: text.replace(b":700,", b":701,"),
        lambda text: text[:150_000] + bytes(4096) + text[154_096:],
        lambda text: text[:100_000] + text[200_000:],
        lambda text: text + b'{"crc":"12',
    ],
)
def test_each_record_of_a_long_journal_comes_once_wherever_it_is_damaged(journal, damage):
    journal.write_bytes(damage(whole := journal.read_bytes()))
    assert list(read_journal(journal)) == RECORDS
    JournalWriter(journal).close()
    assert journal.read_bytes() == whole


def test_records_that_have_been_read_are_never_joined_to_a_copy_that_differs_from_them(journal):
    lines = journal.read_bytes().splitlines(keepends=True)
    journal.write_bytes(b"".join([*lines[1:700], bytes(1000), *lines[700:]]))
    with pytest.raises(UserError, match="line 700, is missing or damaged"):
        list(read_journal(journal))


def test_many_results_at_once_are_ranked_as_they_are_one_at_a_time():
    rng, (at_once, in_turn) = np.random.default_rng(0), (make("random", space("AB")) for _ in range(2))
    for trial_id in rng.permutation(1500).tolist():
        result = TrialResult(trial_id, Candidate(("A",), {RATE.name: trial_id}), int(rng.integers(50)))
        at_once.tell(result)
        in_turn.tell(result)
        assert in_turn.ranking
    expected = sorted(at_once.history, key=lambda seen: (seen.loss, seen.trial_id))
    assert at_once.ranking == in_turn.ranking == expected


def test_many_candidates_are_encoded_as_each_is_alone():
    towers = [("A", "B", "A"), ("B", "UNLISTED", "A"), ("A", "B", "A")]
    candidates = [Candidate(tower, rate) for tower in towers for rate in ({}, {RATE.name: 0.0042})]
    assert list(map(tuple, space("AB").encode_all(candidates))) == list(map(space("AB").encode, candidates))
