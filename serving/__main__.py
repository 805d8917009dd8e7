"""`python -m serving`: score puzzle files, measure accuracy on them, or serve models."""

from collections.abc import Sequence

from serving.commands import evaluate, score
from serving.common import cli
from serving.http import command, deploy

_COMMANDS = {"score": score, "evaluate": evaluate, "serve": command, "deploy": deploy}


def main(argv: Sequence[str] | None = None) -> int:
    about = "Runs an exported model on puzzle files, or serves it."
    return cli.run_subcommand(cli.Parser("python -m serving", about), _COMMANDS, argv)


if __name__ == "__main__":
    cli.run(main)
