"""The schema and the parser against what was published."""

import re

import pytest
from google.protobuf import text_format
from helpers.support import parse

from phoenix.spec.conversion import to_message
from phoenix.spec.files import read_spec
from phoenix.spec.generated import phoenix_spec_pb2
from phoenix.spec.generated.phoenix_spec_pb2 import PhoenixSpec


def messages():
    files = [phoenix_spec_pb2.DESCRIPTOR, *phoenix_spec_pb2.DESCRIPTOR.dependencies]
    outer = [message for file in files for message in file.message_types_by_name.values()]
    return {message.name: message for top in outer for message in (top, *top.nested_types)}


def published_schema(reference):
    return (reference / "reference" / "spec-format.md").read_text().partition("# Part 2")[0]


def test_published_fields_keep_their_numbers_types_and_defaults(reference):
    row = re.compile(r"\| (?:(\w+) )?`(\w+)` \| (\d+) \| ([\w ]+) \| (.+?) \|")
    kinds = {"int32": 5, "float": 2, "bool": 8, "string": 9}
    known, seen = messages(), set()
    for section in published_schema(reference).split("\n## ")[1:]:
        for owner, name, number, kind, default in row.findall(section):
            field = known[owner or section.split()[0]].fields_by_name[name]
            seen.add(field.full_name)
            assert field.number == int(number), name
            assert field.is_repeated == kind.startswith("repeated"), name
            assert (field.containing_oneof is not None) == kind.startswith("oneof"), name
            if named := field.message_type or field.enum_type:
                assert named.name == kind.split()[-1], name
            else:
                assert field.type == kinds[kind.split()[-1]], name
            if default == "\N{EN DASH}":
                assert not field.has_default_value, name
            else:
                holder = known[field.containing_type.name]._concrete_class()
                assert getattr(text_format.Parse(f"{name}: {default}", holder), name) == field.default_value
    ours = ("DataSpec", "TrainingSpec", "BudgetSpec", "ResourcesSpec", "HarmonicaSpec")
    ours += ("ClosingEnsembleSpec", "ReplayStep", "ConstraintsSpec", "PretrainedSpec", "GraphNode")
    ours += ("BlockParameter", "CellsSpec", "ErrorCost")
    below_100 = {
        field.full_name
        for message in known.values()
        if message.name not in ours and not message.file.package.endswith(("model_search", "strategy_spec"))
        for field in message.fields
        if field.number < 100
    }
    assert seen == below_100


def test_published_enums_keep_their_values(reference):
    rows = re.findall(r"\| (\w+)\.(\w+) \| (\w+=\d.*) \|", published_schema(reference))
    assert len(rows) == 7
    for owner, name, values in rows:
        ours = {v.name: v.number for v in messages()[owner].enum_types_by_name[name].values if v.number < 100}
        assert ours == {label: int(number) for label, number in re.findall(r"(\w+)=(\d+)", values)}


def test_all_seven_published_specs_parse_as_protobuf_reads_them(reference):
    files = sorted((reference / "published-specs").glob("*.pbtxt"))
    assert len(files) == 7
    for file in files:
        document = read_spec(file)
        assert document.errors == []
        assert to_message(document.settings) == text_format.Parse(file.read_text(), PhoenixSpec())


@pytest.mark.parametrize(
    "text",
    [
        "search_type: ADAPTIVE_COORDINATE_DESCENT_GENETIC enable_fast_termination: false",
        "search_type: 2; minimum_depth: 0x10, beam_size: 3",
        'blocks_to_use: ["A", \'B\'] blocks_to_use: "C" "D" blocks_to_use: []',
        "learning_spec: < max_dropout: 5e-1f apply_l2_regularization: t > # comment {",
        'user_suggestions: [{ architecture: "A" }, { architecture: "B" }]',
        r'data { label: "a\"b\tc\303\251 # é" }',
        'replay { towers { hparams { hparam { key: "a" value { float_list { value: [1, -2.5] } } } } } }',
        "increase_complexity_minimum_trials: [\r\n  1,\r\n  2\r\n]\r\ntemperature: inf",
        "learning_spec {}",
    ],
)
def test_the_parser_agrees_with_protobuf(text):
    document = parse(text)
    assert document.errors == []
    assert to_message(document.settings) == text_format.Parse(text, PhoenixSpec())
