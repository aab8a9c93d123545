"""Dates in text, as days since 1970."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)

_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTHS = {name[:end]: n for n, name in enumerate(_MONTH_NAMES.split(), 1) for end in (3, 4, None)}
_ISO = re.compile(r"\d{4}-\d\d-\d\d", re.ASCII)
_WRITTEN = re.compile(
    r"""(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,?\s+)?
    (?P<first>\d{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?(?P<mark>[-/]|\.\s?|\s)
    (?P<second>\d\d?|[a-z]{3,9})(?:st|nd|rd|th)?(?:(?P=mark)|,?\s)
    (?P<third>\d{1,4})
    (?:,?[\sT](?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<seconds>\d\d(?:\.\d+)?))?\s?(?P<half>[ap]m)?)?""",
    re.VERBOSE | re.IGNORECASE | re.ASCII,
)
_FIRST_SHORT_YEAR = 69  # as in POSIX


def parse_date(text: str, day_first: bool) -> float | None:
    """A time with a zone counts in UTC."""
    try:
        if _ISO.match(text):
            moment = datetime.fromisoformat(text.removesuffix(" UTC"))
        elif written := _WRITTEN.fullmatch(text):
            moment = _moment(written, day_first)
        else:
            return None
        return (moment.replace(tzinfo=moment.tzinfo or UTC) - EPOCH) / timedelta(days=1)
    except (ValueError, KeyError, OverflowError):
        return None


def is_date(text: str) -> bool:
    return parse_date(text, True) is not None or parse_date(text, False) is not None


def infer_order(texts: Sequence[str]) -> tuple[bool | None, str | None]:
    """Whether the day comes first, if the dates show it; and if they do not, one that reads both ways."""
    votes, doubtful = 0, None
    for text in texts:
        if not _ISO.match(text) and (read := parse_date(text, True)) != (other := parse_date(text, False)):
            votes += (other is None) - (read is None)
            doubtful = doubtful or text
    return (votes > 0, None) if votes else (None, doubtful)


def _moment(written: re.Match[str], day_first: bool) -> datetime:
    first, second, third = (written[name].lower() for name in ("first", "second", "third"))
    if first.isdigit() and len(first) == 4:
        year, month, day = first, second, third
    elif first.isalpha() or not (second.isalpha() or day_first or "." in written["mark"]):
        month, day, year = first, second, third
    else:
        day, month, year = first, second, third
    # 1.2.10 is more likely a version.
    if len(year) != 4 and (len(year) != 2 or ("." in written["mark"] and len(day + month) < 4)):
        raise ValueError(year)
    century = 0 if len(year) == 4 else 1900 if int(year) >= _FIRST_SHORT_YEAR else 2000
    hour = int(written["hour"] or 0)
    hour = hour % 12 + 12 * (written["half"].lower() == "pm") if written["half"] else hour
    number = _MONTHS[month] if month.isalpha() else int(month)
    start = datetime(century + int(year), number, int(day), hour, int(written["minute"] or 0))
    return start + timedelta(seconds=float(written["seconds"] or 0))
