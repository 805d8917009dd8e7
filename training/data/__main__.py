"""`python -m training.data`: generate, prepare, show and audit puzzles."""

from collections.abc import Sequence

from serving.common import cli
from training.data.commands import audit, generate, prepare, show

_COMMANDS = {"generate": generate, "prepare": prepare, "show": show, "audit": audit}


def main(argv: Sequence[str] | None = None) -> int:
    parser = cli.Parser("python -m training.data", "Makes, prepares and checks puzzle data.")
    commands = parser.add_subparsers(required=True, metavar="|".join(_COMMANDS))
    for name, module in _COMMANDS.items():
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        command.set_defaults(run=module.run)
        module.add_flags(command)
    flags = parser.parse_args(argv)
    return flags.run(flags)


if __name__ == "__main__":
    cli.run(main)
