"""Puts an export and the files beside it in place. They replace only an earlier export, once complete."""

import contextlib
import hashlib
import json
import os
import re
import tempfile
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path

from phoenix.core.codecs import Record
from phoenix.core.errors import UserError, cannot_write

DESCRIPTION_IN_A_FOLDER = "assets.extra/phoenix.json"
_CARD_IN_A_FOLDER = "model_card.md"  # It lies beside that description.
_SELF_CONTAINED = "saved_model", "mlflow"  # These folders hold copies of the files beside them.
# Earlier releases recorded no digests, and wrote only these files into a SavedModel.
_OF_AN_EARLIER_SAVED_MODEL = re.compile(
    r"(saved_model|fingerprint)\.pb|variables/variables\.(index|data-\d+-of-\d+)|assets\.extra/phoenix\.json"
)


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
        if os.path.lexists(self.path):
            self._require_an_export()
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
            if os.path.lexists(path) and not (path in earlier and self._is_unchanged(path)):
                raise _in_the_way(path)

    def fill(self, write: Callable[[Path], Draft], card_of: Callable[[Record], str]) -> Record:
        """Has `write` put a model at a temporary path, moves all into place, and returns the findings."""
        out, earlier = self.path, set(filter(self._is_unchanged, self._earlier_files()))
        try:
            out.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(prefix=".phoenix-", dir=out.parent) as folder:
                model = Path(folder, "model.keras" if self.form == "keras" else "model")
                draft = write(model)
                size = {"size_bytes": draft.findings.get("size_bytes") or _size_of(model)}
                findings, description = draft.findings | size, draft.description | size
                card = _sealed(card_of(findings).encode(errors="backslashreplace"))
                if self.form in _SELF_CONTAINED:
                    copies = draft.beside | {Path(_CARD_IN_A_FOLDER): card}
                    description = _complete_folder(model, description, copies)
                elif self.form == "source":
                    description |= {"sha256": _digests(model)}
                else:
                    own = {path.name: hashlib.sha256(x).hexdigest() for path, x in draft.beside.items()}
                    description |= {"sha256": {out.name: _digest(model)} | own}
                about = _as_json(description)
                beside = draft.beside | {self.card: card, self.description: about}
                for path, content in beside.items():
                    Path(folder, path.name).write_bytes(content)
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

    def _require_an_export(self) -> None:
        """Refuses what no export wrote. What its user has changed is no longer Phoenix's."""
        if self.form not in (*_SELF_CONTAINED, "source"):
            if not (_format_in(self.description) == self.form and self._is_unchanged(self.path)):
                raise _in_the_way(self.path)
            return
        try:
            changed = self._changed_files()
        except (OSError, ValueError, KeyError, TypeError, AttributeError):
            raise _in_the_way(self.path) from None
        if changed:
            raise UserError(
                f"{self.path} is not an earlier export as Phoenix wrote it: {min(changed)} has been added, "
                "changed or removed. Move the folder, or choose another --out."
            )

    def _is_unchanged(self, file: Path) -> bool:
        """Tells whether a file has a digest that the description records. Earlier releases recorded none."""
        with contextlib.suppress(OSError, ValueError, AttributeError):
            digests = json.loads(self.description.read_bytes()).get("sha256")
            return file.is_file() and (digests is None or _digest(file) in digests.values())
        return False

    def _changed_files(self) -> set[str]:
        """Names the files in which the folder differs from the export that was written there."""
        if set(os.listdir(self.path)) <= {"__pycache__"}:
            return set()
        own = self.description if self.form == "source" else self.path / DESCRIPTION_IN_A_FOLDER
        about = json.loads(own.read_bytes())
        if about["phoenix_export"] != self.form:
            raise _in_the_way(self.path)
        found = _digests(self.path)
        if self.form == "saved_model" and "sha256" not in about:
            tokenizers = (one.get("tokenizer_file") for one in about.get("preprocessing", {}).values())
            others = found.keys() - {f"assets.extra/{name}" for name in tokenizers if name}
            return {name for name in others if not _OF_AN_EARLIER_SAVED_MODEL.fullmatch(name)}
        if self.form in _SELF_CONTAINED:
            found[DESCRIPTION_IN_A_FOLDER] = _own_digest(about)
        return {name for name, _ in found.items() ^ about["sha256"].items()}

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


def _complete_folder(folder: Path, description: Record, beside: dict[Path, bytes]) -> Record:
    """Copies the files beside a model into its folder, and returns its description with all the digests."""
    own = folder / DESCRIPTION_IN_A_FOLDER
    own.parent.mkdir()
    for path, content in beside.items():
        own.with_name(path.name).write_bytes(content)
    description = description | {"sha256": _digests(folder)}
    description["sha256"][DESCRIPTION_IN_A_FOLDER] = _own_digest(description)
    own.write_bytes(_as_json(description))
    return description


def _as_json(description: Record) -> bytes:
    return (json.dumps(description, indent=1, ensure_ascii=False) + "\n").encode()


def _own_digest(description: Record) -> str:
    """Returns the digest of a description without its digests, since it cannot hold that of its own file."""
    return hashlib.sha256(json.dumps(description | {"sha256": None}).encode()).hexdigest()


def _size_of(model: Path) -> int:
    return sum(file.stat().st_size for file in (model, *model.rglob("*")) if file.is_file())


def _sealed(card: bytes) -> bytes:
    """Ends a card in a comment with its digest, by which a later export sees if its user has added to it."""
    return card + f"\n<!-- sha256 {hashlib.sha256(card).hexdigest()} -->\n".encode()


def _is_an_unchanged_card(path: Path) -> bool:
    content = path.read_bytes() if path.is_file() else b""
    return content == _sealed(content.rpartition(b"\n<!--")[0])


def _digests(folder: Path) -> dict[str, str]:
    """Returns the SHA-256 of each file below a folder, except in Python's caches. A link has none."""
    digests = {}
    for path in sorted(folder.rglob("*")):
        name = path.relative_to(folder)
        if "__pycache__" in name.parts:
            continue
        if path.is_symlink() or not (path.is_file() or path.is_dir()):
            digests[name.as_posix()] = ""
        elif path.is_file():
            digests[name.as_posix()] = _digest(path)
    return digests


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _in_the_way(path: Path) -> UserError:
    return UserError(
        f"{path} exists, and is not an earlier export as Phoenix wrote it. Move it, or choose another --out."
    )


def _format_in(description: Path) -> str | None:
    """Returns the format that an export's JSON file names, or None for any other file."""
    with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
        return json.loads(description.read_bytes())["phoenix_export"]
    return None
