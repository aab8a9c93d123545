"""Says which jobs train as dense networks. All others train through their Keras models."""

import numpy as np

from phoenix.core.candidate import Candidate
from phoenix.core.dataset import Dataset
from phoenix.core.schema import Schema
from phoenix.models.saved import SavedModel
from phoenix.training.dense.network import DenseNetwork
from phoenix.training.dense.state import STATE
from phoenix.training.jobs import Job, Plan


def is_dense(job: Job, data: Dataset, plan: Plan) -> bool:
    """Returns whether a job is a dense tower that learns alone, from the labels of a table in memory."""
    config = job.candidate.config
    return (
        plan.dense_kernels
        and DenseNetwork.can_describe(job.candidate, data.schema)
        and isinstance(data.inputs[data.schema.main_input.name], np.ndarray)
        and not (job.teacher or job.ensemble or config.input_from or config.synthetic_rows)
        and not (plan.mixed_precision or plan.is_synchronous)
        and all(name.endswith(STATE) for name in job.checkpoint or () if "/state/" in name)
    )


def can_predict(model: SavedModel, schema: Schema) -> bool:
    """Returns whether a trained model is a weighted mean of dense towers."""
    return not model.mixer and all(DenseNetwork.can_describe(one, schema) for one in model.candidates)


def is_timed_without_keras(candidate: Candidate, schema: Schema, plan: Plan) -> bool:
    """Returns whether the CPU's kernels give a tower's latency, wherever it trains."""
    is_wanted = plan.measures_latency and plan.has_only_dense_blocks and candidate.has_own_tower
    return is_wanted and plan.dense_kernels and DenseNetwork.can_describe(candidate, schema)
