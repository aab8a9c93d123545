"""A search under --max_size, --max_ram or --max_latency trains only what fits, and ends in one network."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from helpers.made_up_data import write_stripes, write_tones
from helpers.mixed_data import LISTINGS, write_listings
from helpers.scripted_training import Script, Workers
from helpers.support import planned, request, trials_of, write_orchard

from phoenix.core.errors import UserError
from phoenix.executors.measuring import MeasuringProcess
from phoenix.models.sizes import Measurer
from phoenix.spec.limits import device_limits
from phoenix.spec.settings import Settings

pytestmark = pytest.mark.usefixtures("in_tmp")
TABLE = "search", "--data", "rows.csv", "--label", "grade", "--out", "run"


@pytest.mark.parametrize(
    ("field", "text", "amount"),
    [
        ("max_size", "50KB", 50_000),
        ("max_size", " 1.1 kb", 1100),
        ("max_size", "27000", 27_000),
        ("max_ram", "64KiB", 65_536),
        ("max_ram", "0.5MiB", 2**19),
        ("max_latency", "2ms", 0.002),
        ("max_latency", "500 \N{MICRO SIGN}s", 0.0005),
    ],
)
def test_a_limit_is_read_in_its_units(field, text, amount):
    limits = device_limits(Settings().updated({f"constraints.{field}": text}))
    assert list(limits.on_a_device.values()) == [amount]


def test_sounds_get_a_fixed_shape_and_temporal_blocks():
    write_tones(Path("tones"), 12)
    spec = request('data { path: "tones" } constraints { max_ram: "64KB" }')
    plan = planned(spec)
    assert (spec.bundled, spec.warnings, plan.schema.main_input.family) == ("small_sound.pbtxt", (), "image")
    assert plan.config.closing.most_towers == 1


def test_several_inputs_are_refused_with_a_way_out():
    write_listings(Path("listings.csv"), 30)
    with pytest.raises(UserError, match=r"max_size is for a model with one input. Set data.input_column"):
        request(f'{LISTINGS} constraints {{ max_size: "50KB" }}')


@pytest.fixture
def converted(monkeypatch):
    """Makes each winner's real file as large as its estimate, plus the next of the numbers in this list."""
    errors = []

    def convert(process, saved, schema, rows, *, timed):
        estimate = process.measure(schema, 1, saved.candidates[0], for_device=True)
        real = estimate.size_bytes + (errors.pop(0) if errors else 0)
        return replace(estimate, size_bytes=real, latency_seconds=1e-5 * timed)

    monkeypatch.setattr(MeasuringProcess, "convert", convert)
    write_orchard("rows.csv", 60)
    return errors


@pytest.mark.parametrize(
    ("flag", "key", "most"), [("--max_size", "size_bytes", 6000), ("--max_ram", "ram_bytes", 2500)]
)
def test_candidates_use_most_of_a_limit_and_never_more(cli, converted, flag, key, most):
    Workers().run(cli, *TABLE, flag, most, "--max_trials", 10).ok()
    loads = [trial[key] / most for trial in trials_of(cli).values()]
    assert not any(trial["latency_seconds"] for trial in trials_of(cli).values())
    assert len(loads) == 11  # with the refit
    assert 0.6 <= np.median(loads) <= max(loads) <= 1


def test_a_limit_on_latency_narrows_the_candidates(cli, converted, monkeypatch):
    def measure(process, schema, steps, candidate, *, for_device=False, timed=False):
        size = Measurer(schema, steps)(candidate)
        return replace(size, latency_seconds=size.flops * 1e-6 * timed)

    monkeypatch.setattr(MeasuringProcess, "measure", measure)
    Workers().run(cli, *TABLE, "--max_latency", "3ms", "--max_trials", 3).ok()
    assert 0.002 < max(trial["latency_seconds"] for trial in trials_of(cli).values()) <= 0.003


def test_a_winner_whose_real_file_is_too_large_gives_way_to_the_next(cli, converted):
    converted += [5000, -7]
    workers = Workers(lambda job: Script(loss=job.trial_id / 10))
    done = workers.run(cli, *TABLE, "--max_size", "6KB", "--max_trials", 3).ok()
    trials = trials_of(cli)
    assert f"Trial 1 is not refitted: its int8 file of {trials[1]['size_bytes']:,} bytes is over" in done.err
    assert (trials[4]["kind"], trials[4]["parents"]) == ("refit", [2])
    assert trials[4]["size_bytes"] == trials[2]["size_bytes"]
    assert "Winner: trial 4" in done.out
    assert f"As an int8 file: {trials[2]['size_bytes']:,} bytes" in done.out
    assert "has already refitted trial 2" in workers.run(cli, "refit", "run").ok().err
    assert "measured to be over" in workers.run(cli, "refit", "run", "--trial", 1).mistake()


def test_a_limit_that_nothing_meets_is_refused_with_the_smallest_size(cli, converted):
    write_stripes(Path("pictures"), 20)
    search = "search", "--data", "pictures", "--out", "run", "--max_trials", 1
    complaint = Workers().run(cli, *search, "--max_ram", "100").mistake()
    least = int(re.search(r"its arena of ([\d,]+) bytes is over max_ram, 100", complaint)[1].replace(",", ""))
    assert not Path("run").exists()
    Workers().run(cli, *search, "--max_ram", least).ok()
    assert trials_of(cli)[1]["ram_bytes"] <= least


def test_a_front_against_the_files_size_needs_no_limit(cli, converted):
    done = Workers().run(cli, *TABLE, "--pareto", "size", "--max_trials", 6).ok()
    trials = trials_of(cli).values()
    assert {trial["kind"] for trial in trials} == {"tower"}
    assert len({trial["size_bytes"] for trial in trials} - {None}) > 3
    assert "Pareto front of log_loss against size" in done.out


def test_a_block_that_has_no_int8_form_is_never_trained(cli, converted):
    spec = "--set", "blocks_to_use: [RESIDUAL_64, DENSE] maximum_depth: 2"
    Workers().run(cli, *TABLE, *spec, "--max_size", "1MB", "--max_trials", 6).ok()
    assert {block for trial in trials_of(cli).values() for block in trial["architecture"]} <= {"DENSE", "ADD"}


def test_the_bundled_narrowing_gives_way_to_the_users_blocks():
    write_stripes(Path("pictures"), 8)
    spec = request("", 'data.path: "pictures"', "constraints.max_size: 9KB", "blocks_to_use: CONV_BN_16")
    assert (spec.bundled, spec.settings.block_parameters) == ("small_image.pbtxt", ())


@pytest.mark.parametrize(("bound", "rate"), [("max", 0.001), ("min", 0.1)])
def test_the_bundled_learning_rate_gives_way_to_the_users_bound(bound, rate):
    write_stripes(Path("pictures"), 20)
    spec = request(
        "", 'data.path: "pictures"', "constraints.max_size: 9KB", f"training.{bound}_learning_rate: {rate}"
    )
    (rates,) = (one.values for one in planned(spec).config.space.parameters if one.name == "learning_rate")
    assert {"max": max, "min": min}[bound](rates) == pytest.approx(rate)


def test_the_users_optimiser_gets_its_own_learning_rates():
    write_stripes(Path("pictures"), 20)
    spec = request("", 'data.path: "pictures"', "constraints.max_size: 9KB", "training.optimizers: 'sgd'")
    assert planned(spec).config.space.candidate(("CONV_2D",), {}).hparams["learning_rate"] == pytest.approx(
        0.1
    )


def test_images_of_eight_pixels_get_all_bundled_towers():
    write_stripes(Path("pictures"), 20)
    config = planned(
        request("", 'data.path: "pictures" data.image_size: 8', "constraints.max_size: 1MB")
    ).config
    assert (len(config.given), config.rejections) == (5, ())


def test_a_tower_on_sequences_of_any_length_is_refused_before_the_data_is_read():
    with pytest.raises(UserError, match="needs inputs of one fixed shape"):
        request('problem_type: RNN_LAST_ACTIVATIONS blocks_to_use: "GRU_64" constraints { max_ram: "9KB" }')
