"""What every command shares: one-line errors, and results apart from messages."""

import argparse
import io
import os
import sys
from collections.abc import Callable, Mapping, Sequence
from types import ModuleType
from typing import Any, NoReturn

from serving.common.errors import UserError, printable

#: For installs that have no `keras_relational` to ask. A test holds it equal to its `__version__`.
VERSION = "0.1.0"
#: The exit status for a user's mistake.
MISTAKE = 2


class Parser(argparse.ArgumentParser):
    """An argument parser that reports a mistake in one line, and takes no abbreviations."""

    def __init__(self, prog: str, description: str, **kwargs: Any) -> None:
        # An abbreviation that works today would break when a later flag shares its prefix.
        super().__init__(prog=prog, description=description, allow_abbrev=False, **kwargs)
        self.add_argument("--version", action="version", version=f"keras-relational {VERSION}")

    def error(self, message: str) -> NoReturn:
        raise UserError(f"{message}; see {self.prog} --help")


class Failures:
    """Reports bad files as they come, so that a command goes on with the good ones."""

    def __init__(self) -> None:
        self._errors: set[str] = set()
        self._notes: set[str] = set()

    def report(self, error: UserError) -> None:
        self._errors.add(str(error))
        self.note(f"error: {error}")

    def note(self, message: str) -> None:
        """Prints a line once, although a command may read a path twice."""
        if message not in self._notes:
            self._notes.add(message)
            note(message)

    @property
    def count(self) -> int:
        return len(self._errors)

    @property
    def status(self) -> int:
        return MISTAKE if self.count else 0


def run_subcommand(
    parser: Parser, modules: Mapping[str, ModuleType], argv: Sequence[str] | None
) -> int:
    """Runs the module that `argv` names. Each has `add_flags`, `run` and its help as docstring."""
    commands = parser.add_subparsers(required=True, metavar="|".join(modules))
    for name, module in modules.items():
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        command.set_defaults(run=module.run)
        module.add_flags(command)
    flags = parser.parse_args(argv)
    return flags.run(flags)


def integer_from(least: int) -> Callable[[str], int]:
    """Makes an argument type for whole numbers from `least` up."""

    def parse(text: str) -> int:
        if not text.isdecimal() or not least <= int(text) < 2**31:
            raise argparse.ArgumentTypeError(
                f"expected a whole number from {least} to {2**31 - 1}, got {text!r}"
            )
        return int(text)

    return parse


def note(message: object) -> None:
    """Prints progress or a warning as one line on standard error."""
    print(printable(message), file=sys.stderr, flush=True)


def run(main: Callable[[], int]) -> NoReturn:
    """Runs a command and exits with its status. Only a bug shows a traceback."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # A name may not fit the terminal's encoding.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        status = main()
        sys.stdout.flush()
    except BrokenPipeError:
        # The reader, `head` for one, has what it wanted. Keep Python from flushing again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        status = 141
    except UserError as error:
        note(f"error: {error}")
        status = MISTAKE
    except OSError as error:
        note(f"error: {error.filename}: {error.strerror}" if error.filename else f"error: {error}")
        status = MISTAKE
    except KeyboardInterrupt:
        status = 130
    sys.exit(status)
