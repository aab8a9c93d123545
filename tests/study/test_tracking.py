"""`--mlflow` logs a search once, and no store can stop it."""

import socket
import subprocess
import time
from pathlib import Path

import pytest
from helpers.scripted_training import SPACE, Script, Workers
from helpers.support import write_orchard

import phoenix
from phoenix.core.observer import Observer
from phoenix.runs.folder import Run
from phoenix.study import tracking
from phoenix.system.clock import Clock

PASSWORD = "s3cr%40t"


@pytest.fixture
def search(cli, in_tmp):
    write_orchard("rows.csv", 40)

    def search(*flags, script=lambda job: Script()):
        with pytest.MonkeyPatch.context() as patch:  # The scripted clock stands still during a real wait.
            patch.setattr(tracking, "time", REAL_TIME)
            for name in ("_MOST_SECONDS", "_FIRST_ANSWER_SECONDS", "_ANSWER_SECONDS"):
                patch.setattr(tracking, name, 300)  # A busy machine takes long to import MLflow.
            words = "search", "--data", "rows.csv", "--label", "grade", "--out", "run", "--set", SPACE
            return Workers(script).run(cli, *words, *flags)

    return search


class REAL_TIME:
    monotonic, sleep = time.monotonic, time.sleep


@pytest.fixture
def port():
    """Yields a socket on loopback, which refuses connections until it is told to listen."""
    with socket.socket() as own:
        own.bind(("127.0.0.1", 0))
        yield own


def uri_of(port, userinfo=f"me@s3cr.example:{PASSWORD}"):
    return f"http://{userinfo}@127.0.0.1:{port.getsockname()[1]}"


@pytest.mark.deploy
def test_a_resumed_search_adds_only_what_the_store_lacks(search, monkeypatch):
    def script(job):
        return Script(lost=("it crashed", False, True)) if job.trial_id == 2 else Script()

    search("--max_trials", 1).ok()
    for most in (3, 4):
        assert "MLflow" not in search("--max_trials", most, "--mlflow", "store", script=script).ok().err

    from mlflow import MlflowClient

    monkeypatch.setenv("MLFLOW_ALLOW_FILE_STORE", "true")
    client = MlflowClient("store")
    runs = client.search_runs([client.get_experiment_by_name("phoenix").experiment_id])
    (parent,) = (run for run in runs if "mlflow.parentRunId" not in run.data.tags)
    nested = {int(run.data.tags["phoenix.trial"]): run for run in runs if run is not parent}
    best, *_ = trials = phoenix.trials("run")
    assert len(runs) - 1 == len(nested) == len(trials) >= 4
    for trial in trials:
        run = nested[trial["id"]]
        assert run.data.tags["mlflow.parentRunId"] == parent.info.run_id
        assert run.info.status == ("FAILED" if trial["id"] == 2 else "FINISHED")
        assert run.data.metrics.get("validation_log_loss") == trial["objective"]
        assert run.data.params.items() >= {name: str(x) for name, x in trial["hparams"].items()}.items()
    assert len(client.get_metric_history(nested[1].info.run_id, "validation_log_loss")) == 1
    assert (parent.info.status, parent.data.tags["phoenix.winner"]) == ("FINISHED", str(best["id"]))
    assert parent.data.metrics["validation_log_loss"] == best["objective"]
    assert parent.data.metrics["estimate"] == Run(Path("run")).best_trial().estimate.value


def test_a_closed_port_gives_one_warning_without_the_password(search, port):
    done = search("--max_trials", 3, "--mlflow", uri_of(port)).ok()
    (warning,) = (line for line in done.err.splitlines() if "MLflow" in line)
    assert f"at http://127.0.0.1:{port.getsockname()[1]} is incomplete: Connection refused" in warning
    assert "Winner" in done.out
    stored = b"".join(file.read_bytes() for file in Path("run").rglob("*") if file.is_file())
    assert b"s3cr" not in stored + (done.out + done.err).encode()


@pytest.mark.parametrize("limit", [0, pytest.param(None, marks=pytest.mark.deploy)])
def test_a_hanging_store_does_not_hold_the_end_of_a_search(search, port, notes, monkeypatch, limit):
    search("--max_trials", 2).ok()
    monkeypatch.setattr(tracking, "_FIRST_ANSWER_SECONDS", 1 if limit is None else 300)
    port.listen()
    port.settimeout(300)
    started, start = [], subprocess.Popen
    monkeypatch.setattr(
        subprocess, "Popen", lambda *words, **how: started.append(start(*words, **how)) or started[0]
    )
    tracker = tracking.Tracker(uri_of(port), Observer())
    tracker.begin(Run(Path("run")), Clock(time.monotonic(), limit=limit))
    with port.accept()[0]:  # It takes the request, and never answers.
        time.sleep(1)
        before = time.monotonic()
        tracker.end(None)
        assert time.monotonic() - before < 1
        assert started[0].wait(20) < 0
    assert ["did not answer in time" in note for note in notes] == [True]
    assert "s3cr" not in str([notes, started[0].args])


@pytest.mark.parametrize(
    "uri", ["postgresql://ada:a/b@c@db/runs", "mysql://db/runs?user=ada&password=a%2Fb%40c&ssl=1"]
)
def test_a_job_script_stores_no_password(cli, in_tmp, uri):
    assert "a/b@c" in tracking.secrets_in(uri)
    refused = cli("submit", "--dry_run", "--", "search", "--data", "sklearn:iris", "--mlflow", uri).mistake()
    assert "would store the password" in refused
    assert "ada" not in refused


@pytest.mark.parametrize("userinfo", ["me@corp.example:hunter2", "hunter2", "hunter2:", ":hunter2"])
def test_all_userinfo_is_secret(cli, in_tmp, port, userinfo):
    uri = uri_of(port, userinfo)
    refused = cli("submit", "--dry_run", "--", "search", "--data", "sklearn:iris", "--mlflow", uri).mistake()
    assert "would store the password" in refused
    masked = tracking._masked(f"No answer in time from {uri}", uri)
    assert masked == f"No answer in time from {uri_of(port, '***')}"
    assert not tracking.secrets_in("sqlite:////home/me@corp/mlflow.db")


@pytest.mark.parametrize("address", ["127.0.0.1:{}", "localhost:{}/mlflow", "ada:hunter2@127.0.0.1:{}"])
def test_an_address_without_a_scheme_does_not_become_a_folder(search, port, address):
    refused = search("--mlflow", address.format(port.getsockname()[1])).mistake()
    assert "put http://" in refused
    assert "hunter2" not in refused
    assert [file.name for file in Path().iterdir()] == ["rows.csv"]


def test_a_missing_extra_is_named_before_any_training(search, without_mlflow):
    assert "pip install '.[mlflow]'" in search("--mlflow", "store").mistake()
    with pytest.raises(phoenix.UserError, match="needs MLflow"):
        phoenix.search("rows.csv", label="grade", out="run", mlflow="store")
    assert not Path("run").exists()
