"""Converts networks that cover every mobile block, runs them in TFLite Micro, and checks their estimates."""

import functools
from dataclasses import replace

import keras
import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as tflite
from helpers.schemas import schema_of

from phoenix.blocks.registry import all_blocks
from phoenix.core.architecture import ADD, Architecture, Node
from phoenix.core.candidate import Candidate
from phoenix.executors.keras_trainer import KerasTrainer
from phoenix.executors.messages import ConvertModel, MeasureModel
from phoenix.models.bags import build_bag
from phoenix.models.saved import SavedModel
from phoenix.models.sizes import Measurer
from phoenix.models.towers import build_tower, keras_inputs
from phoenix.serving.int8 import flatbuffer, interpreters
from phoenix.serving.int8.conversion import Unconvertible, device_network, network_input, to_int8
from phoenix.training.workspace import WorkspaceCache

pytestmark = pytest.mark.deploy
needs_micro = pytest.mark.skipif(not interpreters.has_micro(), reason="tflite-micro is not installed")


def graph(*blocks):
    """Each node reads the one before, and any that its parameter `also` names."""
    nodes = []
    for name, values in blocks:
        inputs = (len(nodes) - 1, *values.pop("also", ())) if nodes else ()
        nodes.append(Node(name, tuple(values.items()), inputs))
    return Candidate(Architecture.from_nodes(nodes))


RNG, TRAINER = np.random.default_rng(0), KerasTrainer(WorkspaceCache())
CASES = {
    "image": (
        schema_of((24, 24, 3), 5, "CNN", "uint8"),
        RNG.integers(30, 200, (16, 24, 24, 3), np.uint8),
        graph(
            ("CONV_2D", {"width": 12, "activation": "relu6"}),
            ("POOL_2D", {}),
            ("INVERTED_BOTTLENECK_2D", {"width": 12, "activation": "hard_swish"}),
            ("SEPARABLE_CONV_2D", {"width": 16, "stride": 2}),
            (ADD, {"also": [1]}),
            ("SQUEEZE_EXCITE", {}),
            ("GLOBAL_MAX_POOL", {}),
            ("PLATE_REDUCTION_FLATTEN", {}),
        ),
    ),
    "sound": (
        schema_of((33, 10, 1), 5, "CNN"),
        RNG.standard_normal((16, 33, 10, 1), np.float32),
        graph(
            ("CONV_1D", {"width": 16}),
            ("DILATED_CONV_1D", {"width": 16, "dilation": 4}),
            ("SEPARABLE_CONV_1D", {"width": 20, "stride": 2, "also": [0]}),
            ("INVERTED_BOTTLENECK_1D", {"width": 8, "expansion": 2}),
            ("POOL_1D", {"pooling": "average", "window": 4}),
            ("FLATTEN", {}),
            ("DENSE", {"width": 12}),
        ),
    ),
    "table": (schema_of((6,), 1), RNG.standard_normal((16, 6), np.float32), graph(("DENSE", {"width": 16}))),
}


def with_random_weights(candidate, schema):
    """Gives batch normalisation something to do, and makes all biases differ."""
    keras.utils.set_random_seed(0)
    variables, rng = build_tower(keras_inputs(schema), candidate, schema).variables, np.random.default_rng(0)
    weights = {name: one.numpy() + rng.uniform(-0.1, 0.1, (1, *one.shape)) for name, one in variables.items()}
    return SavedModel.of(candidate, weights)


@functools.cache
def converted(case):
    schema, rows, candidate = CASES[case]
    saved = with_random_weights(candidate, schema)
    return saved, to_int8(device_network(saved, schema), network_input(schema, rows))


def int8_rows(case):
    return interpreters.input_quantization(converted(case)[1]).quantize(network_input(*CASES[case][:2]))


def test_the_cases_cover_every_mobile_block():
    used = {name for *_, candidate in CASES.values() for name in candidate.architecture}
    assert used > {name for name, block in all_blocks().items() if block.group.startswith("mobile")}


@pytest.mark.parametrize("case", CASES)
def test_the_file_predicts_like_the_float_model(case):
    (schema, rows, _), (saved, file) = CASES[case], converted(case)
    expected = build_bag(saved, schema)(rows).numpy()
    logits = interpreters.output_quantization(file).dequantize(interpreters.run(file, int8_rows(case)))
    np.testing.assert_allclose(logits, expected, atol=0.05 * np.ptp(expected))


@needs_micro
@pytest.mark.parametrize("case", CASES)
def test_tflite_micro_gives_the_same_logits(case):
    file, rows = converted(case)[1], int8_rows(case)
    assert np.abs(interpreters.run_in_micro(file, rows) - interpreters.run(file, rows).astype(int)).max() <= 3


@pytest.mark.parametrize("case", CASES)
def test_the_file_has_only_integers_fixed_shapes_and_aligned_weights(case):
    file = converted(case)[1]
    model = flatbuffer.unpacked(file)
    tensors = model.subgraphs[0].tensors
    assert {tensor.type for tensor in tensors} == {tflite.TensorType.INT8, tflite.TensorType.INT32}
    assert all(tensor.shapeSignature is None and tensor.name is None for tensor in tensors)
    start = np.frombuffer(file, np.uint8).ctypes.data
    assert {(buffer.data.ctypes.data - start) % 16 for buffer in model.buffers[1:]} == {0}


@pytest.mark.parametrize("case", CASES)
def test_the_estimate_lists_the_files_operators_and_is_near_its_size(case):
    (schema, _, candidate), file, networks = CASES[case], converted(case)[1], []
    size = Measurer(schema, 1)(candidate, for_device=True, time=networks.append)
    assert [one[:3] for one in networks[0]] == [one[:3] for one in flatbuffer.network_of(file)]
    assert 1 <= size.size_bytes / len(file) < 1.1


def test_batch_norm_is_folded_into_dilated_and_temporal_convolutions():
    assert not {"MUL", "SPACE_TO_BATCH_ND"} & set(interpreters.operators(converted("sound")[1]))


def test_an_images_input_is_its_pixels_less_128_even_if_none_was_black_or_white():
    np.testing.assert_array_equal(int8_rows("image"), CASES["image"][1].astype(int) - 128)


@needs_micro
@pytest.mark.parametrize("case", CASES)
def test_the_estimates_of_the_arena_are_a_little_above_tflite_micros(case, monkeypatch):
    (schema, _, candidate), file = CASES[case], converted(case)[1]
    real, estimate = interpreters.arena_bytes(file), Measurer(schema, 1)(candidate, for_device=True).ram_bytes
    assert 1 <= estimate / real < 1.1
    monkeypatch.setattr(interpreters, "has_micro", lambda: False)
    assert interpreters.arena_bytes(file) == estimate


@needs_micro
@pytest.mark.parametrize("case", CASES)
def test_tflite_micro_runs_in_an_arena_of_the_reported_size_and_not_in_a_tenth_less(case):
    from tflite_micro import runtime

    arena = interpreters.arena_bytes(file := converted(case)[1])
    runtime.Interpreter.from_bytes(file, arena_size=arena).invoke()
    with pytest.raises(RuntimeError, match="allocate"):
        runtime.Interpreter.from_bytes(file, arena_size=arena * 9 // 10)


@pytest.mark.parametrize("case", ["image", "sound"])
def test_a_candidates_latency_is_near_that_of_its_file(case):
    (schema, _, candidate), file = CASES[case], converted(case)[1]
    request = MeasureModel(candidate, schema, 1, timed=True)
    pairs = [(TRAINER.measure(request).latency_seconds, interpreters.latency_seconds(file)) for _ in range(5)]
    estimate, real = np.min(pairs, axis=0)
    assert 0.67 < estimate / real < 1.5


def test_a_worker_converts_one_network_and_refuses_a_bag():
    (schema, rows, _), (saved, file) = CASES["table"], converted("table")
    size = TRAINER.convert(ConvertModel(saved, schema, rows, timed=True))
    assert (size.parameters, size.size_bytes) == (7 * 16 + 17, len(file))
    assert (size.ram_bytes, size.why_unconvertible) == (interpreters.arena_bytes(file), "")
    refused = TRAINER.convert(ConvertModel(replace(saved, towers=saved.towers * 2), schema, rows))
    assert "phoenix refit" in refused.why_unconvertible


def test_an_operator_that_tflite_micro_lacks_is_named():
    network = keras.Sequential([keras.Input((6,), 1), keras.layers.Dense(4, activation="gelu")])
    with pytest.raises(Unconvertible, match="the operator GELU"):
        to_int8(network, CASES["table"][1])
