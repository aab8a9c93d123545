"""Holds `phoenix.check`, `phoenix.init` and `phoenix.list_blocks`, which help to write a spec."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from phoenix.api.notes import notes_as_warnings
from phoenix.api.process import Location, import_modules
from phoenix.api.requests import search_request
from phoenix.blocks.registry import all_blocks
from phoenix.core.errors import cannot_write
from phoenix.planning.bundled import bundled_file, complete_spec
from phoenix.spec.files import spec_text

logger = logging.getLogger(__name__)

_TEMPLATE = """\
# Paths are relative to this file.
{data}
# With no budget, a search stops at 200 trials or 10 minutes.
# budget {{ time_limit: "2m" }}

{search}"""


@notes_as_warnings()
def check(spec: Location | None = None, **options: Any) -> list[str]:
    """Checks a spec and its data as a search would, without training or writing anything.

    Args:
        spec: A spec file. Without one, the bundled spec for the data is checked.
        **options: The keywords of `phoenix.search` that say what to train, such as `data`, `label` and `set`.
            Data is given as paths.

    Returns:
        The lines that a search would print about the data and its plan. There are none if no data is named.

    Raises:
        UserError: The spec or the data has mistakes, which the message lists.
    """
    request = search_request(spec, **options)
    valid = complete_spec(request.spec, request.flags)
    valid.log()
    if not valid.settings.data.path:
        return []
    # These are slow to import, which a spec without data is spared.
    from phoenix.planning.dry_run import dry_run
    from phoenix.planning.summary import summarize

    lines = summarize(dry_run(request, valid), valid.settings.training)
    if valid.settings.constraints.given:
        logger.warning("Towers are held to the constraints when a search starts: measuring them takes Keras.")
    return lines


@notes_as_warnings()
def init(
    data: Location | None = None,
    label: str | None = None,
    *,
    encoding: str | None = None,
    out: Location | None = None,
) -> str:
    """Returns the text of a spec to start from: the bundled search for this kind of data.

    Args:
        data: The file or folder that the spec names.
        label: The column to predict.
        encoding: The encoding of a text file that is not UTF-8.
        out: A new file to write the spec to. An existing file is never replaced.
    """
    given = {"data": data, "label": label, "encoding": encoding}
    request = search_request(
        **{name: value for name, value in given.items() if not isinstance(value, str) or value}
    )
    spec, own = complete_spec(request.spec, request.flags), request.flags.settings
    if spec.may_be_wide and spec.settings.data.path:
        from phoenix.planning.dry_run import spec_for_the_rows

        spec = spec_for_the_rows(request, spec)
    folder = Path(out or "").parent
    section = spec_text(own, folder) if own.given else '# data { path: "train.csv" label: "y" }\n'
    text = _TEMPLATE.format(data=section, search=bundled_file(str(spec.bundled)).read_text())
    if out:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            with open(out, "x", encoding="utf-8") as file:
                file.write(text)
        except OSError as error:
            raise cannot_write(out, error) from None
    return text


def list_blocks(*, modules: Sequence[Location] = ()) -> list[dict[str, str]]:
    """Lists the blocks that towers are made of, as `phoenix blocks` does: each one's name, group and summary.

    Args:
        modules: Python files or modules that register your own blocks.
    """
    import_modules(modules)
    return [
        {"name": one.name, "group": one.group, "summary": one.description} for one in all_blocks().values()
    ]
