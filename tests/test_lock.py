"""One writer a run folder, whatever its file system makes of locks."""

import errno
import fcntl
import os
import socket
import time

import pytest
from scripted import Script, Workers, conduct

from phoenix.errors import ResumableError, UserError
from phoenix.runs import lock
from phoenix.runs.folder import Run
from phoenix.runs.lock import LOCK_FILE, RunLock, is_locked


@pytest.fixture(autouse=True)
def short_lease(monkeypatch):
    monkeypatch.setattr(lock, "RENEWAL_SECONDS", 0.02)
    monkeypatch.setattr(lock, "LEASE_SECONDS", 1)


@pytest.fixture(params=["shared", "kept to each host", "absent"])
def locks(request, monkeypatch):
    def absent(*_):
        raise OSError(errno.ENOLCK, "No locks available")

    if request.param != "shared":
        monkeypatch.setattr(fcntl, "flock", absent if request.param == "absent" else lambda *_: None)


def held_elsewhere(folder, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(socket, "gethostname", lambda: "node7")
        return RunLock(folder)


def test_a_second_search_on_this_host_is_refused_while_the_first_lives(tmp_path):
    first = RunLock(tmp_path)
    with pytest.raises(UserError, match=f"Another search is running .*process {os.getpid()}"):
        RunLock(tmp_path, pytest.fail)
    first.release()
    RunLock(tmp_path, pytest.fail).release()


def test_a_dead_process_of_this_host_is_not_waited_for(tmp_path):
    (tmp_path / LOCK_FILE).write_text(f"process 1 on {socket.gethostname()}\nabc\n")
    assert not is_locked(tmp_path)
    RunLock(tmp_path, pytest.fail).release()


def test_a_search_that_lives_on_another_host_is_respected(tmp_path, monkeypatch, locks):
    theirs = held_elsewhere(tmp_path, monkeypatch)
    assert is_locked(tmp_path)
    with pytest.raises(UserError, match="on node7"):
        RunLock(tmp_path)
    theirs.require_held()
    theirs.release()
    assert not is_locked(tmp_path)
    RunLock(tmp_path, pytest.fail).release()


def test_the_lock_of_a_dead_host_is_taken_over_though_the_server_keeps_it(tmp_path, monkeypatch, locks):
    theirs, notes = held_elsewhere(tmp_path, monkeypatch), []
    theirs._released.set()  # its pulse stops, and its file stays open
    theirs._renewer.join()
    ours = RunLock(tmp_path, notes.append)
    assert "node7" in notes[0]
    with pytest.raises(ResumableError, match="taken by another search"):
        theirs.require_held()
    theirs.release()
    ours.require_held()
    ours.release()


def test_a_lease_that_ended_long_ago_is_not_waited_for(tmp_path):
    (tmp_path / LOCK_FILE).write_text("process 1 on node7\nabc\n")
    os.utime(tmp_path / LOCK_FILE, (0, time.time() - 3600))
    assert not is_locked(tmp_path)
    RunLock(tmp_path, pytest.fail).release()


def test_a_search_that_lost_its_lock_writes_nothing_more(tmp_path, monkeypatch):
    def script(job):
        if job.trial_id == 2:
            (tmp_path / "run" / LOCK_FILE).write_text("process 1 on node7\nabc\n")
        return Script()

    with pytest.raises(ResumableError, match="node7"):
        conduct(tmp_path, monkeypatch, Workers(script), "budget.max_trials: 3")
    assert Run(tmp_path / "run").history.finish_order == [1]
    assert len(list(tmp_path.glob("run/weights/*"))) == 1
