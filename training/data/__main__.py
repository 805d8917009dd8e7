"""`python -m training.data`: generate, prepare, show and audit puzzles."""

from collections.abc import Sequence

from serving.common import cli
from training.data.commands import audit, generate, prepare, show

_COMMANDS = {"generate": generate, "prepare": prepare, "show": show, "audit": audit}


def main(argv: Sequence[str] | None = None) -> int:
    parser = cli.Parser("python -m training.data", "Makes, prepares and checks puzzle data.")
    return cli.run_subcommand(parser, _COMMANDS, argv)


if __name__ == "__main__":
    cli.run(main)
