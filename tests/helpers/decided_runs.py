"""Gives a released run's model the decisions that a search might have made, which spares the training."""

from contextlib import closing
from pathlib import Path

from helpers.released_runs import unpack
from phoenix.runs.codecs import encode_changes
from phoenix.runs.folder import JOURNAL, Run
from phoenix.runs.journal import JournalWriter


def unpack_decided(name, *decisions, spec="", trial="best"):
    """Unpacks the run, gives a trial a decision for each task, and adds fields to its spec."""
    unpack(name)
    run = Run(Path("run"))
    fields = encode_changes({"decisions": decisions})
    with closing(JournalWriter(run.path / JOURNAL)) as journal:
        journal.append({"event": "changed", "id": run.find(trial).id, "fields": fields, "elapsed": 1})
    Path("run/spec.pbtxt").write_text(Path("run/spec.pbtxt").read_text() + spec)
