"""Writes records to an MLflow tracking store. It is run as a script, and imports nothing of Phoenix.

Each line of its input is JSON: the store's URI, the search's id, and then the records of tracked_runs.py.
It answers each attempt at a record with a line of JSON, which is null or says what went wrong.
"""

import json
import os
import queue
import signal
import sys
import threading
import time
from typing import Any

_SEARCH, _TRIAL = "phoenix.search", "phoenix.trial"  # These tags identify a run in the store.
_LONGEST_PAUSE_SECONDS, _LAST_SECONDS = 60, 60
_DEFAULTS = {
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0",  # A repeated request could create a run twice.
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "30",
    "MLFLOW_ALLOW_FILE_STORE": "true",  # A user who names a folder means it.
    "MLFLOW_EXPERIMENT_NAME": "phoenix",
}


class Store:
    """Knows what the store has of one search, and adds only what differs from that."""

    def __init__(self, uri: str, search: str) -> None:
        from mlflow import MlflowClient

        # A database that is stopped while it makes its tables cannot be opened again.
        stops: list[int] = []
        if uri.startswith("sqlite"):
            signal.signal(signal.SIGTERM, lambda number, frame: stops.append(number))
        try:
            self._client, self._search = MlflowClient(uri), search
            self._experiment = os.environ.get("MLFLOW_EXPERIMENT_ID") or self._named_experiment()
        finally:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
            if stops:
                os._exit(0)
        self._runs: dict[str | None, dict[str, Any]] = {}  # by trial, and the search's own under None
        token = None
        while token != "":
            page = self._client.search_runs(
                [self._experiment], f"tags.`{_SEARCH}` = '{search}'", page_token=token
            )
            self._runs |= {run.data.tags.get(_TRIAL): _as_dict(run) for run in page}
            token = page.token or ""

    def _named_experiment(self) -> str:
        found = self._client.get_experiment_by_name(name := os.environ["MLFLOW_EXPERIMENT_NAME"])
        return found.experiment_id if found else self._client.create_experiment(name)

    def write(self, record: dict[str, Any]) -> None:
        from mlflow.entities import Metric, Param, RunTag

        trial, now = None if record["trial"] is None else str(record["trial"]), round(1000 * time.time())
        if trial not in self._runs:
            tags, start = {_SEARCH: self._search}, now
            if trial:
                tags |= {_TRIAL: trial, "mlflow.parentRunId": self._runs[None]["id"]}
                start -= round(1000 * record["metrics"]["seconds"])
            self._runs[trial] = _as_dict(
                self._client.create_run(self._experiment, start, tags, record["name"])
            )
        known = self._runs[trial]
        params = {key: value for key, value in record["params"].items() if key not in known["params"]}
        metrics, tags = (dict(record[part].items() - known[part].items()) for part in ("metrics", "tags"))
        self._client.log_batch(
            known["id"],
            [Metric(key, value, now, 0) for key, value in metrics.items()],
            [Param(*item) for item in params.items()],
            [RunTag(*item) for item in tags.items()],
            synchronous=True,
        )
        if record["status"] == "RUNNING":
            self._client.update_run(known["id"], "RUNNING")
        elif record["status"] != known["status"]:
            self._client.set_terminated(known["id"], record["status"])
        known |= {part: known[part] | record[part] for part in ("params", "metrics", "tags")}
        known["status"] = record["status"]


def _as_dict(run: Any) -> dict[str, Any]:
    return {"id": run.info.run_id, "status": run.info.status, **run.data.to_dictionary()}


def _reason(error: BaseException) -> str:
    """Returns the first line of the innermost error. The outer ones repeat the URI at length."""
    while cause := error.__cause__ or error.__context__:
        error = cause
    return (getattr(error, "strerror", None) or str(error).strip() or repr(error)).splitlines()[0].rstrip(".")


def _read(lines: "queue.SimpleQueue[Any]") -> None:
    for line in sys.stdin:
        lines.put(json.loads(line))
    signal.alarm(_LAST_SECONDS)  # The search has gone, and a store may hang for ever.
    lines.put(None)


def main() -> None:
    answers, lines = os.fdopen(os.dup(1), "w"), queue.SimpleQueue[Any]()
    os.dup2(2, 1)  # MLflow prints a link to each run.
    threading.Thread(target=_read, args=[lines], daemon=True).start()
    os.environ.update(_DEFAULTS | os.environ)
    import mlflow  # noqa: F401  This takes seconds, during which the search reads its data.

    uri, search, store = lines.get(), lines.get(), None
    for record in iter(lines.get, None) if search else ():
        pause = 1
        while True:
            try:
                store = store or Store(uri, search)
                store.write(record)
                break
            except Exception as error:  # Stores raise many kinds.
                print(json.dumps(_reason(error)), file=answers, flush=True)
                time.sleep(pause)
                store, pause = None, min(2 * pause, _LONGEST_PAUSE_SECONDS)
        print("null", file=answers, flush=True)


if __name__ == "__main__":
    main()
