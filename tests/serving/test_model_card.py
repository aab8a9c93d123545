"""An export says how large it is, shows its progress, and carries a model card."""

import json
import re
from pathlib import Path

import markdown
import pytest
from helpers.support import SMALL, orchard

import phoenix

pytestmark = [pytest.mark.deploy, pytest.mark.usefixtures("trained_here", "checked_here")]

MARKUP = "<b>*a*</b> [b](c) | _d_ `e`\n# f"


def test_size_progress_and_card(cli, in_tmp):
    frame = orchard(60)[["size", "sugar", "grade"]].rename(columns={"sugar": MARKUP})
    frame.to_csv(data := in_tmp / "rows.csv", index=False)
    Path("spec.pbtxt").write_text(f'replay {{ towers {{ architecture: "{SMALL}" }} }}')
    frame.assign(size=frame["size"] + 0.25).to_csv(test := in_tmp / "test.csv", index=False)
    flags = "--data", data, "--test_data", test, "--label", "grade", "--train_steps", 30, "--folds", 2
    summary = cli("replay", "--spec", "spec.pbtxt", "--out", in_tmp / "run", *flags).ok().out

    done = cli("export", in_tmp / "run", "--format", "keras", "--out", "model.keras").ok()
    size, card = Path("model.keras").stat().st_size, Path("model.keras.card.md")
    assert f"It takes {size:,} bytes" in done.out
    assert json.loads(Path("model.keras.json").read_text())["size_bytes"] == size
    assert len(re.findall(r"^\[ *\d+ s\] \w", done.err, re.MULTILINE)) == 4

    text, (trial,) = card.read_text(), phoenix.trials("run")
    assert str(in_tmp) not in text
    assert re.search("Estimated log_loss on new data: .*", summary)[0] in text
    for part in ("Source: rows.csv, 60 rows", "Validation: 2 folds", f"{size:,} bytes", "## Limits of use"):
        assert part in text
    assert f"| log_loss | {trial['objective']:#.4g} | {trial['test_metrics']['log_loss']:#.4g} |" in text
    tags = set(re.findall(r"<(\w+)", markdown.markdown(text)))
    assert tags == {"h1", "h2", "ul", "li", "p"}

    assert phoenix.export("run", "keras", "model.keras", verbose=False)["card"] == card
    card.write_text(edited := card.read_text().replace("## Data", "For our orchard only.\n\n## Data"))
    assert (
        "is not a model card as"
        in cli("export", "run", "--format", "keras", "--out", "model.keras").mistake()
    )
    assert card.read_text() == edited
