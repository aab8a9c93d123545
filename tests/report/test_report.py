"""The report, in a headless Chromium."""

import contextlib
import itertools
import os
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers.known_model import predict_with, two_classes
from helpers.made_up_data import write_stripes
from helpers.scripted_training import Script, Workers
from helpers.support import FIXTURES, orchard, phoenix, trials_of
from selenium import webdriver

from phoenix import write_report
from phoenix.runs.creation import claim
from phoenix.runs.folder import JOURNAL
from phoenix.runs.journal import JournalWriter, read_journal

MARKUP = '</script><img src=x onerror="document.title=1"><!--$facts'
QUIET = "background-networking", "component-update", "sync", "gpu", "quic"
pytestmark = [pytest.mark.deploy, pytest.mark.usefixtures("in_tmp")]


@pytest.fixture(scope="module")
def browser():
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium") or ""
    as_root = ["--no-sandbox"] * (os.geteuid() == 0)
    for flag in ("--headless", "--window-size=1300,900", *(f"--disable-{it}" for it in QUIET), *as_root):
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    program = shutil.which("chromedriver")
    assert program, "These tests need chromium and chromedriver."  # or Selenium would fetch them
    with webdriver.Chrome(options, webdriver.ChromeService(program)) as driver:
        yield driver


@pytest.fixture
def show(cli, browser):
    """Opens the run's report, and returns a way to find its elements."""

    def show():
        browser.get(Path(cli("report", "run").ok().out.strip()).absolute().as_uri())
        assert browser.execute_script("return performance.getEntriesByType('resource')") == []
        return lambda selector: browser.find_elements("css selector", selector)

    yield show
    assert browser.get_log("browser") == []


@pytest.fixture
def search(cli):
    def search(frame, label, trials, script=lambda job: Script(), *flags):
        frame.to_csv("rows.csv", index=False)
        given = "--data", "rows.csv", "--label", label, "--max_trials", trials, "--out", "run", *flags
        return Workers(script=script).run(cli, "search", *given)

    return search


def texts(elements):
    return [element.get_attribute("textContent") for element in elements]


def column(find, number):
    return texts(find(f"#leaderboard td:nth-child({number})"))


def test_the_sections_hold_the_runs_facts_and_users_text_stays_text(cli, search, show, browser):
    frame = orchard(80).drop(columns="price").replace({"cider": MARKUP})
    search(
        frame, "grade", 20, lambda job: Script(lost=(MARKUP, False) if job.trial_id in (3, 9) else None)
    ).ok()
    find, listed = show(), cli("trials", "run", "--format", "json").json()
    assert (browser.title, find("img")) == ("run - Phoenix", [])
    expected = listed[0]["estimate"]
    for figure, score in zip(find(".figure"), (expected, expected["baseline"]), strict=False):
        shown = map(float, re.findall(r"\d+\.\d+", figure.text))
        assert list(shown) == pytest.approx([score["value"], score["low"], score["high"]], rel=1e-3)
    assert column(find, 1) == [str(trial["id"]) for trial in listed[:15]]
    blocks = [block for tower in listed[0]["towers"] for block in tower["architecture"]]
    assert texts(find(".tower span:not(.end)")) == blocks
    assert texts(find(".matrix tr:first-child th")) == ["", MARKUP, "table"]
    counts = np.array(texts(find(".matrix td")), int).reshape(2, 2)
    assert counts.sum(axis=1).tolist() == frame["grade"].value_counts().sort_index().tolist()
    assert np.trace(counts) / 80 == pytest.approx(listed[0]["metrics"]["accuracy"])
    count, reason, ids = texts(find("#failures td"))
    assert (count, ids) == ("2", "3, 9")
    assert MARKUP in reason
    assert find("#progress .dots")
    assert "train" in texts(find("#phases span"))
    assert find("#blocks .track")
    assert any(text.startswith("learning_rate") for text in texts(find("#settings span")))

    find("th[data-key=id] button")[0].click()
    assert column(find, 1) == list(map(str, sorted(trials_of(cli))[:15]))
    find("th[data-key=id] button")[0].click()
    find("#next")[0].click()
    assert column(find, 1) == list(map(str, sorted(trials_of(cli), reverse=True)[15:]))
    find("input")[0].send_keys("FAILED")
    assert column(find, 1) == ["9", "3"]


def test_a_graph_is_drawn_once_for_all_of_its_repeats_and_no_boxes_overlap(cli, show, in_tmp):
    write_stripes(in_tmp / "pictures", 10)
    cells = 'cells { operations: "CELL_CONV" nodes: 3 stages: 1 cells_per_stage: 4 }'
    Workers().run(cli, "search", "--data", "pictures", "--set", cells, "--max_trials", 1, "--out", "run").ok()
    find = show()
    assert texts(find(".graph .name")) == ["input", "CELL_STEM", *["CELL_CONV"] * 3, "ADD", "CELL_HEAD"]
    assert texts(find(".graph .details")) == ["width 16, stride 1", *["kernel 3"] * 3]
    assert texts(find(".graph .repeated text")) == ["\N{MULTIPLICATION SIGN} 4"]
    boxes = [one.rect for one in find(".graph .node rect")]
    for one, other in itertools.combinations(boxes, 2):
        sides = ("x", "width"), ("y", "height")
        assert any(a[at] + a[size] < b[at] for at, size in sides for a, b in ((one, other), (other, one)))


def test_a_real_regression_has_curves_residuals_and_tensorboard_logs(cli, show, trained_here):
    import tensorflow as tf

    orchard(80).drop(columns="grade").to_csv("rows.csv", index=False)
    flags = "--max_trials", 1, "--train_steps", 100, "--folds", 2, "--out", "run"
    cli("search", "--data", "rows.csv", "--label", "price", *flags).ok()
    find = show()
    assert find("#mistakes .dots")[0].get_attribute("d").count("M") == 80
    assert find("#curves .line")[0].get_attribute("d").count("L") > 2
    assert len(find("#size .front, #latency .front")) == 2

    def scalars(name):
        events = tf.compat.v1.train.summary_iterator(str(next(Path("logs", name).iterdir())))
        return [(one.step, value.tag, value.simple_value) for one in events for value in one.summary.value]

    cli("report", "run", "--tensorboard", "logs").ok()
    assert scalars("search")[0] == (1, "rmse", pytest.approx(trials_of(cli)[1]["objective"]))
    assert scalars("trial-1")[-1][2] < scalars("trial-1")[0][2]


def test_ten_thousand_trials_of_a_live_search_make_no_more_elements(search, show, monkeypatch):
    search(orchard(40).drop(columns="price"), "grade", 20).ok()
    few, records = len(show()("*")), read_journal(Path("run", JOURNAL))
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)
    of_one = [record for record in records if record.get("id") == 5]
    with contextlib.closing(JournalWriter(Path("run", JOURNAL))) as journal:
        for number in range(21, 10_001):
            for record in of_one:
                journal.append(record | {"id": number})
    lock = claim(Path("run"))
    try:
        find = show()
    finally:
        lock.release()
    assert "10,000\ntrials" in find("#summary")[0].text
    assert "the search is running" in find("#summary")[0].text
    assert "while the search is running" in find("#importances")[0].text
    assert len(find("*")) < 1.2 * few


def test_a_run_without_a_score_says_so(search, show):
    assert search(orchard(40), "grade", 2, lambda job: Script(lost=("it broke", False))).code == 1
    find = show()
    assert texts(find("#winner p")) == ["No trial has a score yet."]
    assert "it broke" in find("#failures")[0].text


def test_the_first_format_has_a_report_and_no_other_file_is_replaced(cli, show, in_tmp):
    shutil.copytree(FIXTURES / "format-1", in_tmp, dirs_exist_ok=True)
    assert len(show()("#leaderboard tbody tr")) == len(trials_of(cli))
    assert "is no earlier report" in cli("report", "run", "--out", "rows.csv").mistake()


def test_the_inputs_effects_and_a_flipped_label_are_shown_as_text_until_the_data_moves(
    cli, search, show, browser, monkeypatch
):
    frame = orchard(80).drop(columns="price").rename(columns={"size": MARKUP}).replace({"loam": "<b>"})
    frame["picked"] = pd.date_range("2025-01-01", periods=80, freq="5D")[
        np.random.default_rng(0).permutation(80)
    ]
    is_table = (frame["grade"] == "table").to_numpy(copy=True)
    frame.loc[30, "grade"] = "cider" if is_table[30] else "table"
    logits = two_classes(np.where(is_table, 3.0, -3.0) * (1 + (frame.index == 30)))
    monkeypatch.setattr(Workers, "logits", lambda self, job, script: logits)
    search(frame, "grade", 1).ok()
    predict_with(monkeypatch, lambda x, folds: two_classes(2 * x["features"][:, 0]))
    find = show()
    assert (browser.title, find("img")) == ("run - Phoenix", [])
    assert texts(find("#importances .bars span"))[0] == texts(find("#dependence figcaption"))[0] == MARKUP
    heights = [float(y) for y in re.findall(r" ([\d.]+)", find("#dependence .line")[0].get_attribute("d"))]
    assert heights == sorted(set(heights), reverse=True)
    assert "<b>" in texts(find("#dependence .bars span"))
    assert any(text.startswith("2025-") for text in texts(find("#dependence text")))
    assert texts(find("#errors .place")) == texts(find("#labels .place")) == ["line 32"]
    assert f"{MARKUP} {frame.loc[30, MARKUP]}" in texts(find("#errors span"))
    browser.set_window_size(500, 900)
    assert browser.execute_script("return document.documentElement.scrollWidth <= innerWidth")
    browser.set_window_size(1300, 900)

    page = Path(cli("report", "run", "--without_data").ok().out.strip()).read_text()
    assert ("line 32" in page, "picked" in page) == (False, False)
    Path("rows.csv").rename("moved.csv")
    find = show()
    for section in ("importances", "dependence", "errors", "labels"):
        assert "training data cannot be read" in find(f"#{section}")[0].text
    assert find("#precision .line")
    assert find("#reliability .front")
    assert "line 32" in Path(cli("report", "run", "--data", "moved.csv").ok().out.strip()).read_text()
    assert "no data, so leave out" in cli("report", "run", "--data", "moved.csv", "--without_data").mistake()
    frame[1:].to_csv("other.csv", index=False)
    assert "has changed" in cli("report", "run", "--data", "other.csv").mistake()


def test_no_folder_is_named_and_the_encoding_that_is_advised_can_be_given(in_tmp):
    shutil.copytree(FIXTURES / "released/table", folder := in_tmp / "secret plans")
    page = write_report(folder / "run").read_text()
    assert "--encoding" in page
    assert "secret" not in page
    assert str(in_tmp) not in page
    assert "cannot be read" not in write_report(folder / "run", encoding="windows-1252").read_text()


def test_the_pager_fits_a_phone(search, show, browser):
    search(orchard(40), "grade", 1).ok()
    find = show()
    browser.execute_script("document.body.style.width = '400px'")
    assert find(".controls span")[0].size["height"] <= find("#next")[0].size["height"]


def test_the_worst_images_are_pictured_without_tensorflow(cli, browser, in_tmp):
    write_stripes(in_tmp / "pictures", 40)
    Workers().run(cli, "search", "--data", "pictures", "--max_trials", 1, "--folds", 2, "--out", "run").ok()
    (in_tmp / "keras.py").write_text("raise SystemExit('Keras was imported')")
    phoenix("report", "run").ok()
    browser.get((in_tmp / "run/report.html").as_uri())
    cards = browser.find_elements("css selector", "#errors article")
    assert cards
    for card in cards:
        place, label = card.text.splitlines()[:2]
        assert label == f"Labelled {(in_tmp / 'pictures' / place).resolve(strict=True).parent.name}"
        assert card.find_element("tag name", "img").get_property("naturalWidth") == 12
