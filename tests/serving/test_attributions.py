"""`phoenix explain --rows` finds a planted cause in each kind of data."""

import itertools
import math
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers.known_model import predict_with, search, two_classes
from helpers.made_up_data import tone, write_stripes, write_tones
from helpers.mixed_data import encoder, node, suggestion
from helpers.support import orchard, write_orchard
from helpers.tiny_encoders import write_dinov2
from PIL import Image
from scipy.io import wavfile

from phoenix.features.pipeline import Pipeline
from phoenix.runs.folder import Run
from phoenix.serving.explaining.shapley import shapley_values

pytestmark = pytest.mark.usefixtures("in_tmp")


def attributed(cli, *flags):
    """Returns the rows, each with its attributions from the largest down, after checking their sum."""
    rows = cli("explain", "run", "--format", "json", "--rows", *flags).json()
    for row in rows:
        row["attributions"].sort(key=lambda part: -abs(part["attribution"]))
        total = sum(part["attribution"] for part in row["attributions"])
        assert total == pytest.approx(row["output"] - row["baseline"], abs=1e-6)
    return rows


def causes(row):
    return [part for part in row["attributions"] if abs(part["attribution"]) > 1e-6]


def test_the_sampled_values_are_near_the_exact_ones():
    def game(kept, pairs=None):
        return 2.0 * kept[:, 0] + 3 * kept[:, 1:4].all(axis=1) - kept[:, [0, 4]].any(axis=1) + 7

    exact = np.zeros(5)
    for turns in map(np.array, itertools.permutations(range(5))):
        exact += (game(turns <= turns[:, None]) - game(turns < turns[:, None])) / math.factorial(5)
    baseline, values = shapley_values(game, 5, 128)
    assert baseline.tolist() == [7]
    np.testing.assert_allclose(values[:, 0], exact, atol=0.15)


def test_a_rows_cells_share_its_prediction_and_rows_are_named_by_their_lines(cli, monkeypatch):
    orchard(60).drop(columns="price").replace({"loam": "=loam"}).to_csv("rows.csv", index=False)
    search(cli, "rows.csv", "--label", "grade")
    predict_with(monkeypatch, lambda x, folds: two_classes(4 * x["features"][:, 3] - 2))  # It is =loam.
    frame = pd.read_csv("rows.csv")
    line = 2 + frame.index[frame["soil"] == "=loam"][0]
    (row,) = attributed(cli, line)
    assert row | {"attributions": causes(row)} == {
        "row": line,
        "unit": "line",
        "prediction": "table",
        "explained": "probability_table",
        "output": pytest.approx(0.8808, abs=1e-4),
        "baseline": pytest.approx(0.1192 + 0.7616 * (frame["soil"] == "=loam").mean(), abs=0.02),
        "attributions": [
            {"input": "soil", "value": "=loam", "span": None, "attribution": pytest.approx(0.5, abs=0.15)}
        ],
    }
    assert cli("explain", "run", "--rows", line, "--format", "csv").rows()[2]["value"] == "'=loam"
    assert f"Line {line}: table, with probability_table 0.8808" in cli("explain", "run", "--rows", line).out
    assert [one["row"] for one in attributed(cli, "9,4", 30)] == [4, 9, 30]
    done = cli("explain", "run", "--rows", "--max_rows", 2).ok()
    assert "Only the first 2 of 60 rows are explained" in done.err

    frame.drop(columns="grade")[:1].to_csv("new.csv", index=False)
    assert len(attributed(cli, "--data", "new.csv")) == 1
    shutil.move("rows.csv", "moved.csv")
    assert "give at least 10 as --data" in cli("explain", "run", "--rows", "--data", "new.csv").mistake()
    write_orchard("more.csv", 10)
    assert "baseline is taken from --data" in cli("explain", "run", "--rows=2", "--data", "more.csv").ok().err


def test_a_word_is_left_out_of_every_encoding_of_its_text(cli, monkeypatch):
    texts = [f"The {thing} was, I think, {mood}!" for thing in range(20) for mood in ("superb", "awful")]
    pd.DataFrame({"review": texts, "mood": ["good", "bad"] * 20}).to_csv("rows.csv", index=False)
    graph = """user_suggestions { graph { block: "EMBEDDING_BAG" inputs: ["review_ngrams"]
        parameters: ["width=4"] }
        graph { block: "RNN_CELL_64" inputs: ["review_words"] }
        graph { block: "JOIN" inputs: ["0", "1"] } }"""
    search(cli, "rows.csv", "--label", "mood", "--set", "data.ngrams: true", "--set", graph, "--folds", 2)

    words, ngrams = Run(Path("run")).preprocessing(Pipeline.from_json).transforms
    word, ngram = words.encode_sample("superb")[0, 0], 1 + ngrams.vocabulary.index("superb")

    def is_superb(x, folds):
        found = (x["review_words"][:, :, 0] == word).any(axis=1), (x["review_ngrams"] == ngram).any(axis=1)
        assert np.array_equal(*found)
        return two_classes(6.0 * found[0] - 3)

    predict_with(monkeypatch, is_superb)
    (row,) = attributed(cli, 2)
    (cause,) = causes(row)
    assert cause["value"] == texts[0][slice(*cause["span"])] == "superb"
    assert [one["input"] for one in cli("explain", "run", "--format", "json").json()] == ["review"]


def test_a_patch_is_placed_in_the_pixels_of_the_file(cli, monkeypatch, in_tmp):
    search(cli, write_stripes(in_tmp / "pictures", 12), "--set", "data.image_size: 16")
    pixels = np.zeros((160, 320, 3), np.uint8)
    pixels[20:40, 200:240] = 255
    Image.fromarray(pixels).save("new.png")
    predict_with(monkeypatch, lambda x, folds: two_classes(x["features"][:, 2, 11].mean(axis=1) / 64 - 2))
    (row,) = attributed(cli, "--data", "new.png")
    (cause,) = causes(row)
    left, top, right, bottom = cause["span"]
    assert (200 <= left < right <= 240, 20 <= top < bottom <= 40, cause["attribution"] > 0.2) == (True,) * 3
    assert Path(attributed(cli, "down/1.png", "--data", "pictures")[0]["row"]) == Path("pictures/down/1.png")


def test_a_step_of_a_channel_is_found(cli, monkeypatch):
    x = np.random.default_rng(0).normal(size=(40, 20, 2))
    x[0, 7, 1] = 3
    np.savez("rows.npz", x=x, y=np.arange(40) % 2)
    search(cli, "rows.npz", "--folds", 2)
    predict_with(monkeypatch, lambda x, folds: two_classes(x["features"][:, 7, 2]))
    (cause,) = causes(attributed(cli, 1)[0])
    assert (cause["input"], cause["value"], cause["span"]) == ("channel 1", "step 7", [7, 8])


def test_the_moment_of_a_sound_is_found(cli, monkeypatch, in_tmp):
    search(cli, write_tones(in_tmp / "sounds", 12))
    sound = np.concatenate([np.zeros(1600), tone(1000, 0.05, 8000), np.zeros(800)])
    wavfile.write("new.wav", 8000, (9000 * sound).astype(np.int16))
    predict_with(monkeypatch, lambda x, folds: two_classes(x["features"][:, :, 1:].max(axis=(1, 2))))
    (row,) = attributed(cli, "--data", "new.wav")
    assert row["output"] - row["baseline"] > 0.5
    assert all(0.16 < part["span"][0] < 0.27 for part in causes(row))


def test_a_patch_is_the_same_for_an_encoder_that_crops_the_image(cli, monkeypatch, in_tmp):
    write_dinov2("dino")
    both = suggestion(
        encoder("image_dino_32"), node("PLATE_REDUCTION_FLATTEN", "image_pixels"), node("JOIN", 0, 1)
    )
    search(cli, write_stripes(in_tmp / "pictures", 12), "--pretrained", "dino", "--set", both)
    pixels = np.zeros((160, 320, 3), np.uint8)
    pixels[20:40, 200:220] = 255
    Image.fromarray(pixels).save("new.png")
    predict_with(monkeypatch, lambda x, folds: two_classes(x["image_dino_32"][:, 3, 27, 0] / 64 - 2))
    (row,) = attributed(cli, "--data", "new.png")
    assert [cause["span"] for cause in causes(row)] == [[200, 20, 220, 30]]
    assert row["output"] > 0.8
