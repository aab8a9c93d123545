"""Reads what the text in one cell means."""

import re
import unicodedata
from collections.abc import Collection, Iterable

# These mean "missing" in any column.
_MISSING = frozenset({"", "?", "nan", "n/a", "#n/a", "null", "<na>", "\\n"})
# These do too among numbers. Among text they may be real values, as "NA" is for Namibia.
MISSING_AMONG_NUMBERS = _MISSING | {"na", "none", "-", "--", ".", "\N{EN DASH}", "\N{EM DASH}"}

_UNIT_SIGNS = re.compile(r"\s*[$€£¥₹%]\s*")
_SPACED_THOUSANDS = re.compile(r"(?<=\d)[\s'\N{RIGHT SINGLE QUOTATION MARK}](?=\d{3}(?!\d))")
_POINT_NUMBER = re.compile(
    r"[+-]?((([1-9]\d{0,2}(,\d{3})+|\d+)(\.\d*)?|\.\d+)(e[+-]?\d+)?|inf|infinity)", re.IGNORECASE
)
_SWAP_MARKS = str.maketrans(".,", ",.")
# This maps full-width forms and the true minus sign. NFKC would also turn 10² into 102.
_TO_ASCII = {code + 0xFEE0: code for code in range(0x21, 0x7F)} | {ord("\N{MINUS SIGN}"): ord("-")}
UNCURLED = str.maketrans("\u2018\u2019\u201c\u201d", "''\"\"")
# Parquet's timestamps come with zeros that text files leave out.
_ZERO_TIME = re.compile(r"(\d{4}-\d\d-\d\d)[ T]00:00:00(?:\.0+)?|(\d{4}-\d\d-\d\d[ T][\d:]{8})\.0+")
_WHOLE_WITH_FRACTION = re.compile(r"(-?\d+)\.0+")


def is_missing(text: str) -> bool:
    return text.casefold() in _MISSING


def is_missing_number(text: str) -> bool:
    """Tells whether a text means "missing" in a column of numbers."""
    return text.casefold() in MISSING_AMONG_NUMBERS


def parse_number(text: str, decimal_mark: str) -> float | None:
    """Reads a number. It allows thousands separators, currency and percent signs, (5) and 5-."""
    text = _SPACED_THOUSANDS.sub("", _UNIT_SIGNS.sub("", text.translate(_TO_ASCII)))
    if text.startswith("(") and text.endswith(")"):
        text = f"-{text[1:-1]}"
    elif text.endswith("-"):
        text = f"-{text[:-1]}"
    if decimal_mark == ",":
        text = text.translate(_SWAP_MARKS)
    return float(text.replace(",", "")) if _POINT_NUMBER.fullmatch(text) else None


def looks_numeric(text: str) -> bool:
    return parse_number(text, ".") is not None or parse_number(text, ",") is not None


def category_key(text: str) -> str:
    """Returns one key for a value however programs write it, as 1 or 1.0. A missing value has the key ""."""
    text = unicodedata.normalize("NFC", text)
    if is_missing(text):
        return ""
    if whole := _WHOLE_WITH_FRACTION.fullmatch(text):
        return whole[1]
    if timed := _ZERO_TIME.fullmatch(text):
        return timed[1] or timed[2]
    return text.casefold() if text.casefold() in ("true", "false") else text


def sort_values(spellings: dict[str, str], decimal_mark: str) -> tuple[str, ...]:
    """Sorts texts, given by their category keys: numbers first, by value, and then the rest."""
    numbers = {key: parse_number(text, decimal_mark) for key, text in spellings.items()}
    keys = sorted(spellings, key=lambda key: (numbers[key] is None, numbers[key] or 0, key))
    return tuple(spellings[key] for key in keys)


def lookalikes(texts: Iterable[str]) -> tuple[str, str] | None:
    """Finds two texts that differ only in case, width, spacing or a final full stop, as typos do."""
    seen: dict[str, str] = {}
    for text in texts:
        if (first := seen.setdefault(name_key(text).rstrip("."), text)) != text:
            return first, text
    return None


def name_key(name: str) -> str:
    """Returns one key for names that differ only in case, spacing or the curl of their quotes."""
    return " ".join(unicodedata.normalize("NFKC", name).translate(UNCURLED).casefold().split())


def find_name(given: str, names: Collection[str]) -> str | None:
    """Returns the name that is spelt as `given`, or else the only one that is like it."""
    if given in names:
        return given
    key = name_key(given)
    alike = [name for name in names if name_key(name) == key]
    return alike[0] if len(alike) == 1 else None


def find_name_or_number(given: str, names: Collection[str]) -> str | None:
    """Does what `find_name` does, and also takes a column's number, counted from 0."""
    return find_name(given, names) or {str(number): name for number, name in enumerate(names)}.get(given)
