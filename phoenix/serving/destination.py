"""Puts an export and the files beside it in place. They replace only an earlier export, once complete."""

import contextlib
import hashlib
import json
import os
import tempfile
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path

from phoenix.core.codecs import Record
from phoenix.core.errors import UserError, cannot_write

DESCRIPTION_IN_A_FOLDER = "assets.extra/phoenix.json"
_CARD_IN_A_FOLDER = "model_card.md"  # It lies beside that description.
# These formats are folders that hold copies of the files beside them. They have no other entries than these.
_ENTRIES = {
    "saved_model": {"assets", "assets.extra", "variables", "saved_model.pb", "fingerprint.pb"},
    "mlflow": {
        "MLmodel",
        "assets.extra",
        "code",
        "data",
        "conda.yaml",
        "python_env.yaml",
        "requirements.txt",
    },
}


@dataclass(frozen=True)
class Draft:
    """Holds what goes with a model that has been written and has passed its check."""

    description: Record  # the content of the JSON file
    findings: Record  # what the check measured, by the keys of `phoenix.export`'s result
    beside: dict[Path, bytes] = field(default_factory=dict)  # further files, which the description names


def description_of(model: Path) -> Path:
    """Returns the path of an export's JSON file."""
    return model.with_name(f"{model.name}.json")


@dataclass(frozen=True)
class Destination:
    """Is the path of an export. Creating one refuses a path that holds anything but an earlier export."""

    form: str
    path: Path

    def __post_init__(self) -> None:
        if self.path.name in ("", ".."):
            raise UserError(f"--out {self.path} must name a new file or folder.")
        if os.path.lexists(self.path) and not self._holds_an_export():
            raise _in_the_way(self.path)
        if os.path.lexists(self.description) and not _format_in(self.description):
            raise _in_the_way(self.description)
        if os.path.lexists(self.card) and not _is_an_unchanged_card(self.card):
            raise UserError(
                f"{self.card} is not a model card as an export wrote it. Move it, or choose another --out."
            )

    @property
    def description(self) -> Path:
        return description_of(self.path)

    @property
    def card(self) -> Path:
        return self.path.with_name(f"{self.path.name}.card.md")

    @property
    def header(self) -> Path:
        """Returns the path of the header that goes with C source."""
        return self.path.with_suffix(".h")

    def require_room_for(self, beside: Iterable[Path]) -> None:
        """Refuses to go on if a file that no export wrote is at one of these paths."""
        earlier = self._earlier_files()
        for path in beside:
            if os.path.lexists(path) and not (path in earlier and path.is_file()):
                raise _in_the_way(path)

    def fill(self, write: Callable[[Path], Draft], card_of: Callable[[Record], str]) -> Record:
        """Has `write` put a model at a temporary path, moves all into place, and returns the findings."""
        out, earlier = self.path, self._earlier_files()
        try:
            out.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(prefix=".phoenix-", dir=out.parent) as folder:
                model = Path(folder, "model.keras" if self.form == "keras" else "model")
                draft = write(model)
                size = {"size_bytes": draft.findings.get("size_bytes") or _size_of(model)}
                findings, description = draft.findings | size, draft.description | size
                description |= {"sha256": _digests(model)} if self.form == "source" else {}
                card = _sealed(card_of(findings).encode(errors="backslashreplace"))
                about = (json.dumps(description, indent=1, ensure_ascii=False) + "\n").encode()
                beside = draft.beside | {self.card: card, self.description: about}
                for path, content in beside.items():
                    Path(folder, path.name).write_bytes(content)
                if self.form in _ENTRIES:
                    _copy_into_folder(model, about, draft.beside | {Path(_CARD_IN_A_FOLDER): card})
                if out.is_dir():
                    out.rename(Path(folder, "earlier"))
                model.replace(out)
                for path in beside:
                    Path(folder, path.name).replace(path)
                for path in earlier - set(beside):
                    path.unlink(missing_ok=True)
        except OSError as error:
            raise cannot_write(out, error) from None
        return findings

    def _holds_an_export(self) -> bool:
        if self.form == "source":  # It is meant to be edited, and is then no longer Phoenix's to replace.
            with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
                found = _digests(self.path)
                return not found or found == json.loads(self.description.read_bytes())["sha256"]
            return False
        if self.form not in _ENTRIES:
            return self.path.is_file() and _format_in(self.description) == self.form
        names = set(os.listdir(self.path)) if self.path.is_dir() else {""}
        is_described = _format_in(self.path / DESCRIPTION_IN_A_FOLDER) == self.form
        return not names or (names <= _ENTRIES[self.form] and is_described)

    def _earlier_files(self) -> set[Path]:
        """Returns the tokenizers' files, or the header, that an earlier export to the same path wrote."""
        with contextlib.suppress(OSError, ValueError, KeyError, TypeError, AttributeError):
            about = json.loads(self.description.read_bytes())
            # The JSON file may be a renamed copy, which names the files of another export.
            if about.get("header_file") == self.header.name != self.path.name:
                return {self.header}
            names = (one.get("tokenizer_file", "") for one in about["preprocessing"].values())
            return {self.path.with_name(x) for x in names if x.startswith(f"{self.path.name}.tokenizer")}
        return set()


def _copy_into_folder(folder: Path, about: bytes, beside: dict[Path, bytes]) -> None:
    """Puts copies of the files beside a model into its folder, so that they move with it."""
    description = folder / DESCRIPTION_IN_A_FOLDER
    description.parent.mkdir()
    description.write_bytes(about)
    for path, content in beside.items():
        description.with_name(path.name).write_bytes(content)


def _size_of(model: Path) -> int:
    return sum(file.stat().st_size for file in (model, *model.rglob("*")) if file.is_file())


def _sealed(card: bytes) -> bytes:
    """Ends a card in a comment with its digest, by which a later export sees if its user has added to it."""
    return card + f"\n<!-- sha256 {hashlib.sha256(card).hexdigest()} -->\n".encode()


def _is_an_unchanged_card(path: Path) -> bool:
    content = path.read_bytes() if path.is_file() else b""
    return content == _sealed(content.rpartition(b"\n<!--")[0])


def _digests(folder: Path) -> dict[str, str]:
    """Returns the SHA-256 of each file in a folder of source, in which Python may have left its cache."""
    files = sorted(file for file in folder.iterdir() if file.name != "__pycache__")
    return {file.name: hashlib.sha256(file.read_bytes()).hexdigest() for file in files}


def _in_the_way(path: Path) -> UserError:
    return UserError(f"{path} exists, and is not an earlier export. Remove it, or choose another --out.")


def _format_in(description: Path) -> str | None:
    """Returns the format that an export's JSON file names, or None for any other file."""
    with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
        return json.loads(description.read_bytes())["phoenix_export"]
    return None
