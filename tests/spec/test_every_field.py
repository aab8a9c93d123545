"""Every field of the spec has a test of its documented effect, or a reason in the manual for having none.

The effects are listed in fields/. For each, a search with scripted training runs with and without the field,
and the effect must show only with it. Fields that need more than that name their tests in ELSEWHERE.
"""

import ast
import re
from pathlib import Path

import numpy as np
import pytest
from fields import (
    of_cells,
    of_ensembles,
    of_several_inputs,
    of_strategies,
    of_the_data,
    of_the_search,
    of_training,
)
from fields.effects import RANDOM, Search
from google.protobuf import text_format
from helpers.made_up_data import stripes
from helpers.scripted_training import Script, Workers
from helpers.support import trials_of

from phoenix.providers import register_provider
from phoenix.spec.generated.phoenix_spec_pb2 import PhoenixSpec

TESTS = Path(__file__).parents[1]
EFFECTS = [*of_the_search.EFFECTS, *of_training.EFFECTS, *of_ensembles.EFFECTS, *of_the_data.EFFECTS]
EFFECTS += of_cells.EFFECTS + of_several_inputs.EFFECTS
ELSEWHERE = {
    "PhoenixSpec.seed": "test_the_seed_decides_the_folds_the_candidates_and_the_trials_seeds",
    "PhoenixSpec.pareto": "test_the_front_keeps_its_weights_and_ends_the_summary",
    "PhoenixSpec.temperature": "test_streamed_image_folders_with_no_spec",
    "ConstraintsSpec.max_size": "test_candidates_use_most_of_a_limit_and_never_more",
    "ConstraintsSpec.max_ram": "test_candidates_use_most_of_a_limit_and_never_more",
    "ConstraintsSpec.max_latency": "test_a_limit_on_latency_narrows_the_candidates",
    "DataSpec.causal": "test_the_user_can_say_whether_later_steps_are_known",
    "DataSpec.encoding": "test_a_file_is_read_in_the_encoding_that_is_named",
    "ResourcesSpec.gpus_per_worker": "test_workers_share_a_gpu_or_take_several",
    "ResourcesSpec.cache_dir": "test_streamed_data_goes_to_the_cache_dir",
    "TrainingSpec.screening_fraction": "test_finalists_that_need_little_time_leave_the_rest_to_the_screening",
    "TaskSpec.weight_is_a_feature": "test_a_providers_weights_come_from_either_side",
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    of_the_data.write_files(folder := tmp_path_factory.mktemp("fields"))
    of_several_inputs.write_files(folder)
    return folder


@pytest.fixture(scope="module")
def finished():
    """Keeps the searches that have run, since many effects start from the same spec."""
    return {}


@pytest.fixture
def search(folder, finished, cli, monkeypatch, own_providers):
    monkeypatch.chdir(folder)

    @register_provider("own")
    class Own:
        def train(self):
            return stripes(10)[0][:, 0, 0] / 9, np.arange(10) % 2

        def metrics(self, truth, predictions):
            return {"spread": predictions.mean(axis=0)[0]}

    def run(spec, *assignments, loss=None):
        if (key := (spec, assignments, loss)) not in finished:
            out, workers = (
                folder / f"run{len(finished)}",
                Workers(lambda job: Script(loss=loss and loss(job))),
            )
            Path("spec.pbtxt").write_text(spec)
            flags = "--spec", "spec.pbtxt", "--out", out, *(f"--set={one}" for one in assignments)
            result = workers.run(cli, "search", *flags)
            assert result.code in (0, 1), result.err
            finished[key] = Search(result, out, trials_of(cli, out), workers)
        return finished[key]

    return run


@pytest.mark.parametrize("effect", EFFECTS, ids=lambda effect: effect.assignment[-70:])
def test_a_field_has_its_effect(search, effect):
    assert effect.observe(search(effect.spec, effect.assignment, loss=effect.loss)) == effect.expected
    assert effect.observe(search(effect.spec, loss=effect.loss)) != effect.expected


@pytest.mark.parametrize("effect", of_strategies.EFFECTS, ids=lambda effect: effect.assignment)
def test_a_strategys_option_has_its_effect(effect):
    name, usual, changed = effect.assignment.partition(".")[0], parse(effect.spec), parse(effect.spec)
    changed.MergeFrom(parse(effect.assignment))
    assert effect.observe(of_strategies.Method(name, str(changed))) == effect.expected
    assert effect.observe(of_strategies.Method(name, str(usual))) != effect.expected


def test_the_seed_decides_the_folds_the_candidates_and_the_trials_seeds(search):
    def choices(one):
        return one.data.fold_of_row.tolist(), one.towers, [job.seed for job in one.jobs]

    usual, same, other = (choices(search(RANDOM, *given)) for given in ((), ["seed: 0"], ["seed: 1"]))
    assert usual == same
    assert all(ours != theirs for ours, theirs in zip(usual, other, strict=True))


def test_streamed_data_goes_to_the_cache_dir(search, tmp_path):
    large = "data.image_size: 128", "training.batch_size: 1", "resources.memory_mb: 1"
    search(of_the_data.reading('path: "pictures"'), *large, f'resources.cache_dir: "{tmp_path}"')
    assert list(tmp_path.glob("*.rows"))


def parse(text):
    """Reads a spec, or an assignment such as `a.b: 1`, with protobuf's own parser."""
    *outer, _ = re.match(r"[\w.]*", text)[0].split(".")
    return text_format.Parse(text.replace(".", " { ", len(outer)) + " }" * len(outer), PhoenixSpec())


def name_of(field):
    return f"{field.containing_type.name}.{field.name}"


def fields_of(descriptor, seen):
    for field in descriptor.fields:
        if name_of(field) not in seen:
            seen.add(name_of(field))
            if field.message_type:
                fields_of(field.message_type, seen)
    return seen


def changed_fields(before, given):
    """Yields the fields to which `given` gives new values, and the messages that hold them."""
    for field, new in given.ListFields():
        if (old := getattr(before, field.name)) == new:
            continue
        yield name_of(field)
        if field.message_type and field.message_type.GetOptions().map_entry:
            key, value = map(name_of, field.message_type.fields)
            yield from [key] * (set(old) != set(new)) + [value]
            for name in new:
                yield from changed_fields(old.get(name) or type(new[name])(), new[name])
        elif field.message_type:
            for index, inner in enumerate(new if field.is_repeated else [new]):
                olds = [*old, *[type(inner)()] * len(new)] if field.is_repeated else [old]
                yield from changed_fields(olds[index], inner)


def test_the_tests_that_are_named_elsewhere_use_their_fields():
    sources = [file.read_text() for file in TESTS.rglob("test_*.py")]
    for field, name in ELSEWHERE.items():
        (source,) = (source for source in sources if f"\ndef {name}(" in source)
        (test,) = (node for node in ast.parse(source).body if getattr(node, "name", "") == name)
        assert field.partition(".")[2] in ast.unparse(test).replace(name, ""), name


def test_no_field_lacks_both_a_test_of_its_effect_and_a_documented_reason():
    changes = [(effect.spec, effect.assignment) for effect in [*EFFECTS, *of_strategies.EFFECTS]]
    tested = {*ELSEWHERE, *(field for pair in changes for field in changed_fields(*map(parse, pair)))}
    pages = (page.read_text() for page in (TESTS.parent / "docs").rglob("*.md"))
    table = "".join(page.partition("# Fields without an effect")[2] for page in pages)
    rows = re.findall(r"^\| (`.+`) \| .*\w.* \|$", table.partition("\n#")[0], re.MULTILINE)
    excused = {name for row in rows for name in re.findall(r"`([\w.]+)`", row)}
    everything = fields_of(PhoenixSpec.DESCRIPTOR, set())
    assert (everything - tested - excused, excused - everything, excused & tested) == (set(), set(), set())
