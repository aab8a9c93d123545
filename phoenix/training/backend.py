"""The four things that `keras.ops` lacks: gradient, vectorise, loop and compile."""

import contextlib
from collections.abc import Callable
from typing import Any

import keras

Tensor = Any
Tree = Any  # tensors, in nested lists and tuples

loop: Callable[[Any, Any, Callable[[Tensor, Tree], Tree], Tree], Tree] = keras.ops.fori_loop
vectorize: Callable[[Callable[[Tree], Tree], Tree], Tree] = keras.ops.vectorized_map

HAS_DYNAMIC_SHAPES = keras.backend.backend() == "tensorflow"  # outside XLA

if keras.backend.backend() == "tensorflow":
    import tensorflow as tf

    def gradient(function: Callable[[Tree], tuple[Tensor, Tree]], weights: Tree) -> tuple[Tree, Tensor, Tree]:
        """The gradient of `function`'s first result, then both results."""
        with tf.GradientTape() as tape:
            tape.watch(weights)
            loss, extra = function(weights)
        gradients = tape.gradient(loss, weights, unconnected_gradients=tf.UnconnectedGradients.ZERO)
        return [tf.convert_to_tensor(part) for part in gradients], loss, extra

    def compile_function(function: Callable[..., Tree], *, xla: bool) -> Callable[..., Tree]:
        return tf.function(function, jit_compile=xla, autograph=False)

    def use_threads(threads: int) -> None:
        with contextlib.suppress(RuntimeError):  # a user's module has already started TensorFlow
            tf.config.threading.set_intra_op_parallelism_threads(threads)
            tf.config.threading.set_inter_op_parallelism_threads(1)

    def has_accelerator() -> bool:
        return bool(tf.config.list_physical_devices("GPU"))

elif keras.backend.backend() == "jax":
    import jax

    def gradient(function: Callable[[Tree], tuple[Tensor, Tree]], weights: Tree) -> tuple[Tree, Tensor, Tree]:
        (loss, extra), gradients = jax.value_and_grad(function, has_aux=True)(weights)
        return gradients, loss, extra

    def compile_function(function: Callable[..., Tree], *, xla: bool) -> Callable[..., Tree]:
        return jax.jit(function)  # JAX has no other compiler

    def use_threads(threads: int) -> None:
        """JAX offers no such setting."""

    def has_accelerator() -> bool:
        return jax.default_backend() != "cpu"

else:
    raise ImportError(f"Phoenix trains on TensorFlow or JAX, not KERAS_BACKEND={keras.backend.backend()}")
