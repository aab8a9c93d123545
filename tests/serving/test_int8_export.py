"""An int8 export runs on a device as the manual says, and is never worse or larger than it has to be."""

import json
import subprocess
from pathlib import Path

import keras
import numpy as np
import pandas as pd
import pytest
from helpers.made_up_data import tone
from helpers.support import SMALL, orchard
from scipy.io import wavfile
from scipy.special import softmax

import phoenix
from phoenix.features.targets.classes import ClassTarget
from phoenix.features.targets.tasks import FittedTask, Targets
from phoenix.features.transforms.audio import AudioTransform
from phoenix.serving.int8 import conversion, fine_tuning, interpreters

pytestmark = [pytest.mark.deploy, pytest.mark.usefixtures("in_tmp", "trained_here")]

AWKWARD_LABELS = ['say "no" \\', "what??/ */ /* é1", "東京\n😀"]


@pytest.fixture
def train(cli):
    def train(data, tower, rest="", hparams=""):
        towers = f"replay {{ towers {{ architecture: {json.dumps(tower.split())} {hparams} }} }}"
        Path("spec.pbtxt").write_text(f"data {{ {data} }} {towers} {rest}")
        cli("replay", "--spec", "spec.pbtxt", "--out", "run", "--train_steps", 60, "--folds", 1).ok()

    return train


def logits_on_a_device(file, about, values):
    """As the manual says, in TFLite Micro."""
    (given,), (result,) = about["inputs"], about["outputs"]
    integers = np.clip(np.round(values / given["scale"]) + given["zero_point"], -128, 127).astype(np.int8)
    outputs = interpreters.run_in_micro(file, integers.reshape(-1, *given["shape"][1:]))
    return result["scale"] * (outputs.astype(float) - result["zero_point"])


def frames_of(sound, encoding):
    """Follows the manual's steps, by their numbers."""
    audio, steps = encoding["audio"], encoding["max_length"]
    rate, bands, window, hop = (audio[key] for key in ("rate", "bands", "window_samples", "hop_samples"))
    sound = np.pad(sound - sound.mean(), audio["padding_samples"])  # 1 and 2
    frames = np.array(
        [sound[start : start + window] for start in range(0, len(sound) - window + 1, hop)]
    )  # 3
    n, k = np.arange(window), np.arange(window // 2 + 1)
    tapered = frames * (0.5 - 0.5 * np.cos(2 * np.pi * n / window))
    power = np.abs(tapered @ np.exp(-2j * np.pi * np.outer(n, k) / window)) ** 2  # 4
    m = np.log(1 + k * rate / (700 * window))
    d = m[-1] / (bands + 1)
    energies = np.column_stack([power @ np.maximum(0, 1 - abs(m / d - (b + 1))) for b in range(bands)])  # 5
    values = np.log10(energies / max(energies.max(), 1e-30) + 1e-6) / 1.5 + 2.5  # 6 and 7
    if count := audio["coefficients"]:  # 8
        cosines = np.cos(np.pi * np.outer(np.arange(bands) + 0.5, np.arange(count)) / bands)
        values = np.sqrt(2 / bands) * values @ cosines / [np.sqrt(2), *[1] * (count - 1)]
    return np.pad(values, ((0, steps), (0, 0)))[:steps]


def features_of(frame, encoding):
    """As the manual says."""
    features = np.zeros((len(frame), sum(column["count"] for column in encoding["columns"])))
    for column in encoding["columns"]:
        cells = frame[column["name"]]
        if column["kind"] == "category":
            own = [cells == one for one in column["categories"]] + [
                ~cells.isin(column["categories"])
            ] * column["pools_rare"]
        else:
            if column["kind"] == "date":
                cells = (pd.to_datetime(cells) - pd.Timestamp(column["origin"])) / pd.Timedelta(days=1)
            x = (cells - column["centre"]) / column["scale"]
            own = [x / np.sqrt(1 + (x / column["soft_clip"]) ** 2)] + [cells.isna()] * column["flags_missing"]
            own += [
                wave(2 * np.pi * cells / days)
                for wave in (np.sin, np.cos)
                for days in column.get("cycles", ())
            ]
        features[:, column["start"] : column["start"] + column["count"]] = np.nan_to_num(
            np.array(own, float).T
        )
    return features


def compiled_and_run(compiler, program, *sources):
    Path("main.c").write_text(f"#include <stdio.h>\n{program}")
    flags = "-Wall", "-Wextra", "-Werror", "-pedantic"  # A strict standard turns trigraphs on.
    subprocess.run([*compiler.split(), *flags, "main.c", *sources, "-o", "main"], check=True)
    return subprocess.run("./main", check=True, capture_output=True).stdout


@pytest.mark.filterwarnings("ignore:.*cut to data.max_length")
def test_a_sound_goes_through_the_manuals_front_end_into_tflite_micro(cli, train):
    rng, sounds = np.random.default_rng(0), {}
    for number in range(24):
        name, hertz = (("low", 300), ("high", 1500))[number % 2]
        sound = tone(hertz * rng.uniform(0.9, 1.1), rng.uniform(0.1, 0.4), 8000)
        sound = sound * np.linspace(1000, 9000, len(sound)) + rng.normal(500, 100, len(sound))
        sounds[file := f"tones/{name}/{number}.wav"] = sound.astype(np.int16)
        Path(file).parent.mkdir(parents=True, exist_ok=True)
        wavfile.write(file, 8000, sounds[file])
    hparams = 'hparams { hparam { key: "cepstral_coefficients" value { int64_value: 10 } } }'
    train(
        'path: "tones" max_length: 16',
        "CONV_BN_HALVING_16 PLATE_REDUCTION_FLATTEN",
        "problem_type: CNN",
        hparams,
    )
    printed = cli("export", "run", "--format", "tflite", "--int8", "--out", "model.tflite").ok().out
    file, about = Path("model.tflite").read_bytes(), json.loads(Path("model.tflite.json").read_text())
    assert f"It takes {len(file):,} bytes, and {interpreters.arena_bytes(file):,} for" in printed
    assert "validation rows" in printed

    predictor = phoenix.load("run")._predictor
    (encoded,) = predictor.pipeline.load_to_predict("tones")
    values = np.array([frames_of(sounds[path], about["encoding"]) for path in encoded.leading["path"]])
    np.testing.assert_allclose(values, encoded.inputs["features"][..., 0], atol=1e-5)
    assert values.shape[1:] == (16, 10)
    other, path = (
        AudioTransform(8000, 20, 0.0251, 0.01, max_length=5),
        "tones/low/0.wav",
    )  # Its window is odd.
    frames = frames_of(sounds[path], other.device_description())
    np.testing.assert_allclose(frames, other.encode_sample(Path(path))[:5], atol=1e-5)
    on_the_device = softmax(logits_on_a_device(file, about, values), axis=1)
    for export, tolerance in (("model.tflite", 0.01), (None, 0.03)):
        predicted = phoenix.predict("run", "tones", export=export).filter(regex="^probability_")
        np.testing.assert_allclose(on_the_device, predicted, atol=tolerance)
    assert np.ptp(on_the_device[:, 0]) > 0.3

    phoenix.export("run", "c", "2 words.h")
    program = """#include "2 words.h"
        int main(void) {
          printf("%d %d ", MODEL_2_WORDS_AUDIO_RATE, MODEL_2_WORDS_AUDIO_HOP_SAMPLES);
          printf("%d ", MODEL_2_WORDS_MAX_LENGTH);
          return !fwrite(model_2_words_data, 1, sizeof model_2_words_data, stdout);
        }"""
    assert compiled_and_run("gcc -std=c11", program) == b"8000 128 16 " + file


def test_c_source_holds_the_file_and_all_that_a_program_needs(cli, train):
    frame = orchard(150).drop(columns=["id", "grade"])
    frame["picked"] = pd.date_range("2024-02-20", periods=150, freq="61h").astype(str)
    frame["price"] = pd.qcut(frame["price"], 3, AWKWARD_LABELS)
    frame[:120].to_csv("rows.csv", index=False)
    frame[120:].to_csv("test.csv", index=False)
    train('path: "rows.csv" test_path: "test.csv" label: "price"', SMALL, "temperature: 2")
    done = phoenix.load("run").export("tflite", "model.tflite", int8=True)
    file, about = done.read_bytes(), json.loads(Path("model.tflite.json").read_text())
    (given,), (result,) = about["inputs"], about["outputs"]

    Path("model.h").write_text("mine")
    assert "model.h exists" in cli("export", "run", "--format", "c", "--out", "model.c").mistake()
    Path("model.h").unlink()
    done = phoenix.export("run", "c", "model.c")
    assert (done["scored_on"], done["compared_on"]) == ("30 test rows", "24 validation rows")
    card = Path("model.c.card.md").read_text()
    assert f"as c, {len(file):,} bytes" in card
    assert f"On 30 test rows, the log_loss is {done['scores']['log_loss']:#.4g} in int8" in card
    assert done["scores"] == pytest.approx(phoenix.evaluate("run", "test.csv", export="model.c"))
    assert done["float_scores"] == pytest.approx(phoenix.evaluate("run", "test.csv"))
    logits = logits_on_a_device(file, about, features_of(frame, about["encoding"]))
    predicted = phoenix.predict("run", frame, export="model.c").filter(regex="^probability_")
    np.testing.assert_allclose(softmax(logits / result["temperature"], axis=1), predicted, atol=0.02)

    program = """#include "model.h"
        #include "model.h"
        enum { kTfLiteOk };
        static int add(void) { return printf("added ") < 0; }
        int main(void) {
          const struct { int (*AddFullyConnected)(void); } resolver = {add};
          const char *labels[] = MODEL_LABELS;
          const int shape[] = MODEL_INPUT_SHAPE;
          if (!MODEL_REGISTER_OPERATORS(resolver) || (size_t)model_data % 16) return 1;
          printf("%d %d %d ", MODEL_OPERATOR_COUNT, MODEL_ARENA_BYTES, shape[1]);
          printf("%a %d ", MODEL_INPUT_SCALE, MODEL_INPUT_ZERO_POINT);
          printf("%a %d", MODEL_OUTPUT_SCALE, MODEL_OUTPUT_ZERO_POINT);
          for (int n = 0; n < MODEL_OUTPUT_COUNT; ++n) printf("|%s", labels[n]);
          return !(putchar('|') && fwrite(model_data, 1, MODEL_DATA_BYTES, stdout));
        }"""
    subprocess.run(["gcc", "-std=c11", "-c", "model.c"], check=True)
    for build in (("gcc -std=c11", "model.c"), ("g++ -std=c++11", "model.c"), ("g++ -std=c++11", "model.o")):
        numbers, *labels, array = compiled_and_run(build[0], program, build[1]).split(b"|", 4)
        added, *numbers = numbers.decode().split()
        wanted = [1, about["arena_bytes"], given["shape"][1]]
        wanted += [one[key] for one in (given, result) for key in ("scale", "zero_point")]
        assert [float.fromhex(x) if "p" in x else int(x) for x in numbers] == wanted
        assert (added, list(map(bytes.decode, labels)), array) == ("added", result["classes"], file)
    assert sorted(result["classes"]) == sorted(AWKWARD_LABELS)

    def refusal(*flags):
        before = {path: path.read_bytes() for path in Path().glob("model.*")}
        message = cli("export", "run", "--format", "c", "--out", "model.c", *flags).mistake()
        assert {path: path.read_bytes() for path in Path().glob("model.*")} == before
        return message

    assert "is the run's test data" in refusal("--data", "test.csv")
    spec = Path("run/spec.pbtxt").read_text()
    for name, used in (("max_size", len(file)), ("max_ram", about["arena_bytes"])):
        Path("run/spec.pbtxt").write_text(f'{spec} constraints {{ {name}: "{used - 1}" }}')
        assert f"takes {used:,} bytes, and the run's {name} is {used - 1:,}" in refusal()
    Path("run/spec.pbtxt").write_text(f'{spec} constraints {{ max_size: "{len(file)}" }}')
    Path("rows.csv").unlink()
    assert "as --data" in refusal()
    frame[:50].drop(columns="price").to_csv("unlabelled.csv", index=False, encoding="utf-16")
    done = phoenix.export("run", "c", "model.c", data="unlabelled.csv", encoding="utf-16")
    assert (done["scored_on"], done["compared_on"]) == ("30 test rows", "50 rows of unlabelled.csv")


def test_a_costly_file_is_fine_tuned_and_the_better_one_is_kept(cli, train, monkeypatch):
    frame = orchard(200).drop(columns=["id", "grade"])
    frame.to_csv("rows.csv", index=False)
    train('path: "rows.csv" label: "price"', SMALL)
    build, tuned = conversion.device_network, []

    def shift(network, by):
        network.weights[-1].assign_add(np.float32([by]))
        return network

    def export(error, correction):
        monkeypatch.setattr(conversion, "device_network", lambda *given: shift(build(*given), error))
        monkeypatch.setattr(
            fine_tuning, "fine_tune", lambda network, *_: tuned.append(shift(network, correction))
        )
        return phoenix.export("run", "tflite", "model.tflite", int8=True)

    harmless = export(0, 0)
    assert (harmless["cost"] < 0.01, tuned) == (True, [])
    mended = export(1, -1)
    assert mended["fine_tuned"] and mended["cost"] < 0.01 < 0.3 < mended["cost_before_fine_tuning"]
    about = json.loads(Path("model.tflite.json").read_text())
    logits = logits_on_a_device(
        Path("model.tflite").read_bytes(), about, features_of(frame, about["encoding"])
    )
    prices = about["outputs"][0]["origin"] + about["outputs"][0]["unit"] * logits[:, 0]
    np.testing.assert_allclose(
        prices, phoenix.predict("run", frame)["prediction"], atol=0.05 * frame["price"].std()
    )
    with pytest.warns(UserWarning, match="Even after fine-tuning"):
        spoilt = export(1, 1)
    assert (spoilt["fine_tuned"], spoilt["cost"]) == (False, mended["cost_before_fine_tuning"])


def test_the_simulation_rounds_as_the_file_does():
    keras.utils.set_random_seed(0)
    rng, layers = np.random.default_rng(0), keras.layers
    x = given = keras.Input((6, 6, 2), batch_size=1)
    for layer in (layers.Conv2D(4, 3, use_bias=False), layers.DepthwiseConv2D(3), layers.Dense(4)):
        x = layer(layers.Flatten()(x) if isinstance(layer, layers.Dense) else x)
        x = (normalization := layers.BatchNormalization())(x)
        normalization.gamma.assign([0.02, -0.3, 1, 2])  # Folding changes how a dense kernel is rounded.
        x = x if isinstance(layer, layers.Dense) else layers.ReLU()(x)
    network, rows = keras.Model(given, x), rng.uniform(-1, 1, (200, 6, 6, 2)).astype(np.float32)
    file = conversion.to_int8(network, rows)
    integers = (rounding := interpreters.input_quantization(file)).quantize(rows)
    real = interpreters.output_quantization(file).dequantize(interpreters.run(file, integers))
    simulated = fine_tuning.Simulation(network)(keras.ops.convert_to_tensor(rounding.dequantize(integers)))
    exact = network._run_through_graph(rows)
    assert np.abs(simulated - real).mean() < 0.5 * np.abs(exact - real).mean()


def test_fine_tuning_and_leaving_out_outliers_each_mend_a_network_with_wide_ranges(monkeypatch):
    monkeypatch.setattr(fine_tuning, "_STEPS", 150)
    keras.utils.set_random_seed(0)
    x = given = keras.Input((6,), batch_size=1)
    for _ in range(3):
        x = keras.layers.Multiply()([keras.layers.Dense(16, bias_initializer="ones")(x) for _ in range(2)])
    network = keras.Model(given, keras.layers.Dense(4)(x))
    rows = np.random.default_rng(0).normal(size=(500, 6)).astype(np.float32)
    logits = np.asarray(network._run_through_graph(rows))

    def changed(calibration):
        file = conversion.to_int8(network, calibration)
        outputs = interpreters.run(file, interpreters.input_quantization(file).quantize(rows))
        return np.mean(outputs.argmax(axis=1) != logits.argmax(axis=1))

    plain, trimmed = changed(rows), changed(fine_tuning.without_outliers(network, rows))
    targets = Targets((FittedTask("y", ClassTarget("y", tuple("abcd"), None), None),))
    fine_tuning.fine_tune(network, rows, logits, targets)
    assert max(trimmed, changed(rows)) < plain / 2
