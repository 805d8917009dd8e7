"""What a user asks of a training command. Flags fill it in, and so do studies."""

import argparse
import hashlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, Self

from serving.common.errors import UserError
from training.common import plugins
from training.common.overrides import checked, split_pairs
from training.data.opening import GENERATED
from training.runs.run_folder import RunFolder

RUNS = Path("runs")
_STORED_FLAGS = ("model", "size", "supervision", "curriculum", "init", "batch_size", "seed")


@dataclass(frozen=True)
class Request:
    """The flags of all training commands, by their names.

    None leaves the choice to the run that is resumed, or else to the command.

    Attributes:
        settings: The `--set` keys. Their values may be text until `resolved` has checked them.
        typed: The words after the command, if somebody typed them.
        task: What the run learns, such as `pgm` or `sets`. Planning sets it.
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
    seed: int | None = None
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
    typed: Sequence[str] | None = None
    new_split: bool = False
    task: str = ""
    stored: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def from_flags(cls, flags: argparse.Namespace, typed: Sequence[str] | None = None) -> Self:
        given = {key: value for key, value in vars(flags).items() if key in _FLAGS}
        return cls(**given, settings=split_pairs(flags.set), typed=typed)

    def words(self) -> list[str]:
        """Returns the flags that ask for this, which a run records so that it can be repeated."""
        if self.typed is not None:
            return list(self.typed)
        words = []
        for name in _FLAGS:
            if (value := getattr(self, name)) != getattr(Request, name):
                words += [f"--{name.replace('_', '-')}", *([] if value is True else [str(value)])]
        return [*words, *(f"--set={key}={value}" for key, value in self.settings.items())]

    def resolved(self, task: str, *kinds: type, of_data: Sequence[str] = ()) -> Self:
        """Checks the `--set` keys, and takes the flags that were left out from the run in `out`.

        `kinds` are the classes of the task's settings. `of_data` names the flags that a run stores
        in the description of its data.
        """
        settings = checked(self.settings, *kinds)
        return replace(self, task=task, typed=self.words(), settings=settings)._resumed(of_data)

    def placed(self, root: Path | None, parts: Sequence[str], **rare: Any) -> Self:
        """Without `out`, names a folder in `root` as `run_name` does, and resumes the run there."""
        if self.out:
            return self
        rare |= {key: getattr(self, key) for key in ("batch_size", "init", "pretrain_data")}
        name = run_name([self.task, *parts], self.seed or 0, {**self.settings, **rare})
        return replace(self, out=(root or RUNS) / name)._resumed()

    def settings_over(self, defaults: Mapping[str, Any]) -> dict[str, Any]:
        """Lays the `--set` keys over the stored settings, or over a new run's `defaults`."""
        return {**self.stored.get("settings", defaults), **self.settings}

    def _resumed(self, of_data: Sequence[str] = ()) -> Self:
        if self.out is None or not (folder := RunFolder(self.out)).resumable:
            return self
        stored = folder.read_config()
        if stored["task"] != self.task:
            raise UserError(
                f"{self.out}: holds a run on {stored['task']}, not on {self.task}; "
                f"choose another --out, or repeat its command: {stored['command'].split(' && ')[0]}"
            )
        flags = {key: stored[key] for key in _STORED_FLAGS}
        flags |= {key: stored["data"].get(key) for key in of_data}
        for key in ("model", "curriculum"):
            if plugins.is_plugin(flags[key]):  # A stored name is no reason to import a module.
                del flags[key]
        # A trial run that has finished goes on to the full length, once that is no longer limited.
        trial = folder.results.exists() and re.search(
            " --(steps|epochs|minutes)", stored["command"]
        )
        if not (trial or self.steps or self.epochs or self.minutes):
            flags |= {"steps": stored["steps"], "minutes": stored["minutes"]}
        left_out = {key: value for key, value in flags.items() if getattr(self, key) is None}
        return replace(self, **left_out, stored=stored)


_NO_FLAGS = ("settings", "typed", "task", "stored")
_FLAGS = tuple(x.name for x in fields(Request) if x.name not in _NO_FLAGS)


def run_name(parts: Sequence[str], seed: int, rare: Mapping[str, Any]) -> str:
    """Names a run after all that may not change on resuming; a hash stands for the rarer."""
    parts = [*(part.replace(":", ".") for part in parts), f"seed{seed}"]
    if given := sorted((key, value) for key, value in rare.items() if value is not None):
        parts.append(hashlib.sha256(repr(given).encode()).hexdigest()[:8])
    return "-".join(parts)
