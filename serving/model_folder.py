"""The exported model folder: how it is found, described and verified."""

import hashlib
import json
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from serving.common.errors import UserError
from serving.common.versions import require_known_version

FORMAT_VERSION = 1
CARD = "card.json"
ONNX_FILE = "model.onnx"
KERAS_FILE = "model.keras"
VERSION = re.compile("[0-9]{1,18}")

#: Bare names that always mean a model that comes with the package, never a folder.
SHIPPED_NAMES = ("general", "pgm", "pgm-extrapolation", "raven")
SHIPPED = Path(__file__).parent.parent / "saved_models"


def find(model: str | os.PathLike[str]) -> Path:
    """Returns the version folder for a shipped name, a model folder or a run folder.

    `NAME:VERSION` pins a version. Otherwise the newest is taken.
    """
    pinned = re.fullmatch(r"(.+):([0-9]+)", str(model))
    if pinned and not Path(model).exists():
        name, version = pinned[1], int(pinned[2])
        if version not in (versions := _exported(find(name).parent)):
            known = ", ".join(map(str, sorted(versions))) or "none"
            raise UserError(f"{name}: has no version {version}; its versions are: {known}")
        return versions[version]
    root = Path(model)
    if isinstance(model, str) and model in SHIPPED_NAMES:
        root = SHIPPED / model
        if not root.is_dir():
            raise UserError(
                f"the shipped model '{model}' is missing; install keras-relational again, "
                f"or write ./{model} for a folder of that name"
            )
    if not root.is_dir():
        raise UserError(f"{root}: no such folder; give a run folder or an exported model's folder")
    if (root / CARD).exists():
        return root
    if versions := _exported(root):
        return versions[max(versions)]
    raise UserError(
        f"{root}: holds no exported model ({CARD}); for a run, use python -m training.export"
    )


def name_and_version(folder: Path) -> tuple[str, str | None]:
    """Names the model in a version folder after the folder above it, or after its run."""
    folder = folder.resolve()
    if not folder.name.isdecimal():
        return folder.name, None
    return _name(folder.parent), str(int(folder.name))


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
                yield from ((model.name, *version) for version in _versions(model).items())
        elif not any(stamp(root)):
            yield from ((_name(root), *version) for version in _versions(root).items())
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


def _versions(model: Path) -> dict[int, Path]:
    """Finds a model's or a run's versions, half-copied ones too. Of 01 and 1, the latter counts."""
    folders = (*_children(model), *_children(model / "export"))
    return {int(x.name): x for x in folders if VERSION.fullmatch(x.name) and any(stamp(x))}


def _exported(model: Path) -> dict[int, Path]:
    return {number: x for number, x in _versions(model).items() if (x / CARD).exists()}


def stamp(folder: Path) -> tuple:
    """Returns what changes when a version's files do. Its parts are empty for missing files."""

    def of(file: Path) -> tuple:
        with suppress(OSError):
            status = file.stat()
            return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
        return ()

    return of(folder / CARD), of(folder / ONNX_FILE)


def read_card(folder: Path) -> dict[str, Any]:
    """Returns a version folder's card, if this release can read its format."""
    try:
        card = json.loads((folder / CARD).read_bytes())
        version = int(card["format_version"])
    except (ValueError, KeyError, TypeError) as error:
        raise UserError(f"{folder / CARD}: damaged ({error!r}); export the model again") from error
    require_known_version(folder, version, FORMAT_VERSION)
    if fault := _card_fault(card):
        raise UserError(f"{folder / CARD}: damaged ({fault}); export the model again")
    return card


def _card_fault(card: dict[str, Any]) -> str | None:
    """Names the first part that a reader relies on and would not find."""
    for key in ("files", "inputs", "outputs"):
        if not card.get(key) or not isinstance(card[key], dict):
            return f"it lists no '{key}'"
    for name, tensor in [*card["inputs"].items(), *card["outputs"].items()]:
        if not _has(tensor, dtype=str, shape=list):
            return f"'{name}' has no dtype or no shape"
    if card.get("kind") != "puzzle":
        return None
    for name in ("context", "candidates"):
        shape = card["inputs"].get(name, {}).get("shape", [])
        if len(shape) not in (4, 5) or not isinstance(shape[2], int):
            return f"its 'inputs' give no panels as '{name}'"
    if not isinstance(card.get("context_panels", []), list):
        return "'context_panels' is no list"
    names = card.get("explanation")
    if names and not _has(names, family=str, attributes=list, relations=list, directions=list):
        return "'explanation' is incomplete"
    if card.get("heads") and not _has(card["heads"], attributes=list, relations=list):
        return "'heads' is incomplete"
    return None


def _has(part: object, **types: type) -> bool:
    return isinstance(part, dict) and all(isinstance(part.get(x), types[x]) for x in types)


def write_card(folder: Path, details: dict[str, Any]) -> None:
    """Writes the card, with the hash of every other file in `folder`."""
    files = sorted(file for file in folder.rglob("*") if file.is_file() and file.name != CARD)
    hashes = {file.relative_to(folder).as_posix(): _sha256(file) for file in files}
    card = {"format_version": FORMAT_VERSION, **details, "files": hashes}
    (folder / CARD).write_text(json.dumps(card, indent=2) + "\n", encoding="utf-8")


def verify(folder: Path, card: dict[str, Any], prefixes: Iterable[str]) -> None:
    """Checks the files whose names start with one of `prefixes` against the card."""
    for prefix in prefixes:
        names = [name for name in card["files"] if name.startswith(prefix)]
        if not names and _has(card, failed=dict) and prefix in card["failed"]:
            raise UserError(f"{folder}: has no {prefix}, since {card['failed'][prefix]}")
        if not names:
            raise UserError(
                f"{folder / CARD}: has no hash for {prefix}, so that cannot be verified; "
                "export the model again"
            )
        for name in names:
            if not (file := folder / name).is_file():
                raise UserError(f"{file}: is missing; copy or export the model again")
            if _sha256(file) != card["files"][name]:
                raise UserError(
                    f"{file}: does not match its hash in {CARD}; copy or export it again"
                )


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
