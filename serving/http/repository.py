"""The models in a folder, kept in step with it."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from starlette.exceptions import HTTPException

from serving.common import cli
from serving.common.errors import UserError
from serving.http.model import Model
from serving.model_folder import CARD, ONNX_FILE

_VERSION = re.compile("[0-9]{1,18}")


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
    """

    def __init__(self, root: Path, provider: str = "cpu") -> None:
        self._root, self._provider = root, provider
        self._models: dict[str, dict[int, Version]] = {}
        if not root.is_dir():
            raise UserError(f"{root}: no such folder; give a folder of exported models")
        # This is settled once, so that a stray numbered folder cannot hide the models.
        self._several = any(_versions(x) for x in _children(root) if x.name != "export")
        self.refresh(report=False)
        failures = [line for name in self._models for line in self._failures(name)]
        if not self.names():
            cause = failures[0] if failures else "holds no exported model, such as NAME/1/card.json"
            raise UserError(f"{root}: {cause}")
        for line in failures:
            cli.note(f"warning: {line}")

    def names(self) -> list[str]:
        models = self._models.items()
        return sorted(name for name, versions in models if any(x.model for x in versions.values()))

    def all_versions(self) -> Iterator[tuple[str, int, Version]]:
        for name, versions in self._models.items():
            yield from ((name, *item) for item in versions.items())

    def versions(self, name: str, version: str | None = None) -> dict[int, Version]:
        """Returns a model's versions, the newest first, or the one that is named."""
        versions = self._models.get(name)
        if not versions:
            raise HTTPException(404, f"no model {name[:80]!r}; there are {self.names()}")
        number = int(version) if version and _VERSION.fullmatch(version) else None
        # Some clients say 0 when they mean no version in particular.
        if version is None or (number == 0 and 0 not in versions):
            return versions
        if number not in versions:
            raise HTTPException(404, f"{name} has no version {version[:20]!r}: {list(versions)}")
        return {number: versions[number]}

    def get(self, name: str, version: str | None = None) -> Model:
        """Returns the named version, or else the newest that loaded."""
        found = self.versions(name, version).values()
        if model := next((x.model for x in found if x.model), None):
            return model
        raise HTTPException(404, f"{name} did not load: {next(iter(found)).error}")

    def refresh(self, report: bool = True) -> None:
        """Loads what is new or changed, then swaps all in at once. Requests keep what they hold."""
        models: dict[str, dict[int, Version]] = {}
        for name, number, folder in self._folders():
            old = self._models.get(name, {}).get(number)
            if old is None or old.stamp != _stamp(folder):
                old = self._load(name, number, folder, old)
                if report:
                    what = f"{name}, version {number}"
                    cli.note(f"warning: {what}: {old.error}" if old.error else f"Loaded {what}")
            models.setdefault(name, {})[number] = old
        for name, versions in self._models.items():
            # A folder may vanish for a moment while it is replaced, so the last one stays.
            if not any(x.model for x in models.get(name, {}).values()):
                for number in [n for n, x in versions.items() if x.model][:1]:
                    models.setdefault(name, {})[number] = versions[number]
        self._models = {name: dict(sorted(x.items(), reverse=True)) for name, x in models.items()}

    def _load(self, name: str, number: int, folder: Path, old: Version | None) -> Version:
        stamp = _stamp(folder)
        try:
            return Version(stamp, Model(name, number, folder, self._provider))
        except Exception as error:  # a damaged card or graph can fail in any way
            cause = str(error) if isinstance(error, UserError) else f"cannot be loaded: {error}"
            # Clients see this, so it names no path.
            cause = cause.replace(f"{folder}{os.sep}", "").replace(f"{folder}: ", "")
            return Version(stamp, old.model if old else None, cause)

    def _failures(self, name: str) -> list[str]:
        return [f"{name}, version {n}: {x.error}" for n, x in self._models[name].items() if x.error]

    def _folders(self) -> Iterator[tuple[str, int, Path]]:
        root = Path(os.path.abspath(self._root))  # noqa: PTH100  (a link keeps its own name)
        if self._several:
            for model in _children(root):
                yield from ((model.name, int(x.name), x) for x in _versions(model))
        elif any(_stamp(root)):
            numbered = bool(_VERSION.fullmatch(root.name))
            yield _name(root.parent if numbered else root), int(root.name) if numbered else 1, root
        else:
            yield from ((_name(root), int(folder.name), folder) for folder in _versions(root))


def _name(folder: Path) -> str:
    return folder.parent.name if folder.name == "export" else folder.name


def _children(folder: Path) -> list[Path]:
    with suppress(OSError):
        return sorted(x for x in folder.iterdir() if x.name[0] != "." and x.name.isprintable())
    return []


def _versions(model: Path) -> list[Path]:
    """Returns the version folders of a model or a run. Of 01 and 1, the latter counts."""
    folders = (*_children(model), *_children(model / "export"))
    found = [x for x in folders if _VERSION.fullmatch(x.name) and any(_stamp(x))]
    return list({int(folder.name): folder for folder in found}.values())


def _stamp(folder: Path) -> tuple:
    def of(file: Path) -> tuple:
        with suppress(OSError):
            status = file.stat()
            return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
        return ()

    return of(folder / CARD), of(folder / ONNX_FILE)
