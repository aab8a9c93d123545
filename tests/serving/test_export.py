"""Exports predict as `predict` does, on real rows as well as on those of their own check."""

import errno
import json
import os
import re
import resource
import shutil
import unicodedata
import zipfile
from pathlib import Path

import keras
import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from helpers.exports import assert_applied_alike
from helpers.made_up_data import sentences, walks, write_conll, write_stripes, write_tones
from helpers.support import SMALL, orchard
from PIL import Image
from scipy import io, signal

import phoenix
from phoenix.blocks import register_block
from phoenix.serving import formats, runtimes

PATHS = {"keras": "model.keras", "saved_model": "model", "tflite": "model.tflite", "onnx": "model.onnx"}
pytestmark = [pytest.mark.deploy, pytest.mark.usefixtures("in_tmp", "trained_here")]


@pytest.fixture
def train(cli):
    def train(data, *towers, rest="", folds=1, hparams=""):
        entries = " ".join(f"towers {{ architecture: {json.dumps(t.split())} {hparams} }}" for t in towers)
        Path("spec.pbtxt").write_text(f"data {{ {data} }} replay {{ {entries} }} {rest}")
        cli("replay", "--spec", "spec.pbtxt", "--out", "run", "--train_steps", 30, "--folds", folds).ok()

    return train


@pytest.fixture
def export(cli):
    def export(form, *flags):
        cli("export", "run", "--format", form, "--out", PATHS[form], *flags).ok()
        return json.loads(Path(f"{PATHS[form]}.json").read_text())

    return export


@pytest.fixture
def predicted(cli):
    def predicted(data, columns="^probability_"):
        return pd.DataFrame(cli("predict", "run", "--data", data).rows()).filter(regex=columns).astype(float)

    return predicted


def serve(form, signature="numeric", **inputs):
    outputs = runtimes.run(form, PATHS[form], {f"{signature}/{name}": x for name, x in inputs.items()})
    return {name.partition("/")[2]: values for name, values in outputs.items()}


def assert_agrees(form, expected, inputs, signature="numeric", output="probabilities", atol=1e-4):
    """On all the rows, and on random picks of them: no row's prediction depends on those beside it."""
    model, rng, expected = runtimes.load(form, PATHS[form]), np.random.default_rng(0), np.asarray(expected)
    picks = [rng.integers(len(expected), size=size) for size in (1, 1, 2, 5, 11)]
    for rows in (np.arange(len(expected)), *picks):
        given = {name: x[rows] for name, x in inputs.items()}
        if "lengths" in given:  # nor on how much padding they bring
            given = {name: x[:, : given["lengths"].max()] if x.ndim > 1 else x for name, x in given.items()}
        np.testing.assert_allclose(model(signature, given)[output], expected[rows], rtol=0, atol=atol)


def matrix_of(frame, about):
    """The input `values`, made from the JSON file as the manual says."""

    def encoded(column):
        cells, kind = frame[column["name"]], column["kind"]
        if kind == "category":
            return pd.Index(column["categories"]).get_indexer(cells)
        if kind in ("date", "whole_days", "day_fraction"):
            days = (pd.to_datetime(cells) - pd.Timestamp(column["origin"])) / pd.Timedelta(days=1)
            return {"date": days, "whole_days": days.round(), "day_fraction": days - days.round()}[kind]
        if kind == "offset":
            return (cells - column["origin"]) / column["unit"]
        return {"number": cells, "unused": np.zeros(len(cells))}[kind]

    return np.column_stack(list(map(encoded, about["columns"]))).astype(about["inputs"][0]["dtype"])


def named_columns(frame, about):
    return {
        column["input"]: frame[column["name"]].to_numpy(
            column.get("dtype", "float32") if column["kind"] == "number" else "U"
        )
        for column in about["columns"]
        if "input" in column
    }


def padded_with_junk(sequences, dtype):
    rng, junk = np.random.default_rng(0), [np.nan, np.inf, -np.inf, 1e30, 99]
    values = rng.choice(junk, (len(sequences), max(map(len, sequences)), sequences[0].shape[1]))
    for row, steps in zip(values, sequences, strict=True):
        row[: len(steps)] = steps
    return {"values": values.astype(dtype), "lengths": np.array(list(map(len, sequences)), "int32")}


def bytes_of(files):
    return np.array([Path(file).read_bytes() for file in files], object)


def setting(name, value):
    return f'hparam {{ key: "{name}" value {{ {value} }} }}'


def test_an_ensemble_of_bags_takes_the_files_matrix_and_gives_its_units(train, export, predicted):
    frame = orchard(120)[["id", "size", "price", "sugar"]]
    frame.to_csv("rows.csv", index=False)
    hparams = setting("dropout_rate", "float_value: 0.3") + setting("number_embedding", 'bytes_value: "both"')
    train('path: "rows.csv" label: "price"', SMALL, "SILU_64", folds=2, hparams=f"hparams {{ {hparams} }}")
    matrix, expected = frame.drop(columns="price").to_numpy("float32"), predicted("rows.csv", "prediction")
    assert expected["prediction"].std() > 100
    for form in PATHS:
        about = export(form)
        assert [column["kind"] for column in about["columns"]] == ["unused", "number", "number"]
        np.testing.assert_allclose(serve(form, values=matrix)["prediction"], expected, rtol=1e-5)
        assert_applied_alike(PATHS[form], "rows.csv", atol=0.1)
    config = zipfile.ZipFile("model.keras").read("config.json").decode()
    assert "Dropout" not in config
    assert '"module": "phoenix' not in config


@pytest.mark.filterwarnings("ignore:.*was not in the training data")
def test_named_columns_and_the_json_file_encode_a_mixed_table(train, export, predicted, checked_here):
    days = pd.date_range("2024-02-20", periods=280, freq="61h")
    frame = orchard(280).drop(columns=["id", "price"])
    frame = frame.assign(**{"shop №": [f"é{n % 70}" for n in range(280)], "picked": days.astype(str)})
    frame.to_csv("rows.csv", index=False)
    train(
        'path: "rows.csv" label: "grade"',
        SMALL,
        rest="temperature: 2 training { category_embedding_width: 4 }",
    )
    frame.loc[0, "soil"], frame.loc[1, "shop №"] = "peat", "new"
    frame.to_csv("new.csv", index=False)
    expected, columns = predicted("new.csv"), export("saved_model")["columns"]
    named = {
        c["input"]: tf.constant(frame[c["name"]].tolist(), "float32" if c["kind"] == "number" else "string")
        for c in columns
    }
    outputs = tf.saved_model.load("model").signatures["serving_default"](**named)
    np.testing.assert_allclose(outputs["probabilities"], expected, atol=1e-4)
    assert [f"probability_{name.decode()}" for name in outputs["prediction"].numpy()] == list(
        expected.idxmax(axis=1)
    )

    for form in ("keras", "tflite", "onnx"):
        assert_agrees(form, expected, {"values": matrix_of(frame, export(form))})
    assert_applied_alike("model.onnx", "new.csv")


def events(rows, seed):
    """Columns that float32 loses, beside ordinary ones. The label `due` is a Unix time too."""
    rng = np.random.default_rng(seed)
    seconds, fine, tiny, moment = rng.random((4, rows))
    frame = pd.DataFrame(
        {
            "unix": 1_700_000_000 + 600 * seconds,
            "longitude": -122.41 + fine / 1e4,
            "tiny": tiny * 1e-50,
            "logged": pd.Timestamp("1950-01-01") + pd.to_timedelta((moment * 3e9).round(), "s"),
            "plain": np.where(rng.random(rows) < 0.1, np.nan, rng.normal(size=rows)),
        }
    )
    return frame.assign(due=1_800_000_000 + 100 * (seconds + fine + tiny + frame["logged"].dt.hour / 24))


def test_values_that_float32_loses(train, export, predicted, checked_here):
    events(200, seed=0).to_csv("rows.csv", index=False)
    train('path: "rows.csv" label: "due"', SMALL)
    (frame := events(50, seed=1)).to_csv("new.csv", index=False)
    expected = predicted("new.csv", "prediction").to_numpy()
    assert expected.std() > 5

    for form in ("onnx", "saved_model"):
        about = export(form)
        assert [column["kind"] for column in about["columns"]] == [*["number"] * 3, "date", "number"]
        assert_agrees(
            form, expected, {"values": (raw := matrix_of(frame, about))}, "numeric", "prediction", 0.01
        )
    assert_agrees(form, expected, named_columns(frame, about), "serving_default", "prediction", 0.01)
    np.testing.assert_allclose(phoenix.load("run").model.predict(raw, verbose=0), expected, rtol=0, atol=0.01)

    for form in ("keras", "tflite"):
        about = export(form)
        kinds, (output,) = [column["kind"] for column in about["columns"]], about["outputs"]
        assert kinds == [*["offset"] * 3, "whole_days", "number", "day_fraction"]
        offsets, values = (expected - output["origin"]) / output["unit"], matrix_of(frame, about)
        assert_agrees(form, offsets, {"values": values}, "numeric", "prediction_offset", 0.01)
        values[:, 0] = frame["unix"]  # as from a client that knows no offsets
        assert np.isnan(serve(form, values=values)["prediction_offset"]).all()
    for file in ("model.onnx", "model.tflite"):
        assert_applied_alike(file, "new.csv", atol=0.01)


def respelt(text, rng):
    """As another keyboard or program might write it. Some of these are other values, and must stay so."""
    changes = [
        lambda: text.replace(" ", rng.choice(["\xa0", "\u202f", "\u3000", "  ", "\t", "\u200b"])),
        lambda: text.replace("'", rng.choice(["\u2019", "\u2018", "\u02bc", "\u00b4"])),
        lambda: unicodedata.normalize(rng.choice(["NFD", "NFKD", "NFKC"]), text),
        lambda: "".join(chr(ord(c) + 0xFEE0) if "!" <= c <= "~" else c for c in text),
        lambda: rng.choice(["\xa0", " ", "\u2003"]) + text + rng.choice(["\xa0", "", "\x85"]),
        lambda: text + rng.choice([".0", "\u0301", "\ufeff"]),
        text.upper,
        text.title,
    ]
    changed = changes[rng.integers(len(changes))]()
    return respelt(changed, rng) if rng.random() < 0.4 else changed


def test_a_saved_model_reads_categories_and_dates_as_predict_does(cli, train, predicted, checked_here):
    rng = np.random.default_rng(0)
    towns = [
        "New York",
        "São\xa0Paulo",
        "L'Aquila",
        "Gießen",
        "İzmir",
        "서울",
        "Việt Trì",
        "ﬁve",
        "7",
        "007",
        "",
    ]
    moments = pd.Timestamp("2023-06-01") + pd.to_timedelta(rng.integers(5e7, size=330), "s")
    frame = pd.DataFrame({"town": towns * 30, "open": ["yes", "no"] * 165, "day": moments.astype(str)})
    frame.assign(grade=rng.choice(["a", "b"], 330)).to_csv("rows.csv", index=False)
    train('path: "rows.csv" label: "grade"', SMALL)
    cli("export", "run", "--format", "saved_model", "--out", "model").ok()

    frame["town"] = [respelt(town, rng) for town in rng.choice([*towns, "NA", "null", "Oslo"], 330)]
    frame["open"] = [respelt(flag, rng) for flag in rng.choice(["yes", "n", "TRUE", "0", "1", "?"], 330)]
    layouts = ["%F", "%F %T", "%FT%R", "%FT%T.25Z", "%FT%T+05:30", "%F %T-0800", "%F %T UTC", "\xa0%F ", "NA"]
    frame["day"] = [moment.strftime(rng.choice(layouts)) for moment in moments]
    frame.loc[0, "day"] = "2024-02-29"
    frame.to_csv("new.csv", index=False)
    inputs = named_columns(frame, json.loads(Path("model.json").read_text()))
    assert_agrees("saved_model", predicted("new.csv"), inputs, "serving_default")

    model = runtimes.load("saved_model", "model")
    impossible = "2025-31-01 2025-02-29 2100-02-29 2025-04-31 2025-00-10 2025-01-00 0000-01-01 soon"
    for date in [*impossible.split(), "2025-01-01T25:00", "2025-01-01 10:60", "2025-01-01 10:00:61"]:
        Path("bad.csv").write_text(f"town,open,day\n7,yes,{date}\n")
        assert date in cli("predict", "run", "--data", "bad.csv").mistake()
        with pytest.raises(tf.errors.InvalidArgumentError, match=date):
            model("serving_default", {name: x[:1] for name, x in inputs.items()} | {"day": np.array([date])})


def test_images_and_quantising(train, export, predicted, checked_here, in_tmp):
    write_stripes(in_tmp / "pictures", 20)
    train('path: "pictures"', "CONV_BN_32 CONV_BN_64 PLATE_REDUCTION_FLATTEN")
    files = [f"pictures/{name}.png" for name in ("across/0", "down/1", "down/3")]
    pixels = np.array([np.asarray(Image.open(file)) for file in files])
    expected = pd.concat(map(predicted, files))
    for form in PATHS:
        assert export(form)["outputs"][0]["classes"] == ["across", "down"]
        assert_agrees(form, expected, {"pixels": pixels})
    assert_agrees("saved_model", expected, {"pixels": pixels}, "serving_default")
    assert_agrees("saved_model", expected, {"image": bytes_of(files)}, "files")
    with pytest.raises(tf.errors.InvalidArgumentError, match="cannot take an empty file"):
        serve("saved_model", "files", image=np.array([b""], object))
    whole = Path("model.tflite").stat().st_size
    export("tflite", "--quantize")
    assert Path("model.tflite").stat().st_size < whole / 2
    np.testing.assert_allclose(serve("tflite", pixels=pixels)["probabilities"], expected, atol=0.05)
    assert_applied_alike("model.tflite", "pictures", atol=0.05)


def test_a_tower_that_averages_flips(train, export, predicted, checked_here, in_tmp):
    write_stripes(in_tmp / "pictures", 8)
    flip = 'hparams { hparam { key: "flip" value { float_value: 0.5 } } }'
    train(
        'path: "pictures"',
        "CONV_BN_HALVING_16 FLATTEN",
        rest="training { average_flips: true }",
        hparams=flip,
    )
    pixels, expected = np.asarray(Image.open(file := "pictures/down/1.png"))[None], predicted(file)
    for form in ("tflite", "onnx"):
        export(form)
        for seen in (pixels, pixels[:, :, ::-1].copy()):
            assert_agrees(form, expected, {"pixels": seen})


def test_series_of_several_lengths(train, export, predicted, checked_here, monkeypatch):
    steps = walks(20).drop(columns="rising")
    steps["seen"] = 1_700_000_000 + np.random.default_rng(0).random(len(steps)) * 100
    steps.to_csv("walks.csv", index=False)
    train('path: "walks.csv" label: "drift"', "GRU_64")
    expected, result = predicted("walks.csv"), phoenix.load("run")
    # A Python caller may have a GPU, for which Keras would write a recurrent layer as cuDNN's.
    monkeypatch.setattr("keras.src.backend.tensorflow.rnn._is_gpu_available", lambda: True)
    for form, path in PATHS.items():
        result.export(form, path)
        about = json.loads(Path(f"{path}.json").read_text())
        values = [matrix_of(walk, about) for _, walk in steps.groupby("id", sort=False)]
        assert_agrees(form, expected, padded_with_junk(values, about["inputs"][0]["dtype"]))
    assert_applied_alike("model.tflite", "walks.csv")
    assert b"Cudnn" not in Path("model/saved_model.pb").read_bytes()


@pytest.mark.parametrize(
    ("problem", "tower"), [("RNN_LAST_ACTIVATIONS", "SEQUENCE_SUMMARY"), ("CNN", "PLATE_REDUCTION_FLATTEN")]
)
def test_a_saved_model_reads_the_categories_and_dates_of_steps(train, export, checked_here, problem, tower):
    steps = walks(20).drop(columns="rising")
    steps["ground"] = np.resize(["grass", "sand", "mud"], len(steps))
    steps["seen"] = pd.date_range("2026", periods=len(steps), freq="31h")
    steps.to_csv("walks.csv", index=False)
    data = 'path: "walks.csv" label: "drift" sequence_column: "id" time_column: "t"'
    train(data, tower, rest=f"problem_type: {problem}")
    columns = export("saved_model")["columns"]  # which compares both of its signatures with `predict`
    assert [column["kind"] for column in columns] == ["number", "category", "date"]
    assert_applied_alike("model", "walks.csv")


def test_causal_blocks_go_into_every_format(train, export, checked_here):
    walks(20).drop(columns="drift").to_csv("walks.csv", index=False)
    train('path: "walks.csv" label: "rising"', "CAUSAL_CONV_64_4 CAUSAL_ATTENTION_64")
    for form in PATHS:
        export(form)  # which compares it with `predict`
    assert_applied_alike("model.onnx", "walks.csv")


def test_arrays_that_float32_loses(train, export, predicted, checked_here):
    x = np.random.default_rng(0).random((60, 3)) + np.array([0, 1.7e9, 0])
    np.savez("rows.npz", x=x, y=x[:, 1] % 1 > 0.5)
    train('path: "rows.npz"', SMALL)
    assert export("onnx")["inputs"][0]["dtype"] == "float64"
    assert_agrees("onnx", predicted("rows.npz"), {"values": x})
    values = matrix_of(pd.DataFrame(x).rename(columns=str), export("tflite"))
    assert_agrees("tflite", predicted("rows.npz"), {"values": values})
    assert np.isnan(serve("tflite", values=x.astype("float32"))["probabilities"]).all()
    assert_applied_alike("model.tflite", "rows.npz")


def frames_of(file, audio):
    """As the manual says."""
    rate, sound = io.wavfile.read(file)
    window, hop = (round(audio[name] * audio["rate"]) for name in ("window_seconds", "hop_seconds"))
    sound = np.pad(signal.resample_poly(sound - sound.mean(), audio["rate"], rate), window // 2 + 1)
    hertz, _, power = signal.stft(
        sound, audio["rate"], "hann", window, window - hop, boundary=None, padded=False
    )
    mels = np.log1p(hertz / 700)
    edges = np.linspace(0, mels[-1], audio["bands"] + 2)
    energies = [
        np.interp(mels, edges[n : n + 3], [0, 1, 0]) @ np.abs(power) ** 2 for n in range(audio["bands"])
    ]
    return (np.log10(energies / np.max(energies) + 1e-6) / 1.5 + 2.5).T


def test_speech_with_anything_as_padding(train, export, predicted, checked_here, in_tmp):
    write_tones(in_tmp / "tones", 20)
    train('path: "tones"', "TEMPORAL_CONV_64_4 SEQUENCE_SUMMARY")
    files = [f"tones/{name}.wav" for name in ("low/0", "low/2", "high/1", "high/3")]
    expected = pd.concat(map(predicted, files))
    for form in PATHS:
        audio = export(form)["audio"]
        assert_agrees(form, expected, padded_with_junk([frames_of(file, audio) for file in files], "float32"))
    assert_agrees("saved_model", expected, {"sound": bytes_of(files)}, "files")
    assert_applied_alike("model.onnx", "tones")


def test_tagged_text(train, export, predicted, checked_here, in_tmp):
    write_conll(in_tmp / "words.conll", sentences(30))
    train('path: "words.conll"', "TEMPORAL_CONV_64_4")
    Path("new.txt").write_text("The fish swam\nthey fish often \u2019\n", "utf-8")
    for form in PATHS:
        assert len(export(form)["vocabularies"]) == 5
    words = np.array([["The", "fish", "swam", ""], ["they", "\ufb01sh", "often", "'"]])
    got = serve("saved_model", "serving_default", words=words)["probabilities"]
    np.testing.assert_allclose(got[words != ""], predicted("new.txt"), atol=1e-4)
    assert_applied_alike("model.onnx", "new.txt", has_labels=False)


def tokens_of(texts, about):
    """As the manual says."""
    rules, rows = about["tokenizer"], []
    unspaced = "".join(f"{chr(first)}-{chr(last)}" for first, last in rules["unspaced"])
    table = str.maketrans(rules["replacements"])
    for text in texts:
        text = unicodedata.normalize("NFKC", text.translate(table)).translate(table)
        words = re.findall(rf"(?:(?![{unspaced}])[\w\u0300-\u036f\u064b-\u065f\u0900-\u0dff])+|\S", text)
        folded, row = [word.casefold() for word in words or [""]], []
        for end, (word, lower) in enumerate(zip(words or [""], folded, strict=True), 1):
            parts = lower[-3:], lower[-2:], lower[:2]
            if rules["has_ngrams"] and re.fullmatch(f"[{unspaced}]", word):
                parts = ["".join(folded[:end][-size:]) for size in (3, 2, 4)]
            form = "".join(
                "A" if c.isupper() else "a" if c.isalpha() else "0" if c.isdigit() else c for c in word
            )
            pairs = zip(
                (lower, *parts, re.sub(r"(.)\1+", r"\1", form)[:5]), about["vocabularies"], strict=True
            )
            row.append([known.index(part) + 2 if part in known else 1 for part, known in pairs])
        rows.append(row)
    return keras.utils.pad_sequences(rows, padding="post")


def test_raw_text_with_several_tasks(train, export, predicted, checked_here):
    texts = [
        f"{' '.join(word for word, _ in tagged)}, n° {n}: l'été Straße 東京 น้ำดี ខ្មែរ!"
        for n, tagged in enumerate(sentences(40))
    ]
    frame = pd.DataFrame(
        {"text": texts, "word count": list(map(len, texts)), "tags": ["a|b", "b", "c", "a"] * 10}
    )
    frame.to_csv("texts.csv", index=False)
    tasks = '[{ label_name: "word count" task: REGRESSION }, { label_name: "tags" task: MULTI_LABEL }]'
    train('path: "texts.csv" input_column: "text"', "SEQUENCE_SUMMARY", rest=f"multi_task_spec {tasks}")
    rng = np.random.default_rng(0)
    texts = [respelt(text[rng.integers(len(text) - 1) :], rng) for text in texts]
    pd.DataFrame({"text": texts}).to_csv("new.csv", index=False)
    tags, counts = predicted("new.csv", "tags/probability"), predicted("new.csv", "count/prediction")
    for form in PATHS:
        about = export(form)
        assert [one["name"] for one in about["outputs"]] == ["word_count_prediction", "tags_probabilities"]
        assert_agrees(form, tags, {"tokens": tokens_of(texts, about)}, output="tags_probabilities")
    for expected, output in ((tags, "tags_probabilities"), (counts, "word_count_prediction")):
        assert_agrees("saved_model", expected, {"text": np.array(texts)}, "serving_default", output)
    assert_applied_alike("model.onnx", "texts.csv", atol=1e-3)


@pytest.fixture
def numbers():
    orchard(60)[["size", "sugar", "grade"]].to_csv("rows.csv", index=False)
    return 'path: "rows.csv" label: "grade"'


def test_a_student_is_exported_without_its_teacher(train, export, predicted, numbers, checked_here):
    train(numbers, "SILU_256", SMALL, rest="distillation_spec { distillation_type: 1 }")
    assert export("keras")["trial"] == 2
    assert keras.saving.load_model("model.keras").count_params() < 500
    got = serve("keras", values=pd.read_csv("rows.csv").iloc[:, :2].to_numpy("float32"))
    np.testing.assert_allclose(got["probabilities"], predicted("rows.csv"), atol=1e-5)


def test_a_block_that_a_format_cannot_hold_is_named(cli, train, numbers, own_registry, checked_here):
    register_block("GAMMA")(lambda x: keras.layers.Lambda(lambda x: tf.math.lgamma(x * x + 1))(x))
    train(numbers, f"{SMALL} GAMMA IDENTITY")
    before = set(Path().iterdir())
    for form in ("keras", "tflite"):
        assert (
            'cannot hold the block "GAMMA"'
            in cli("export", "run", "--format", form, "--out", PATHS[form]).mistake()
        )
    assert set(Path().iterdir()) == before


def test_a_wrong_export_is_refused_and_nothing_is_replaced(cli, train, export, numbers, monkeypatch):
    train(numbers, SMALL)
    export("onnx")
    earlier, write = Path("model.onnx").read_bytes(), formats.write
    for form, out, complaint in (
        ("onnx", "rows.csv", "is not an earlier export"),
        ("saved_model", "run", "is not an earlier export"),
        ("keras", "model.h5", "end in .keras"),
        ("onx", "other", 'Did you mean "onnx"'),
        ("onnx", "rows.csv/model", "Cannot write"),
    ):
        assert complaint in cli("export", "run", "--format", form, "--out", out).mistake()

    def write_wrongly(model, *arguments, **options):
        model.weights[-1].assign_add(np.array([0.05, 0], "float32"))
        write(model, *arguments, **options)

    monkeypatch.setattr(formats, "write", write_wrongly)
    assert (
        "differs from `predict`" in cli("export", "run", "--format", "onnx", "--out", "model.onnx").mistake()
    )
    assert Path("model.onnx").read_bytes() == earlier


def test_predict_runs_the_very_file_and_only_one_of_its_own_run(cli, train, export, numbers, checked_here):
    def predict(*flags, file="model.tflite"):
        return cli("predict", "run", "--data", "rows.csv", "--export", file, *flags)

    train(numbers, SMALL, SMALL)
    export("tflite", "--trial", 1)
    first, about = Path("model.tflite").read_bytes(), Path("model.tflite.json").read_text()
    of_first = predict("--trial", 1).rows()
    assert "export of trial 1, but --trial best is trial 3" in predict("--trial", "best").mistake()
    export("tflite", "--trial", 2)
    assert predict().rows() != of_first
    Path("model.tflite").write_bytes(first)
    assert predict().rows() == of_first

    Path("model.tflite").write_bytes(first[:100])
    assert "model.tflite does not run as tflite" in predict().mistake()
    assert "other.tflite does not exist" in predict(file="other.tflite").mistake()
    assert "Cannot read rows.csv.json" in predict(file="rows.csv").mistake()
    Path("rows.csv.json").write_text("[]")
    assert "does not describe an export" in predict(file="rows.csv").mistake()

    Path("model.tflite").write_bytes(first)
    released = {key: value for key, value in json.loads(about).items() if key != "fingerprint"}
    Path("model.tflite.json").write_text(json.dumps(released))
    shutil.rmtree("run/weights")
    assert predict().rows() == of_first
    for change in ({"fingerprint": "0"}, {"trial": 0}, {"trial": 9}, {"columns": []}):
        Path("model.tflite.json").write_text(json.dumps(released | change))
        assert "is not an export of trial" in predict().mistake()


def test_a_full_disk_is_no_mistake_of_the_users(cli, train, export, numbers, checked_here, monkeypatch):
    train(numbers, SMALL)
    export("tflite")
    before = {path: path.is_file() and path.read_bytes() for path in Path().iterdir()}

    def fails(form):
        result = cli("export", "run", "--format", form, "--out", PATHS[form])
        assert (result.code, f"Cannot write {PATHS[form]}" in result.err) == (3, True), result.err
        assert {path: path.is_file() and path.read_bytes() for path in Path().iterdir()} == before

    def full(*arguments, **options):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch:
        patch.setattr(os, "mkdir", full)
        fails("tflite")

    # Under a limit on a file's size, each library meets the error in its own code.
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        for form in PATHS:
            fails(form)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
