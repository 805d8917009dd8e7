"""The exported model folder: how it is found, described and verified."""

import hashlib
import json
import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from serving.common.errors import UserError
from serving.common.versions import require_known_version

FORMAT_VERSION = 1
CARD = "card.json"
ONNX_FILE = "model.onnx"
KERAS_FILE = "model.keras"

#: Bare names that always mean a model that comes with the package, never a folder.
SHIPPED_NAMES = ("pgm", "pgm-extrapolation", "raven")
SHIPPED = Path(__file__).parent.parent / "saved_models"


def find(model: str | os.PathLike[str]) -> Path:
    """Returns the version folder for a shipped name, a model folder or a run folder.

    `NAME:VERSION` pins a version. Otherwise the newest is taken.
    """
    pinned = re.fullmatch(r"(.+):([0-9]+)", str(model))
    if pinned and not Path(model).exists():
        return _pinned(pinned[1], int(pinned[2]))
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
    for parent in (root, root / "export"):
        versions = [
            card.parent for card in parent.glob(f"*/{CARD}") if card.parent.name.isdecimal()
        ]
        if versions:
            return max(versions, key=lambda version: int(version.name))
    raise UserError(
        f"{root}: holds no exported model ({CARD}); for a run, use python -m training.export"
    )


def _pinned(model: str, version: int) -> Path:
    cards = find(model).parent.glob(f"*/{CARD}")
    versions = {int(x.parent.name): x.parent for x in cards if x.parent.name.isdecimal()}
    if version not in versions:
        known = ", ".join(map(str, sorted(versions))) or "none"
        raise UserError(f"{model}: has no version {version}; its versions are: {known}")
    return versions[version]


def name_and_version(folder: Path) -> tuple[str, str | None]:
    """Names the model in a version folder after the folder above it, or after its run."""
    folder = folder.resolve()
    if not folder.name.isdecimal():
        return folder.name, None
    owner = folder.parent.parent if folder.parent.name == "export" else folder.parent
    return owner.name, str(int(folder.name))


def read_card(folder: Path) -> dict[str, Any]:
    """Returns a version folder's card, if this release can read its format."""
    try:
        card = json.loads((folder / CARD).read_bytes())
        version, card["files"] = int(card["format_version"]), dict(card["files"])
    except (ValueError, KeyError, TypeError) as error:
        raise UserError(f"{folder / CARD}: damaged ({error!r}); export the model again") from error
    require_known_version(folder, version, FORMAT_VERSION)
    return card


def write_card(folder: Path, details: dict[str, Any]) -> None:
    """Writes the card, with the hash of every other file in `folder`."""
    files = sorted(file for file in folder.rglob("*") if file.is_file() and file.name != CARD)
    hashes = {file.relative_to(folder).as_posix(): _sha256(file) for file in files}
    card = {"format_version": FORMAT_VERSION, **details, "files": hashes}
    (folder / CARD).write_text(json.dumps(card, indent=2) + "\n", encoding="utf-8")


def verify(folder: Path, card: dict[str, Any], prefixes: Iterable[str]) -> None:
    """Checks the files whose names start with one of `prefixes` against the card."""
    for name, expected in card["files"].items():
        if name.startswith(tuple(prefixes)):
            file = folder / name
            if not file.is_file():
                raise UserError(f"{file}: is missing; copy or export the model again")
            if _sha256(file) != expected:
                raise UserError(
                    f"{file}: does not match its hash in {CARD}; copy or export it again"
                )


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
