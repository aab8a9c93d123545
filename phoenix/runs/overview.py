"""Reads only what the table of `phoenix trials` shows, which is far quicker than a long run's history."""

from collections.abc import Callable
from dataclasses import dataclass
from operator import attrgetter
from typing import Any

from phoenix.core.candidate import Candidate
from phoenix.core.codecs import shared
from phoenix.core.trial import CLOSING
from phoenix.runs.codecs import decode_candidate
from phoenix.runs.folder import JOURNAL, KILLED, Run
from phoenix.runs.journal import read_journal
from phoenix.runs.lock import is_locked

_COPIED = "state", "reason", "objective", "parameters", "steps"


@dataclass(slots=True)
class Overview:
    """Holds a few of a trial's fields."""

    id: int
    description: str  # of its candidate
    is_refit: bool
    state: str = "running"
    reason: str | None = None
    objective: float | None = None
    log_loss: float = 0
    parameters: int | None = None
    steps: int = 0
    seconds: float = 0  # in all


def overviews(run: Run, describe: Callable[[Candidate], str]) -> list[Overview]:
    """Lists the trials as `Run.leaderboard` does, except that it never puts a device's refit first.

    `describe` gets each distinct candidate once, without its hyperparameters and its parents.
    """
    is_live = is_locked(run.path)  # This comes first, in case the search ends while it is being read.
    found = _read(run, describe)
    scored = [one for one in found if one.objective is not None]
    scored.sort(key=attrgetter("log_loss"))  # Two sorts by numbers are far quicker than one by tuples.
    scored.sort(key=attrgetter("objective"), reverse=run.objective.maximize)
    for one in () if is_live else found:
        if one.state == "running":
            one.state, one.reason = "interrupted", KILLED
    return scored + sorted((one for one in found if one.objective is None), key=lambda one: one.is_refit)


def _read(run: Run, describe: Callable[[Candidate], str]) -> list[Overview]:
    """Returns the trials by their ids, and then the closing ensemble."""

    @shared
    def description(stored: list[Any]) -> str:
        return describe(decode_candidate(*stored))

    found: dict[int, Overview] = {}
    for record in read_journal(run.path / JOURNAL):
        if kind := record.get("kind"):
            text = description([kind, record["architecture"], record.get("recipe"), {}, []])
            found[record["id"]] = Overview(record["id"], text, kind == "refit")
        elif record["event"] == "closed":
            found.pop(CLOSING, None)
        if fields := record.get("fields"):
            one = found[record["id"]]
            for key in _COPIED:
                if key in fields:
                    setattr(one, key, fields[key])
            if "metrics" in fields:
                one.log_loss = fields["metrics"].get("log_loss") or 0
            if "seconds" in fields:
                one.seconds = sum(fields["seconds"].values())
    closing = found.pop(CLOSING, None)
    return [*found.values(), *filter(None, [closing])]
