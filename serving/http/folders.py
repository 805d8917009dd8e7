"""Finds the version folders under what `--models` names."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from serving.model_folder import CARD, ONNX_FILE

VERSION = re.compile("[0-9]{1,18}")


class Folders:
    """A folder of models or runs, or one model, run or version folder."""

    def __init__(self, root: Path) -> None:
        self._root = Path(os.path.abspath(root))  # noqa: PTH100  (a link keeps its own name)
        self._holds_several: bool | None = None

    def __iter__(self) -> Iterator[tuple[str, int, Path]]:
        """Yields the model's name, the number and the folder of each version that is there now."""
        root = self._root
        # The first model that is seen settles this, so a stray numbered folder hides none later.
        if self._holds_several is None:
            if any(_versions(x) for x in _children(root) if x.name != "export"):
                self._holds_several = True
            elif any(stamp(root)) or _versions(root):
                self._holds_several = False
        if self._holds_several:
            for model in _children(root):
                yield from ((model.name, int(x.name), x) for x in _versions(model))
        elif not any(stamp(root)):
            yield from ((_name(root), int(folder.name), folder) for folder in _versions(root))
        elif VERSION.fullmatch(root.name):
            yield _name(root.parent), int(root.name), root
        else:
            yield _name(root), 1, root


def _name(folder: Path) -> str:
    return folder.parent.name if folder.name == "export" else folder.name


def _children(folder: Path) -> list[Path]:
    with suppress(OSError):
        return sorted(x for x in folder.iterdir() if x.name[0] != "." and x.name.isprintable())
    return []


def _versions(model: Path) -> list[Path]:
    """Returns the version folders of a model or a run. Of 01 and 1, the latter counts."""
    folders = (*_children(model), *_children(model / "export"))
    found = [x for x in folders if VERSION.fullmatch(x.name) and any(stamp(x))]
    return list({int(folder.name): folder for folder in found}.values())


def stamp(folder: Path) -> tuple:
    """Returns what changes when a version's files do. Its parts are empty for missing files."""

    def of(file: Path) -> tuple:
        with suppress(OSError):
            status = file.stat()
            return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
        return ()

    return of(folder / CARD), of(folder / ONNX_FILE)
