"""Lengths of time, as people type them."""

import re

_NUMBER = r"(\d+(?:\.\d+)?)"
_DURATION = re.compile(rf"(?:{_NUMBER}d)?(?:{_NUMBER}h)?(?:{_NUMBER}m(?:in)?)?(?:{_NUMBER}s?)?")


def parse_duration(text: str) -> float | None:
    """Seconds in "90s", "10m" or "1h30m"; a bare number is seconds. None for anything else, and for 0."""
    match = _DURATION.fullmatch(re.sub(r"(?<!\d) | (?!\d)", "", text.lower()))
    parts = match.groups("0") if match else ()
    return sum(float(part) * unit for part, unit in zip(parts, (86400, 3600, 60, 1), strict=False)) or None
