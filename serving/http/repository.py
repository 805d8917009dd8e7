"""The models in a folder, kept in step with it."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from starlette.exceptions import HTTPException

from serving.common import cli
from serving.common.errors import UserError
from serving.http import folders
from serving.http.model import Model


class Version(NamedTuple):
    """A version folder, as last seen.

    Attributes:
        stamp: Changes when its files do.
        model: What serves under this number, if anything.
        error: Why these files did not load, if they did not.
    """

    stamp: tuple
    model: Model | None
    error: str = ""


class Repository:
    """Serves every version that loads. Requests look names up here, and never touch the disk.

    Args:
        root: A folder of models or runs, or one model, run or version folder.
        provider: Where ONNX Runtime runs the models.
        quiet: Whether to keep what loads and what fails off standard error.

    Raises:
        UserError: There are versions, but none loads. An empty folder is waited on.
    """

    def __init__(self, root: Path, provider: str = "cpu", quiet: bool = False) -> None:
        self._folders, self._provider, self._quiet = folders.Folders(root), provider, quiet
        self._models: dict[str, dict[int, Version]] = {}
        self.refresh(report=False)
        failures = [line for name in self._models for line in self._failures(name)]
        if failures and not self.names():
            raise UserError(f"{root}: {failures[0]}")
        for line in failures:
            self._report(f"warning: {line}")

    def names(self) -> list[str]:
        return [model.name for model in self.newest()]

    def newest(self) -> list[Model]:
        """Returns the newest version that loaded of each model, by name."""
        found = (_newest(versions) for _, versions in sorted(self._models.items()))
        return [model for model in found if model]

    def is_ready(self) -> bool:
        """Whether any model has loaded. One that is half copied must not take the others down."""
        return bool(self.newest())

    def all_versions(self) -> Iterator[tuple[str, int, Version]]:
        for name, versions in self._models.items():
            yield from ((name, *item) for item in versions.items())

    def versions(self, name: str, version: str | None = None) -> dict[int, Version]:
        """Returns a model's versions, the newest first, or the one that is named.

        `name` may pin the version itself, as `raven:2` does.
        """
        bare, _, pinned = name.rpartition(":")
        if name not in self._models and bare and folders.VERSION.fullmatch(pinned):
            if version not in (None, pinned):
                raise UserError(f"{name[:80]} pins a version, and so does {version[:20]}; give one")
            name, version = bare, pinned
        versions = self._models.get(name)
        if not versions:
            raise HTTPException(404, f"no model {name[:80]!r}; there are {self.names()}")
        number = int(version) if version and folders.VERSION.fullmatch(version) else None
        # Some clients say 0 when they mean no version in particular.
        if version is None or (number == 0 and 0 not in versions):
            return versions
        if number not in versions:
            raise HTTPException(404, f"{name} has no version {version[:20]!r}: {list(versions)}")
        return {number: versions[number]}

    def get(self, name: str, version: str | None = None) -> Model:
        """Returns the named version, or else the newest that loaded."""
        found = self.versions(name, version)
        if model := _newest(found):
            return model
        raise HTTPException(404, f"{name} did not load: {next(iter(found.values())).error}")

    def refresh(self, report: bool = True) -> None:
        """Loads what is new or changed, then swaps all in at once. Requests keep what they hold."""
        models: dict[str, dict[int, Version]] = {}
        for name, number, folder in self._folders:
            old = self._models.get(name, {}).get(number)
            if old is None or old.stamp != folders.stamp(folder):
                old = self._load(name, number, folder, old)
                if report:
                    what = f"{name}, version {number}"
                    self._report(f"warning: {what}: {old.error}" if old.error else f"Loaded {what}")
            models.setdefault(name, {})[number] = old
        for name, versions in self._models.items():
            # A folder may vanish for a moment while it is replaced, so the last one stays.
            if not _newest(models.get(name, {})):
                for number in [n for n, x in versions.items() if x.model][:1]:
                    models.setdefault(name, {})[number] = versions[number]
        self._models = {name: dict(sorted(x.items(), reverse=True)) for name, x in models.items()}

    def _load(self, name: str, number: int, folder: Path, old: Version | None) -> Version:
        stamp = folders.stamp(folder)
        try:
            return Version(stamp, Model(name, number, folder, self._provider))
        except Exception as error:  # a damaged card or graph can fail in any way
            cause = str(error) if isinstance(error, UserError) else f"cannot be loaded: {error}"
            # Clients see this, so it names no path.
            cause = cause.replace(f"{folder}{os.sep}", "").replace(f"{folder}: ", "")
            return Version(stamp, old.model if old else None, cause)

    def _failures(self, name: str) -> list[str]:
        return [f"{name}, version {n}: {x.error}" for n, x in self._models[name].items() if x.error]

    def _report(self, line: str) -> None:
        if not self._quiet:
            cli.note(line)


def _newest(versions: dict[int, Version]) -> Model | None:
    return next((version.model for version in versions.values() if version.model), None)
