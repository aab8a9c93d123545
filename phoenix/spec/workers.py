"""What a spec says of the workers."""

from phoenix.executors.resources import Wishes
from phoenix.spec.budget import budget
from phoenix.spec.generated.phoenix_spec_pb2 import PhoenixSpec


def wishes(spec: PhoenixSpec) -> Wishes:
    given = spec.resources
    return Wishes(
        given.workers or None,
        given.threads_per_worker or None,
        budget(spec).max_trials,
        given.gpus_per_worker if given.HasField("gpus_per_worker") else None,
        spec.use_synchronous_optimizer,
    )
