"""Wraps what `keras.ops` lacks on TensorFlow and on JAX: gradients, compilation and devices."""

import contextlib
import functools
import os
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import keras
import numpy as np

from phoenix.core.arrays import Tensor
from phoenix.system import machine

Tree = Any  # tensors, in nested lists and tuples
# A mirror runs a function on each device's part. It sums the first results, and returns one device's second.
Mirror = Callable[[Callable[[Tree], tuple[Tree, Tree]], Sequence[Tree]], tuple[Tree, Tree]]

loop: Callable[[Any, Any, Callable[[Tensor, Tree], Tree], Tree], Tree] = keras.ops.fori_loop
vectorize: Callable[[Callable[[Tree], Tree], Tree], Tree] = keras.ops.vectorized_map

HAS_PLAIN_GRAPHS = keras.backend.backend() == "tensorflow"  # Outside XLA, shapes may vary.
_FIRST_WITH_BFLOAT16 = 8  # NVIDIA's compute capability
_AMDS_WITH_BFLOAT16 = re.compile(r"gfx(908|90a|9[4-9].|1[1-9]..)")
# A copy to a full GPU, and CUDA's libraries, report this in words of their own and as internal errors.
_OUT_OF_MEMORY = re.compile(
    "RESOURCE_EXHAUSTED|Dst tensor is not initialized|_ALLOC_FAILED|out.of.memory", re.IGNORECASE
)

if keras.backend.backend() == "tensorflow":
    import tensorflow as tf

    CUDNN_LAYERS: tuple[type[keras.Layer], ...] = keras.layers.LSTM, keras.layers.GRU

    def gradient(function: Callable[[Tree], tuple[Tensor, Tree]], weights: Tree) -> tuple[Tree, Tensor, Tree]:
        """Returns the gradient of `function`'s first result, and then both of its results."""
        with tf.GradientTape() as tape:
            tape.watch(weights)
            loss, extra = function(weights)
        gradients = tape.gradient(loss, weights, unconnected_gradients=tf.UnconnectedGradients.ZERO)
        # With batches of varying length, TensorFlow cannot infer the shape for a kernel of one input.
        pairs = zip(map(tf.convert_to_tensor, gradients), weights, strict=True)
        return [tf.ensure_shape(part, weight.shape) for part, weight in pairs], loss, extra

    def scan(function: Callable[[Tree, Tree], Tree], carried: Tree, stacked: Tree) -> Tree:
        """Passes `carried` through `function` with each slice of `stacked`, in a loop that has a gradient."""
        return tf.foldl(function, stacked, carried)

    def compile_function(function: Callable[..., Tree], *, xla: bool) -> Callable[..., Tree]:
        return tf.function(function, jit_compile=xla, autograph=False)

    def compile_inference(model: keras.Model) -> Callable[[Tensor], Tensor]:
        """Compiles the forward pass of a model with one input and fixed weights, for inputs of any size."""
        signature = [tf.TensorSpec(model.input_shape, model.inputs[0].dtype)]
        return tf.function(lambda x: model(x, training=False), signature, autograph=False)

    def use_threads(threads: int) -> None:
        with contextlib.suppress(RuntimeError):  # A user's module may have started TensorFlow.
            tf.config.threading.set_intra_op_parallelism_threads(threads)
            tf.config.threading.set_inter_op_parallelism_threads(count_accelerators() or 1)

    def count_accelerators() -> int:
        return len(tf.config.list_physical_devices("GPU"))

    def accelerator_name() -> str | None:
        return next((gpu.get("device_name", "a GPU") for gpu in _gpu_details()), None)

    def replica_devices() -> list[str]:
        """Lists the devices among which a step's rows can be divided."""
        found = tf.config.list_logical_devices("GPU") or tf.config.list_logical_devices("CPU")
        return [device.name for device in found]

    @functools.cache
    def across_devices(count: int) -> Mirror:
        """Returns a mirror over the first `count` devices."""
        strategy = tf.distribute.MirroredStrategy(replica_devices()[:count])

        def run(function: Callable[[Tree], tuple[Tree, Tree]], parts: Sequence[Tree]) -> tuple[Tree, Tree]:
            spread = strategy.experimental_distribute_values_from_function(
                lambda context: parts[context.replica_id_in_sync_group]
            )

            @tf.autograph.experimental.do_not_convert  # type: ignore[untyped-decorator]
            def on_a_device(part: Tree) -> tuple[Tree, Tree]:
                summands, rest = function(part)
                # One all-reduce sums all tensors among the devices. `strategy.reduce` would use the host.
                return tf.distribute.get_replica_context().all_reduce("SUM", summands), rest

            return strategy.experimental_local_results(strategy.run(on_a_device, (spread,)))[0]

        return run

    def has_bfloat16() -> bool:
        return any(gpu.get("compute_capability", (0,))[0] >= _FIRST_WITH_BFLOAT16 for gpu in _gpu_details())

    def _gpu_details() -> Iterator[dict[str, Any]]:
        """Yields the details of the first GPU, if there is one."""
        return map(tf.config.experimental.get_device_details, tf.config.list_physical_devices("GPU")[:1])

    def free_device_bytes() -> int | None:
        """Returns the memory that this worker can still use on its GPU, or None if that is unknown."""
        if not (gpus := tf.config.list_physical_devices("GPU")):
            return None
        # TensorFlow does not tell what is free, and the driver knows nothing of this worker's limit.
        used = tf.config.experimental.get_memory_info("GPU:0")
        limits = tf.config.get_logical_device_configuration(gpus[0]) or ()
        bounds = [(int(limit.memory_limit) << 20) - used["current"] for limit in limits]
        if (unreserved := machine.free_gpu_bytes()) is not None:
            bounds.append(unreserved + used["peak"] - used["current"])  # TensorFlow keeps freed memory.
        return min(bounds, default=None)

    def limit_memory(share: float) -> None:
        """Limits the worker to this share of its GPU. It must be called before the GPU is used."""
        if total := machine.gpu_bytes("total"):
            limit = tf.config.LogicalDeviceConfiguration(memory_limit=int(share * total) >> 20)
            for gpu in tf.config.list_physical_devices("GPU"):
                tf.config.set_logical_device_configuration(gpu, [limit])

    _MEMORY_ERRORS: tuple[type[Exception], ...] = MemoryError, tf.errors.ResourceExhaustedError

elif keras.backend.backend() == "jax":
    import jax

    CUDNN_LAYERS = (keras.layers.LSTM,)

    def gradient(function: Callable[[Tree], tuple[Tensor, Tree]], weights: Tree) -> tuple[Tree, Tensor, Tree]:
        (loss, extra), gradients = jax.value_and_grad(function, has_aux=True)(weights)
        return gradients, loss, extra

    def scan(function: Callable[[Tree, Tree], Tree], carried: Tree, stacked: Tree) -> Tree:
        return jax.lax.scan(lambda last, one: (function(last, one), None), carried, stacked)[0]

    def compile_function(function: Callable[..., Tree], *, xla: bool) -> Callable[..., Tree]:
        return jax.jit(function)  # JAX has no other compiler.

    def compile_inference(model: keras.Model) -> Callable[[Tensor], Tensor]:
        # The weights are arguments, since JAX would otherwise copy them into each program.
        weights = [
            [one.value for one in some] for some in (model.trainable_variables, model.non_trainable_variables)
        ]
        compiled = jax.jit(lambda weights, x: model.stateless_call(*weights, x, training=False)[0])
        return functools.partial(compiled, weights)

    def use_threads(threads: int) -> None:
        os.environ["PJRT_NPROC"] = str(threads)  # JAX reads this when it first computes.

    def count_accelerators() -> int:
        return 0 if jax.default_backend() == "cpu" else jax.local_device_count()

    def accelerator_name() -> str | None:
        return jax.local_devices()[0].device_kind if has_accelerator() else None

    def replica_devices() -> list[str]:
        raise NotImplementedError("use_synchronous_optimizer needs TensorFlow")

    def has_bfloat16() -> bool:
        if jax.default_backend() != "gpu":
            return jax.default_backend() == "tpu"
        capability = str(getattr(jax.devices()[0], "compute_capability", ""))  # "8.0", or AMD's "gfx90a"
        major = capability.partition(".")[0]
        if major.isdecimal():
            return int(major) >= _FIRST_WITH_BFLOAT16
        return bool(_AMDS_WITH_BFLOAT16.match(major))

    def free_device_bytes() -> int | None:
        memory = jax.devices()[0].memory_stats() or {}
        return memory["bytes_limit"] - memory["bytes_in_use"] if "bytes_limit" in memory else None

    def limit_memory(share: float) -> None:
        """Does nothing, because JAX reads its share from the worker's environment."""

    _MEMORY_ERRORS = (MemoryError,)

else:
    raise ImportError(f"Phoenix trains on TensorFlow or JAX, not KERAS_BACKEND={keras.backend.backend()}")


def has_accelerator() -> bool:
    return bool(count_accelerators())


def is_out_of_memory(error: Exception) -> bool:
    return isinstance(error, _MEMORY_ERRORS) or bool(_OUT_OF_MEMORY.search(str(error)))


def try_accelerators() -> None:
    """Raises an error unless each accelerator can run a tanh, a matrix product and a convolution."""
    for number in range(count_accelerators()):
        with keras.device(f"gpu:{number}") if HAS_PLAIN_GRAPHS else contextlib.nullcontext():
            ones = keras.ops.tanh(keras.ops.convert_to_tensor(np.ones((2, 2, 2, 2), np.float32)))
            keras.ops.convert_to_numpy(keras.ops.conv(keras.ops.matmul(ones, ones), ones))
