"""What a user asks of a training command. Flags fill it in, and so do studies."""

import argparse
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, Self

from training.common.overrides import split_pairs
from training.data.opening import GENERATED


@dataclass(frozen=True)
class Request:
    """The flags of all training commands, by their names. None leaves the choice to the command.

    Attributes:
        settings: The `--set` keys. Planning checks the values, which may still be text.
        typed: The words after the command, if somebody typed them.
        stored: The config of the run that it resumes, if any.
    """

    data: str = GENERATED
    test_data: str | None = None
    pretrain_data: str | None = None
    regime: str | None = None
    variant: str | None = None
    attribute: str | None = None
    model: str | None = None
    size: str | None = None
    curriculum: str | None = None
    supervision: str | None = None
    init: str | None = None
    pretraining: Path | None = None
    seed: int = 0
    steps: int | None = None
    epochs: float | None = None
    minutes: float | None = None
    batch_size: int | None = None
    workers: int | None = None
    strategy: str = "default"
    replicas: int | None = None
    backend: str = "tensorflow"
    xla: str = "auto"
    out: Path | None = None
    settings: Mapping[str, Any] = field(default_factory=dict)
    typed: tuple[str, ...] | None = None
    new_split: bool = False
    stored: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def from_flags(cls, flags: argparse.Namespace, typed: Sequence[str] | None = None) -> Self:
        given = {key: value for key, value in vars(flags).items() if key in _FLAGS}
        words = None if typed is None else tuple(typed)
        return cls(**given, settings=split_pairs(flags.set), typed=words)

    def gives(self, name: str) -> bool:
        """Whether this flag was asked for, and is not merely at its default."""
        if self.typed is None:
            return getattr(self, name) != getattr(Request, name)
        return f"--{name.replace('_', '-')}" in {word.partition("=")[0] for word in self.typed}

    def words(self) -> list[str]:
        """Returns the flags that ask for this, which a run records so that it can be repeated."""
        if self.typed is not None:
            return list(self.typed)
        words = []
        for name in _FLAGS:
            if (value := getattr(self, name)) != getattr(Request, name):
                words += [f"--{name.replace('_', '-')}", *([] if value is True else [str(value)])]
        return [*words, *(f"--set={key}={value}" for key, value in self.settings.items())]


_FLAGS = tuple(x.name for x in fields(Request) if x.name not in ("settings", "typed", "stored"))
