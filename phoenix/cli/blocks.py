from absl import flags

from phoenix.blocks.registry import all_blocks
from phoenix.cli.arguments import Arguments, define_module
from phoenix.cli.output import print_table

USAGE = "[--module FILE]"


def define_flags(values: flags.FlagValues) -> None:
    define_module(values)


def run(arguments: Arguments) -> int:
    arguments.operands(0)
    arguments.load_modules()
    print_table((block.name, block.family, block.summary) for block in all_blocks().values())
    return 0
