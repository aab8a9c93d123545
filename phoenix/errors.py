"""Failures that get a message and an exit code instead of a traceback."""

import difflib
from collections.abc import Iterable


class PhoenixError(Exception):
    exit_code = 1


class UserError(PhoenixError):
    """A mistake in the spec, the flags or the data."""

    exit_code = 2


class ResumableError(PhoenixError):
    """A fault of the environment. Once it is mended, the same command carries on."""

    exit_code = 3


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """A sentence, with a leading space, naming the closest known word; empty when none is close."""
    by_folded = {name.casefold(): name for name in known}
    closest = difflib.get_close_matches(word.casefold(), by_folded, n=1)
    return f' Did you mean "{by_folded[closest[0]]}"?' if closest else ""


def suggest(word: str, known: Iterable[str]) -> str:
    """Like `did_you_mean`, but lists the choices when none is close."""
    names = list(known)
    shown = ", ".join(names[:20]) + (", ..." if len(names) > 20 else "")
    return did_you_mean(word, names) or f" Choose from: {shown}."


def describe(error: BaseException) -> str:
    """An exception on one line of bounded length."""
    return f"{type(error).__name__}: {' '.join(str(error).split())}"[:500]
