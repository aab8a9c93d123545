"""The flags that override a spec's fields."""

from collections.abc import Collection

from absl import flags

from phoenix.cli.arguments import Arguments, define_module, define_repeated, define_text
from phoenix.cli.output import warn
from phoenix.spec.document import Document
from phoenix.spec.options import OPTIONS, request_from_options
from phoenix.spec.request import Request


def define_spec_flags(values: flags.FlagValues, without: Collection[str] = ()) -> None:
    define_text(values, "spec", "A PhoenixSpec file")
    for name in OPTIONS:
        if name not in without:
            define_flag(values, name)
    define_repeated(values, "set", "Overrides fields of the spec, as in --set 'maximum_depth: 3'")
    define_module(values)


def define_flag(values: flags.FlagValues, name: str) -> None:
    _, kind, meaning = OPTIONS[name]
    define = (
        flags.DEFINE_integer if kind is int else flags.DEFINE_float if kind is float else flags.DEFINE_string
    )
    (flags.DEFINE_multi_string if name == "label" else define)(name, None, meaning, flag_values=values)


def request_from_flags(arguments: Arguments, base: Document | None) -> Request:
    given = arguments.flags.flag_values_dict()
    arguments.load_modules()
    request = request_from_options(base, given, given.get("set", ()))
    if request.bundled:
        warn(f"Spec: the bundled {request.bundled}; `phoenix init --data` prints it")
    for note in request.notes:
        warn(note)
    return request
