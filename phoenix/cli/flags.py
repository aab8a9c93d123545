"""Declares flags for absl to parse, and holds those that several commands have in common."""

import itertools
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from absl import flags

from phoenix.core.errors import UserError, did_you_mean
from phoenix.core.terminal import ENCODING_HELP


@dataclass(frozen=True)
class Flag:
    """Describes a flag. It has no default of its own: one that is not given is not passed on to the API."""

    help: str
    define: Callable[..., Any] = flags.DEFINE_string


def integer(help: str) -> Flag:
    """Returns a flag that takes a whole number. The API checks its range."""
    return Flag(help, flags.DEFINE_integer)


def repeated(help: str) -> Flag:
    """Returns a flag that may be given several times."""
    return Flag(help, flags.DEFINE_multi_string)


def optional_list(help: str) -> Flag:
    """Returns a flag that stands alone, or takes values with commas between them."""
    return Flag(help, partial(flags.DEFINE, flags.ListParser(), boolean=True))


MODULE = {"module": repeated("A Python file or module that registers your own blocks, provider or strategy")}
TRIAL = {"trial": Flag("A trial's id, best (the default), best_tower or refit")}
EXPORT = {"export": Flag("An export of the run, which then computes the predictions in its own runtime")}
THRESHOLD = {
    "threshold": Flag(
        "The probability above which the positive class, or a tag, is predicted", flags.DEFINE_float
    )
}
INTERVAL = {
    "interval": Flag("A level such as 0.9; adds a regression's lower and upper bounds", flags.DEFINE_float)
}
ENCODING = {"encoding": Flag(ENCODING_HELP)}
FORMAT = {
    "format": Flag("table (the default) or json", partial(flags.DEFINE_enum, enum_values=["table", "json"]))
}
DIALECT = ENCODING | {
    "decimal_mark": Flag("A point or a comma, for a file that writes numbers unlike the training file"),
    "day_first": Flag(
        "true if this file's 01/02/2026 is in February, and false if it is in January",
        partial(flags.DEFINE_enum, enum_values=["true", "false"], case_sensitive=False),
    ),
}


class Arguments:
    """Holds one command's operands, and its flags as the keywords of the API."""

    def __init__(self, command: str, known: Mapping[str, Flag], words: list[str], started: float) -> None:
        self.command, self.started = command, started
        values = flags.FlagValues()
        for name, flag in known.items():
            flag.define(name, None, help=flag.help, flag_values=values)
        try:
            self._operands: list[str] = values(["phoenix", *_with_underscores(words, values)])[1:]
        except flags.UnrecognizedFlagError as error:
            remedy = did_you_mean(f"--{error.flagname}", (f"--{name}" for name in known))
            raise self.mistake(f"{command} has no flag --{error.flagname}.{remedy}") from None
        except flags.Error as error:
            raise self.mistake(f"{error}.") from None
        self.options: dict[str, Any] = {
            "modules" if name == "module" else name: values[name].value
            for name in known
            if values[name].present
        }
        if "day_first" in self.options:  # absl's own boolean flags cannot be followed by their value.
            self.options["day_first"] = self.options["day_first"] == "true"

    def operands(self, most: int) -> list[str]:
        """Returns the arguments that are not flags. It is a mistake to give more than `most`."""
        if len(self._operands) > most:
            raise self.mistake(f'Unexpected argument "{self._operands[most]}".')
        return self._operands

    def run_folder(self) -> str:
        """Returns the command's one operand."""
        if not self.operands(1):
            raise self.mistake(f"{self.command} needs a run folder.")
        return self._operands[0]

    def flag_or_operand(self, name: str) -> str | None:
        """Takes out of the options a flag whose value may also be given as the command's one operand."""
        value = self.options.pop(name, None)
        return next(iter(self.operands(0 if value else 1)), value)

    def optional_list(self, name: str) -> bool | list[str]:
        """Takes such a flag out of the options. Without "=", its values come as operands, after the run."""
        given = self.options.pop(name, ["false"])
        if given != ["true"]:
            return given != ["false"] and given
        self._operands, words = self._operands[:1], self._operands[1:]
        return [value for word in words for value in flags.ListParser().parse(word)] or True

    def requiring(self, *names: str) -> dict[str, Any]:
        """Returns the options. It is a mistake to leave out any of these."""
        for name in names:
            if self.options.get(name) in (None, "", []):
                raise self.mistake(f"{self.command} needs --{name}.")
        return self.options

    def mistake(self, message: str) -> UserError:
        """Returns the error for a wrong use of the command."""
        return UserError(f"{message} See `phoenix {self.command} --help`.")


@dataclass(frozen=True)
class Command:
    """Holds a command's line of usage, its flags, and the function that runs it."""

    usage: str
    flags: Mapping[str, Flag]
    run: Callable[[Arguments], int | None]  # It returns the exit code, or None for 0.


def command(usage: str, **known: Flag) -> Callable[[Callable[[Arguments], int | None]], Command]:
    """Returns a decorator that makes a function the command of its name, with these flags."""
    return partial(Command, usage, known)


def _with_underscores(arguments: list[str], values: flags.FlagValues) -> Iterator[str]:
    """Turns --max-trials into --max_trials, which absl does not. Values, and what follows `--`, are kept."""
    words = iter(arguments)
    for word in words:
        if word == "--":
            yield from (word, *words)
            return
        yield (word := re.sub(r"^--([\w-]+)", lambda match: f"--{match[1].replace('-', '_')}", word))
        if word.startswith("--") and word[2:] in values and not values[word[2:]].boolean:
            yield from itertools.islice(words, 1)
