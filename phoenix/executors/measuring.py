"""Models are measured in a separate process, because that needs Keras and must not wait for a trial."""

from collections.abc import Hashable, Sequence

from phoenix.core.arrays import Array
from phoenix.core.candidate import Candidate, program_of
from phoenix.core.errors import ResumableError
from phoenix.core.schema import Schema
from phoenix.executors.messages import ConvertModel, MeasureModel
from phoenix.executors.process import WorkerProcess
from phoenix.executors.resources import NO_GPUS, WorkerResources
from phoenix.models.saved import SavedModel
from phoenix.space.limits import ModelSize

_TIMEOUT_SECONDS = 120


class MeasuringProcess:
    """Measures candidates and remembers the answers, and converts trained networks."""

    def __init__(self, modules: Sequence[str]) -> None:
        self._modules = modules
        self._known: dict[Hashable, ModelSize] = {}
        self._is_ready = False
        self._start()

    def close(self) -> None:
        self._process.end()

    def measure(
        self,
        schema: Schema,
        steps: int,
        candidate: Candidate,
        *,
        for_device: bool = False,
        timed: bool = False,
    ) -> ModelSize:
        """Counts parameters and FLOPs. `for_device` adds the int8 file's estimate, and `timed` its latency.

        The size is empty for a tower that cannot be built, whose trial then fails and says why.
        """
        key = schema, steps, program_of(candidate), for_device, timed
        if key not in self._known:
            self._known[key] = (
                self._ask(MeasureModel(candidate, schema, steps, for_device, timed)) or ModelSize()
            )
        return self._known[key]

    def convert(
        self, saved: SavedModel, schema: Schema, encoded_rows: Array, *, timed: bool = False
    ) -> ModelSize:
        """Converts a trained network, calibrated on the rows, and returns the figures of the real file."""
        crashed = ModelSize(why_unconvertible="the converter crashed or hung")
        return self._ask(ConvertModel(saved, schema, encoded_rows, timed)) or crashed

    def _ask(self, request: MeasureModel | ConvertModel) -> ModelSize | None:
        """Returns the answer, or None if a user's block crashed or hung. The process is then replaced."""
        if not self._is_ready and not self._receive():
            _, reason = self._process.end()
            raise ResumableError(f"The process that measures towers could not start: {reason}.")
        self._is_ready = True
        self._process.send(request)
        if (size := self._receive()) is None:
            self.close()
            self._start()
        return size if isinstance(size, ModelSize) else None

    def _start(self) -> None:
        self._process, self._is_ready = WorkerProcess(WorkerResources(1, NO_GPUS), self._modules), False

    def _receive(self) -> object:
        """Returns the next message, or None if the process has crashed or hung."""
        connection = self._process.connection
        try:
            return connection.recv() if connection.poll(_TIMEOUT_SECONDS) else None
        except (EOFError, OSError):
            return None
