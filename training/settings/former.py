"""The defaults of earlier releases, which a run on puzzles keeps when it is resumed."""

from typing import Any, NamedTuple


class Former(NamedTuple):
    """A default that has changed.

    Attributes:
        key: `steps`, or a `--set` key other than a generator's, which has versions instead.
        value: The default at that time. For a key that is newer, the value that acts as runs did.
        model: The one model that it was the default of, or None for all.
    """

    key: str
    value: Any
    model: str | None = None


#: Whoever changes a default adds a line at the end, so that the same command still resumes.
FORMER_DEFAULTS = [
    Former("steps", 4000, model="slots"),
    Former("teacher", "paper"),
]


def former_defaults(model: str) -> list[Former]:
    """Returns those that apply to `model`, oldest first."""
    return [former for former in FORMER_DEFAULTS if former.model in (None, model)]
