"""The manual's examples work, and the names that it uses exist. `make docs` checks its links."""

import re
import tomllib

import pytest
from helpers.manual import ROOT, example, page_text
from helpers.support import planned, request, write_orchard

from phoenix import providers
from phoenix.spec.settings import Settings
from phoenix.strategies import registry

OUTSIDE_THE_SITE = [ROOT / "README.md", ROOT / "CHANGELOG.md"]
MANUAL = "\n".join(page.read_text() for page in [*OUTSIDE_THE_SITE, *sorted(ROOT.glob("docs/**/*.md"))])


@pytest.mark.parametrize(
    ("page", "under"), [("spec.md", ""), ("spec.md", "## Search over hyperparameters"), ("searching.md", "")]
)
def test_an_example_spec_is_valid(in_tmp, page, under):
    write_orchard("train.csv", 10)
    assert request(example(page, "pbtxt", under)).warnings == ()


@pytest.mark.parametrize("page", ["ensembles.md", "tables.md", "tasks.md", "trade-offs.md"])
def test_an_example_of_some_fields_is_valid_and_all_read(page):
    assert request(example(page, "pbtxt")).warnings == ()


def test_the_example_of_a_test_passes(cli, in_tmp):
    exec(example("development.md", "python"), names := {})
    (test,) = (value for name, value in names.items() if name.startswith("test_"))
    test(cli, in_tmp)


def test_the_example_provider_supplies_data(monkeypatch):
    monkeypatch.setattr(providers, "_PROVIDERS", {})
    exec(example("providers.md", "python"), {})
    prepared = planned(request("", 'data.path: "provider:demand"', "objective: covered maximize: true"))
    assert prepared.baseline.keys() >= {"covered", "provider_loss"}


def test_the_page_of_strategies_lists_every_one():
    table = re.findall(r"^\|.*\|(.*)\|$", page_text("strategies.md"), re.MULTILINE)
    assert sorted(re.findall(r"`(\w+)`", "".join(table))) == sorted(registry.strategy_names())


def test_the_flags_in_the_examples_exist(cli):
    lines = re.findall(r"^(?:\$ |    )?phoenix (\w.*)", MANUAL.replace("\\\n", ""), re.MULTILINE)
    assert len(lines) > 40
    for line in lines:
        for part in line.split(" | ")[0].split(" -- "):
            listed = re.findall(r"^  (--\w+)", cli(part.split()[0], "--help").ok().out, re.MULTILINE)
            assert set(re.findall(r" (--\w+)", part)) <= set(listed), line


def test_the_spec_fields_that_the_manual_names_exist():
    named = set(re.findall(r"[`'](data|training|resources|budget|learning_spec)\.(\w+)", MANUAL))
    assert len(named) > 30
    assert not [(part, field) for part, field in named if not hasattr(getattr(Settings(), part), field)]


@pytest.mark.parametrize("page", OUTSIDE_THE_SITE, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    for file, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = (page.parent / file if file else page).read_text(errors="replace")
        headings = [
            re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in re.findall(r"#+ (.*)", target)
        ]
        assert not anchor or anchor in map(str.lower, headings), (file, anchor)


@pytest.mark.parametrize("page", ["architecture.md", "development.md"])
def test_the_files_and_folders_that_a_page_names_exist(page):
    named = set(re.findall(r"`([a-z.][\w./-]*(?:/|\.py|\.sh|\.toml))`", page_text(page))) - {"site/"}
    assert len(named) > 10
    assert not [path for path in named if not ((ROOT / path).exists() or (ROOT / "phoenix" / path).exists())]


def table_under(heading):
    """Returns a table of the page on the architecture. Each cell is the list of the names that it quotes."""
    section = page_text("architecture.md").partition(f"## {heading}\n")[2].partition("\n## ")[0]
    rows = re.findall(r"^\|(.*)\|$", section, re.MULTILINE)[2:]
    return [[re.findall(r"`(.*?)`", cell) for cell in row.split("|")] for row in rows]


def test_the_page_on_the_architecture_has_the_layers_that_are_enforced():
    contracts = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["importlinter"]["contracts"]
    (layers,) = (contract["layers"] for contract in contracts if contract["type"] == "layers")
    shown = [" | ".join(re.sub(r"/|\.py", "", name) for name in row[0]) for row in table_under("Layers")]
    assert ["__main__", *shown] == layers


def test_the_page_on_the_architecture_says_where_each_type_is():
    places = [(name, file) for names, (file,), _ in table_under("Types") for name in names]
    assert len(places) > 10
    for name, file in places:
        assert re.search(rf"^class {name}\b", (ROOT / "phoenix" / file).read_text(), re.MULTILINE), name


def test_the_page_on_development_lists_every_make_target():
    targets = re.search(r"^\.PHONY: (.*)", (ROOT / "Makefile").read_text(), re.MULTILINE)[1].split()
    assert set(re.findall(r"`make ([\w-]+)`", page_text("development.md"))) == set(targets) - {"demo"}
