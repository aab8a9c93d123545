"""What the text in one cell means."""

import re

# These mean "missing" in any column.
_NOTHING = frozenset({"", "?", "nan", "n/a", "#n/a", "null", "<na>", "\\n"})
# These do too among numbers. Among text they may be real values, as "NA" is for Namibia.
_NOTHING_AMONG_NUMBERS = _NOTHING | {"na", "none", "-", "--", ".", "\N{EN DASH}", "\N{EM DASH}"}

_ORNAMENTS = re.compile(r"\s*[$€£¥₹%]\s*")
_SPACED_THOUSANDS = re.compile(r"(?<=\d)[\s'\N{RIGHT SINGLE QUOTATION MARK}](?=\d{3}(?!\d))")
_POINT_NUMBER = re.compile(
    r"[+-]?((([1-9]\d{0,2}(,\d{3})+|\d+)(\.\d*)?|\.\d+)(e[+-]?\d+)?|inf|infinity)", re.IGNORECASE
)
_SWAP_MARKS = str.maketrans(".,", ",.")
_WHOLE_WITH_FRACTION = re.compile(r"(-?\d+)\.0+")


def is_missing(text: str) -> bool:
    return text.casefold() in _NOTHING


def is_missing_number(text: str) -> bool:
    return text.casefold() in _NOTHING_AMONG_NUMBERS


def parse_number(text: str, decimal_mark: str) -> float | None:
    """Allows thousands separators, currency and percent signs, and an accountant's brackets."""
    text = _SPACED_THOUSANDS.sub("", _ORNAMENTS.sub("", text)).replace("\N{MINUS SIGN}", "-")
    if text.startswith("(") and text.endswith(")"):
        text = f"-{text[1:-1]}"
    if decimal_mark == ",":
        text = text.translate(_SWAP_MARKS)
    return float(text.replace(",", "")) if _POINT_NUMBER.fullmatch(text) else None


def looks_numeric(text: str) -> bool:
    return parse_number(text, ".") is not None or parse_number(text, ",") is not None


def category_key(text: str) -> str:
    """Equal for one value as different programs write it: 1 and 1.0, or TRUE and true. Missing is ""."""
    if is_missing(text):
        return ""
    if whole := _WHOLE_WITH_FRACTION.fullmatch(text):
        return whole[1]
    return text.casefold() if text.casefold() in ("true", "false") else text


def name_key(name: str) -> str:
    """Equal for column names that differ only in case or spacing."""
    return " ".join(name.casefold().split())
