"""Every command, flag, import and JSON key that the manual shows keeps working."""

import importlib
import inspect
import pickle
import re
from pathlib import Path

import joblib
import pytest
from helpers.released_runs import unpack

import phoenix

DOCS = Path(__file__).parents[2] / "docs"

SPEC_FLAGS = """spec data label task validation_data test_data encoding objective max_trials time_limit
    trial_time_limit seed folds train_steps batch_size workers gpus_per_worker set module
    max_size max_ram max_latency false_positive_cost false_negative_cost split_by_group split_by_time"""
LAUNCH_FLAGS = "out executor ray_address mlflow"
NEW_ROWS_FLAGS = "data encoding decimal_mark day_first trial export module"
FLAGS = {
    "search": f"{SPEC_FLAGS} pretrained pareto strategy {LAUNCH_FLAGS}",
    "replay": f"{SPEC_FLAGS} trial {LAUNCH_FLAGS}",
    "distill": f"""trial architecture loss temperature strength student_steps data validation_data test_data
        synthetic_rows encoding time_limit module {LAUNCH_FLAGS}""",
    "refit": "trial teacher time_limit data validation_data test_data encoding module",
    "submit": """nodes gpus_per_node cpus_per_node time partition account mem job_name setup sbatch
        max_requeues dry_run""",
    "predict": f"{NEW_ROWS_FLAGS} out threshold interval",
    "evaluate": f"{NEW_ROWS_FLAGS} format threshold",
    "explain": "data rows max_rows format encoding decimal_mark day_first trial module",
    "compare": "data objective encoding decimal_mark day_first format module",
    "trials": "format pareto",
    "show": "trial",
    "export": "format out trial interval quantize int8 data encoding module",
    "report": "out tensorboard without_data data encoding module",
    "simulate": """table encoding parameters objective goal strategy max_trials repeats seed workers cost plot
        pareto set format module""",
    "check": f"{SPEC_FLAGS} pretrained pareto strategy",
    "blocks": "module",
    "init": "data label encoding out",
}
IMPORTS = {
    "phoenix": "search load Result PhoenixClassifier PhoenixRegressor PhoenixError UserError ResumableError",
    "phoenix.blocks": "register_block",
    "phoenix.search": "Strategy register_strategy",
    "phoenix.providers": "register_provider",
}
# `phoenix.blocks` and `phoenix.report` are packages, so two functions have longer names than their commands.
FUNCTIONS = {command: command for command in FLAGS} | {"blocks": "list_blocks", "report": "write_report"}
RESULT = (
    "path trial estimate leaderboard predict predict_proba classes predictions evaluate "
    "explain model export report"
)


@pytest.mark.parametrize("command", FLAGS)
def test_a_command_has_its_flags(cli, command):
    listed = re.findall(r"^  --(\w+)", cli(command, "--help").ok().out, re.MULTILINE)
    assert sorted(listed) == sorted(FLAGS[command].split())


def test_every_command_is_pinned(cli):
    assert re.findall(r"^  (\w+)", cli("--help").ok().out, re.MULTILINE) == list(FLAGS)


@pytest.mark.parametrize("module", IMPORTS)
def test_a_module_has_its_names(module):
    assert all(callable(getattr(importlib.import_module(module), name)) for name in IMPORTS[module].split())


def test_the_package_has_a_documented_function_for_every_command():
    assert set(phoenix.__all__) == {*FUNCTIONS.values(), *IMPORTS["phoenix"].split()}
    for name in FUNCTIONS.values():
        assert inspect.getdoc(inspect.unwrap(getattr(phoenix, name))).splitlines()[0].endswith(".")


@pytest.mark.parametrize(
    "command",
    [
        "refit",
        "predict",
        "evaluate",
        "explain",
        "trials",
        "show",
        "export",
        "report",
        "simulate",
        "blocks",
        "init",
    ],
)
def test_a_function_takes_its_commands_flags(command):
    keywords = inspect.signature(getattr(phoenix, FUNCTIONS[command])).parameters
    printing_only = {"format"} if command in ("evaluate", "explain", "simulate") else set()
    assert set(FLAGS[command].replace("module", "modules").split()) - printing_only <= set(keywords)


def test_search_takes_the_commands_flags_and_a_result_has_its_members(in_tmp):
    keywords = set(inspect.signature(phoenix.search).parameters)
    assert keywords == set(FLAGS["search"].split()) - {"module"} | {"y", "modules", "verbose"}
    unpack("tasks")
    assert set(RESULT.split()) == {name for name in dir(phoenix.load("run")) if not name.startswith("_")}


def test_a_trial_has_the_json_keys_that_the_manual_lists(cli, in_tmp):
    table = (DOCS / "commands.md").read_text().split("| Key | Value |")[1].split("\n\n")[0]
    documented = {key for row in table.splitlines()[2:] for key in re.findall(r"`(\w+)`", row.split("|")[1])}
    released = unpack("student")[0]
    assert set(released) <= documented == set(cli("trials", "run", "--format", "json").json()[0])


def test_search_can_be_pickled_and_sent_to_another_process():
    assert pickle.loads(pickle.dumps(phoenix.search)) is phoenix.search
    with pytest.raises(phoenix.UserError, match="search needs data"):
        joblib.Parallel(2)([joblib.delayed(phoenix.search)()])
