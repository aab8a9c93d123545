"""Logs a search to an MLflow tracking store, through a process of its own, so that no store can delay it."""

import contextlib
import json
import logging
import os
import queue
import re
import subprocess
import sys
import threading
import time
import uuid
from collections import deque
from pathlib import Path
from urllib.parse import unquote

from phoenix.core.codecs import Record
from phoenix.core.observer import Observer, Status
from phoenix.core.trial import Trial
from phoenix.runs.folder import TRACKING_ID, Run
from phoenix.study.tracked_runs import search_record, trial_record
from phoenix.system.clock import Clock
from phoenix.system.files import write_text
from phoenix.system.mlflow_extra import NO_TELEMETRY

logger = logging.getLogger(__name__)

# The end of a search waits this long at most: in all, for the store's first answer, and for each later one.
_MOST_SECONDS, _FIRST_ANSWER_SECONDS, _ANSWER_SECONDS = 30.0, 10.0, 2.0
_OVERTIME_SECONDS = 1.0  # At the time limit, a store that has kept up gets this long for the winner.
# A user's name may be a token, and either part may hold any character, so all up to the last @ is secret.
_USERINFO = re.compile(r"\A(?!file:|sqlite\b)([^/]*//)(.*)@", re.DOTALL)
_SECRET_OPTION = re.compile(r"(?:pass\w*|pwd|token|secret|key)=([^&;]+)", re.IGNORECASE)


def secrets_in(uri: str) -> list[str]:
    """Lists the users' names, passwords and tokens in a URI, as they are written there and decoded."""
    found = [match[2] for match in _USERINFO.finditer(uri)]
    found += [part for userinfo in found for part in userinfo.split(":", 1)]
    found += _SECRET_OPTION.findall(uri) + _SECRET_OPTION.findall(unquote(uri))
    found += [piece for secret in found for piece in re.split("[/?#@:]", secret)]  # A parser may cut there.
    return [form for secret in found if secret for form in (secret, unquote(secret))]


def _masked(text: str, uri: str) -> str:
    """Hides a URI's secrets, in either case. One of a few letters is not looked for inside words."""
    for secret in sorted(secrets_in(uri), key=len, reverse=True):
        pattern = re.escape(secret) if len(secret) > 3 else rf"(?<!\w){re.escape(secret)}(?!\w)"
        text = re.sub(pattern, "***", text, flags=re.IGNORECASE)
    return text


class Tracker(Observer):
    """Passes a study's events on to another observer, and its trials to the store."""

    def __init__(self, uri: str, observer: Observer) -> None:
        self._uri, self._observer = uri, observer
        self._search: tuple[Run, Clock] | None = None
        self._sent: dict[object, Record] = {}
        self._lines = queue.SimpleQueue[bytes]()
        self._unanswered = deque[float]()  # when each record that the store has yet to take was sent
        self._answered_at, self._error, self._has_warned = 0.0, "", False
        self._process = subprocess.Popen(
            [sys.executable, "-P", Path(__file__).with_name("tracking_process.py")],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | NO_TELEMETRY,
            start_new_session=True,  # Ctrl-C is for the search, whose last trials are then logged.
        )
        self._lines.put(_as_line(uri))  # Other users could read a command line.
        for work in (self._write, self._read):
            threading.Thread(target=work, daemon=True).start()

    def begin(self, run: Run, clock: Clock) -> None:
        """Logs the search, and whatever earlier commands have left unlogged. The run must be locked."""
        if not (file := run.path / TRACKING_ID).exists():
            write_text(file, uuid.uuid4().hex)
        self._lines.put(_as_line(file.read_text("ascii", "replace").strip()))
        self._search = run, clock
        self._send(search_record(run, "RUNNING"))
        for trial in run.history.trials.values():
            self._send(trial_record(run, trial))

    def on_training_begin(self) -> None:
        self._observer.on_training_begin()

    def on_update(self, status: Status) -> None:
        self._observer.on_update(status)
        if self._error:
            self._warn(self._error)

    def on_trial_end(self, trial: Trial, status: Status) -> None:
        self._observer.on_trial_end(trial, status)
        if self._search:
            self._send(trial_record(self._search[0], trial))

    def stop_requests(self) -> int:
        return self._observer.stop_requests()

    def end(self, error: type[BaseException] | None, *details: object) -> None:
        """Logs the winner, waits for a store that is answering, and ends the process. It is an `__exit__`."""
        try:
            if self._search:
                run, clock = self._search
                for trial in (*run.history.everything(), *run.history.refits.values()):
                    self._send(trial_record(run, trial))
                has_failed = error or not run.best_trial()
                self._send(
                    search_record(
                        run, "KILLED" if self.stop_requests() else "FAILED" if has_failed else "FINISHED"
                    )
                )
                self._wait(clock)
        finally:
            self._lines.put(b"")
            self._process.terminate()

    def _wait(self, clock: Clock) -> None:
        overtime = _OVERTIME_SECONDS * (self._silence() < _OVERTIME_SECONDS)
        deadline, stops = (
            time.monotonic() + min(max(clock.left(), overtime), _MOST_SECONDS),
            self.stop_requests(),
        )
        while self._unanswered:
            patience = _ANSWER_SECONDS if self._answered_at else _FIRST_ANSWER_SECONDS
            is_late = time.monotonic() > deadline or self._silence() > patience
            if self._error or is_late or self.stop_requests() > stops:
                return self._warn(self._error or "it did not answer in time")
            time.sleep(0.02)

    def _silence(self) -> float:
        """Returns how long the store has been working on one record."""
        with contextlib.suppress(IndexError):
            return time.monotonic() - max(self._unanswered[0], self._answered_at)
        return 0

    def _send(self, record: Record) -> None:
        if self._sent.get(record["trial"]) != record:
            self._sent[record["trial"]] = record
            self._unanswered.append(time.monotonic())
            self._lines.put(_as_line(record))

    def _warn(self, reason: str) -> None:
        if self._has_warned:
            return
        self._has_warned, store = True, _USERINFO.sub(r"\1", self._uri).partition("?")[0]
        store, reason = _masked(store, self._uri), _masked(reason, self._uri)
        logger.warning(
            f"Logging to MLflow at {store} is incomplete: {reason[:200]}. The search is not affected, "
            "and running the same command again logs what is missing."
        )

    def _write(self) -> None:
        assert self._process.stdin
        with contextlib.suppress(OSError), self._process.stdin as pipe:
            for line in iter(self._lines.get, b""):
                pipe.write(line)
                pipe.flush()

    def _read(self) -> None:
        """Takes the process's answer to each attempt at a record, which is null or an error."""
        assert self._process.stdout
        with self._process.stdout as pipe:
            for error in map(json.loads, pipe):
                self._error, self._answered_at = error or "", time.monotonic()
                if not error:
                    self._unanswered.popleft()
        self._error = f"its client ended with code {self._process.wait()}"


def _as_line(value: object) -> bytes:
    return json.dumps(value).encode() + b"\n"
