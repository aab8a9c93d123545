"""An export replaces a folder only if that is as an earlier export left it."""

import json
from pathlib import Path

import pytest

from phoenix import UserError
from phoenix.serving.destination import Destination, Draft

pytestmark = pytest.mark.usefixtures("in_tmp")
WRITTEN = "saved_model.pb", "variables/variables.index", "variables/variables.data-00000-of-00001"


def append(file, text):
    file.parent.mkdir(parents=True, exist_ok=True)
    with file.open("a") as opened:
        opened.write(text)


def export(form, content):
    def write(folder):
        for name in WRITTEN:
            append(folder / name, content)
        return Draft({"phoenix_export": form, "preprocessing": {}}, {})

    Destination(form, Path("model")).fill(write, lambda findings: "A card")


@pytest.mark.parametrize("form", ["saved_model", "mlflow", "source"])
@pytest.mark.parametrize("name", ["variables/notes.txt", "saved_model.pb", "assets.extra/model_card.md"])
def test_a_file_that_was_added_or_edited_at_any_depth_is_kept(form, name):
    export(form, "first")
    append(Path("model/variables/__pycache__/loader.pyc"), "cached")
    export(form, "second")
    assert Path("model/saved_model.pb").read_text() == "second"
    append(Path("model", name), "mine")
    with pytest.raises(UserError, match=f"{name} has been added, changed or removed"):
        export(form, "third")
    assert Path("model", name).read_text().endswith("mine")


def test_an_edited_description_in_the_folder_is_kept():
    export("mlflow", "first")
    file = Path("model/assets.extra/phoenix.json")
    file.write_text(json.dumps(json.loads(file.read_text()) | {"owner": "me"}))
    with pytest.raises(UserError, match=r"phoenix\.json has been"):
        export("mlflow", "second")


def test_a_saved_model_without_digests_is_replaced_unless_it_has_gained_a_file():
    for name in WRITTEN:
        append(Path("model", name), "released")
    append(Path("model/assets.extra/phoenix.json"), '{"phoenix_export": "saved_model"}')
    append(mine := Path("model/assets.extra/tf_serving_warmup_requests"), "mine")
    with pytest.raises(UserError, match=mine.name):
        export("saved_model", "new")
    mine.unlink()
    export("saved_model", "new")
    assert Path("model/saved_model.pb").read_text() == "new"


@pytest.mark.parametrize("name", ["model.c", "model.h"])
def test_an_edited_file_or_header_is_kept(name):
    def export_c():
        destination = Destination("c", Path("model.c"))
        destination.require_room_for([destination.header])
        draft = Draft({"phoenix_export": "c", "header_file": "model.h"}, {}, {destination.header: b"header"})
        destination.fill(lambda file: append(file, "array") or draft, lambda findings: "A card")

    export_c()
    export_c()
    append(Path(name), "mine")
    with pytest.raises(UserError, match=f"{name} exists"):
        export_c()
