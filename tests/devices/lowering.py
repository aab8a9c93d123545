"""Lowers the trainer's programs for a GPU, on a machine without one, and prints what went wrong as JSON.

A process has one back end, so this runs as a program: [KERAS_BACKEND=jax] python lowering.py

JAX exports each program for CUDA. TensorFlow traces it while Keras believes in a GPU, and XLA then translates
the graph, which fails for any operation that it does not support.
"""

import importlib
import json
import tempfile
from dataclasses import replace
from pathlib import Path

from phoenix.system.loading import load_keras_quickly

load_keras_quickly()

import keras
import numpy as np
from helpers.dense_towers import EVERY_LAYER, dense_table
from helpers.schemas import schema_of
from helpers.tiny_encoders import WRITERS

from phoenix.blocks.registry import all_blocks
from phoenix.core.architecture import WEIGHTS_OF, Architecture, Node
from phoenix.core.candidate import Candidate
from phoenix.core.dataset import Dataset, Split
from phoenix.core.errors import describe
from phoenix.core.schema import InputField
from phoenix.core.wiring import EMBEDDING_BAG, JOIN, EncoderOutput
from phoenix.encoders.hub import fetch
from phoenix.features.registry import PRETRAINED_TRANSFORMS
from phoenix.training import backend, evaluate
from phoenix.training.config import ProgramConfig
from phoenix.training.fold_model import bag_of
from phoenix.training.jobs import Job, Plan
from phoenix.training.masked.stack import MaskedStacks
from phoenix.training.phases import PhaseTimes
from phoenix.training.resident import ResidentData
from phoenix.training.workspace import WorkspaceCache

ROWS, STEPS = 16, 6
# For each kind of input: its schema, its kind of block, and hyperparameters that add operations.
PROBLEMS = {
    "table": (
        schema_of((4,), 2, numbers=(0, 1, 2), categories=((3, 5),), category_width=4),
        "dense",
        {"number_embedding": "both", "shared_members": 2, "weight_averaging": 0.2, "gradient_max_norm": 1.0},
    ),
    "images": (
        schema_of((16, 16, 3), 2, "CNN", "uint8"),
        "image",
        {"shift": 0.1, "flip": 0.5, "cutout": 0.2, "mixup": 0.5, "optimizer": "muon"},
    ),
    "series": (schema_of((3,), 2, "RNN_LAST_ACTIVATIONS"), "sequence", {"time_mask": 0.1}),
    "text": (schema_of((1,), 2, "RNN_LAST_ACTIVATIONS", "int32", (9,)), None, {}),
}


def towers():
    """Between them they hold the first block of every family."""
    firsts = {}
    for name, block in all_blocks().items():
        firsts.setdefault((block.kind, block.group), name)
    flattens = [name for (kind, _), name in firsts.items() if kind == "flatten"]
    for problem, (_, wanted, _) in PROBLEMS.items():
        blocks = [name for (kind, _), name in firsts.items() if kind == wanted]
        yield problem, (*blocks, *flattens[: wanted == "image"]) or ("SEQUENCE_SUMMARY",)


def lower_with_jax(function, arguments):
    import jax

    exported = jax.export.export(jax.jit(function), platforms=["cuda"])(*arguments)
    assert "custom_call @cudnn" not in exported.mlir_module()


def lower_with_tensorflow(function, arguments):
    import tensorflow as tf

    arguments = keras.tree.map_structure(
        lambda value: value if value is None else tf.convert_to_tensor(value), arguments
    )
    compiled = tf.function(function, jit_compile=True, autograph=False)
    compiled.experimental_get_compiler_ir(*arguments)(stage="hlo_serialized")


def pretend_there_is_a_gpu(lowered):
    """Compiling then only lowers, and adds the function's name to `lowered`."""
    name = keras.backend.backend()
    importlib.import_module(f"keras.src.backend.{name}.rnn")._is_gpu_available = lambda: True
    backend.count_accelerators = lambda: 1
    backend.has_bfloat16 = lambda: True  # so images and sequences train in it, and are validated in float32

    def compile_function(function, *, xla):
        def lower(*arguments):
            assert xla, "the program would run outside XLA"
            (lower_with_jax if name == "jax" else lower_with_tensorflow)(function, arguments)
            lowered.append(function.__name__)
            return (arguments[0], np.zeros(2)) if function.__name__ == "_train" else np.zeros((2, 2, 2))

        return lower

    backend.compile_function = compile_function


def chains():
    """Yields the name, the schema, the blocks and the hyperparameters of each tower on one input."""
    for problem, blocks in towers():
        yield problem, PROBLEMS[problem][0], blocks, PROBLEMS[problem][2]


def graphs(folder):
    """Yields the same for a graph of every block that joins inputs, and for fine-tuning each modality."""
    kinds = {kind.modality: kind for kind in PRETRAINED_TRANSFORMS.values()}
    fields, outputs = [], []
    for name, size in (("bert", STEPS), ("dinov2", 32), ("mobilenet", 32), ("whisper", 3200)):
        encoder = fetch(WRITERS[name](Path(folder, name)))
        fields.append(kinds[encoder.modality](encoder, size, name=name, may_be_missing=True).field)
        outputs.append(EncoderOutput(name, encoder.network.depth, encoder.network.poolings[0]))
    schema = replace(schema_of((4,), 2), inputs=tuple(fields))
    nodes = [*(output.node for output in outputs), Node(JOIN, inputs=tuple(range(len(outputs))))]
    tuning = {"tuned_blocks": 2, "encoder_learning_rate_scale": 0.1}
    yield "fine-tuning", schema, Architecture.from_nodes(nodes), tuning

    photos = (InputField(name, "image", "image", (8, 8, 3), "uint8", may_be_missing=True) for name in "ab")
    ngrams = InputField("ngrams", "ngrams", "table", (5,), "int32", (9,))
    nodes = [
        outputs[0].node,
        Node(EMBEDDING_BAG, (("width", 4),), ("ngrams",)),
        Node("CONV_BN_16", (), ("a",)),
        Node("CONV_BN_16", ((WEIGHTS_OF, 2),), ("b",)),
        Node(JOIN, inputs=(0, 1, 2, 3)),
    ]
    inputs = outputs[0].field(schema), ngrams, *photos
    yield "joined", replace(schema, inputs=inputs), Architecture.from_nodes(nodes), {}


def lower(schema, architecture, hparams):
    inputs = {
        field.name: np.ones((ROWS, *[STEPS] * field.is_sequence, *field.shape), field.dtype)
        for field in schema.inputs
    }
    labels = np.arange(ROWS, dtype=np.int32) % 2
    data = ResidentData(
        Dataset(schema, inputs, labels, np.ones(ROWS, np.float32), Split.from_fold_of_row(labels))
    )
    hparams = {"optimizer": "adam", "learning_rate": 0.01, "dropout_rate": 0.1} | hparams
    shape = ProgramConfig.of(Job(1, Candidate(architecture, hparams), 1), schema)
    plan, cache, phase = Plan(8, 4, 8), WorkspaceCache(), PhaseTimes()
    layout = evaluate._JobGroup(shape, data, plan, 1 << 30, cache, print).layout(2, phase)
    cache.lookup(layout, data.examples, phase)


def lower_masked(architecture, hparams):
    data, plan = ResidentData(dense_table()), Plan(8, 4, 8)
    job = Job(1, Candidate(architecture, {"optimizer": "muon", "learning_rate": 0.01} | hparams), 1)
    MaskedStacks(data, 1 << 30, 2, PhaseTimes()).add(bag_of(job, data, plan), plan)


def main():
    lowered, results = [], {}
    pretend_there_is_a_gpu(lowered)
    with tempfile.TemporaryDirectory() as folder:
        masked = "masked", None, EVERY_LAYER, {"shared_members": 2}
        for problem, schema, architecture, hparams in (*chains(), *graphs(folder), masked):
            lowered.clear()
            try:
                lower(schema, architecture, hparams) if schema else lower_masked(architecture, hparams)
                error = None
            except Exception as raised:
                error = describe(raised)
            results[problem] = {"blocks": architecture, "lowered": sorted(lowered), "error": error}
    print(json.dumps(results))


if __name__ == "__main__":
    main()
