"""Loads a search's data, with the preprocessing of an earlier run wherever its decisions still hold."""

import functools
import os
from dataclasses import replace
from pathlib import Path

from phoenix.data.storage import Cache
from phoenix.features.loading import EarlierRun, LoadedData, load_data
from phoenix.features.pipeline import Pipeline
from phoenix.planning.encoder_choice import EncoderChooser, without_unread_encoders
from phoenix.planning.request import Request
from phoenix.runs import resuming
from phoenix.runs.folder import Run
from phoenix.spec.encodings import searched_encodings
from phoenix.spec.problem import data_options
from phoenix.spec.settings import Settings
from phoenix.system.caches import user_cache_folder
from phoenix.system.memory import WorkerMemory


def load(
    request: Request, settings: Settings, memory: WorkerMemory, resumed: Run | None, chooser: EncoderChooser
) -> LoadedData:
    """Reads the data once. The preprocessing is fitted only if no run has stored one for this data.

    A later release might fit it otherwise, so a resumed run and a student always reuse the stored one. A
    replay reuses it if the data, and the settings by which it is read, are the same.
    """
    options, cache, run = data_options(settings), cache_of(settings, memory), resumed or request.source
    read = functools.partial(
        load_data, encodings=searched_encodings(settings), detects_splits=not request.splitter
    )
    if not run:
        return read(options, cache, add_inputs=chooser)
    pipeline = run.preprocessing(Pipeline.from_json)
    chooser, pipeline = replace(chooser, known=pipeline.encoders), without_unread_encoders(pipeline, settings)
    is_replay = not (resumed or request.teacher)
    if is_replay and not resuming.reads_data_alike(run, settings):
        return read(pipeline.repeating(options), cache, add_inputs=chooser)
    earlier = EarlierRun(run.manifest.fingerprints, run.scored_rows())
    return read(options, cache, pipeline, earlier, only_if_same_data=is_replay, add_inputs=chooser)


def cache_of(settings: Settings, memory: WorkerMemory) -> Cache:
    """Returns the folder for what does not fit in memory, and for what later runs can use again."""
    folder = os.path.expanduser(settings.resources.cache_dir or user_cache_folder())
    return Cache(Path(folder).absolute(), memory.for_data)
