"""The error that commands report as one line."""

from typing import NoReturn


class UserError(ValueError):
    """A problem that the user can fix. The message names the file, the cause and the fix."""


def printable(text: object) -> str:
    """Escapes control characters, so that a file name cannot break a line or drive a terminal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(text))


def raise_error(error: UserError) -> NoReturn:
    raise error
