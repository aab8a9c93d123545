"""Converts a TensorFlow function to ONNX, in the steps of `tf2onnx.convert.from_function`.

That function copies the whole graph before each pass of each optimiser, which takes most of its time. It also
spells every Einsum out in a dozen other operators, and then stores the weights twice.
"""

from typing import Any

from tf2onnx import convert, optimizer, tf_loader, tfonnx

from phoenix.system.lazy_keras import tf

_OPSET = 17


def to_onnx(function: Any) -> Any:
    """Returns the ONNX model for a function that has an input signature."""
    traced = function.get_concrete_function()
    inputs, outputs = (
        [x.name for x in xs if x.dtype != tf.resource] for xs in (traced.inputs, traced.outputs)
    )
    names = convert.tensor_names_from_structed(traced, inputs, outputs)
    frozen = tf_loader.from_function(traced, inputs, outputs)
    passes = {name: one for name, one in optimizer._get_optimizers().items() if name != "einsum_optimizer"}

    def converted(*, catch_errors: bool) -> Any:
        with tf.Graph().as_default() as source:
            tf.import_graph_def(frozen, name="")
            graph = tfonnx.process_tf_graph(
                source,
                continue_on_error=True,
                opset=_OPSET,
                input_names=inputs,
                output_names=outputs,
                tensors_to_rename=names,
            )
            graph = optimizer.optimize_graph(graph, catch_errors, passes)
            return graph.make_model("phoenix")

    try:
        return converted(catch_errors=False)
    except Exception:  # An optimiser has failed and spoilt the graph, so the copies are needed after all.
        return converted(catch_errors=True)
