"""Where an export goes. It never takes the place of another, which may be in service."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

from serving.common.errors import UserError

#: The exit status of an export that lacks a format.
INCOMPLETE = 3
_LITTER = (".DS_Store", "Thumbs.db")


class IncompleteExportError(UserError):
    """A format could not be made. `folder` holds the others."""

    def __init__(self, folder: Path, failed: dict[str, str]) -> None:
        lacks = "; ".join(f"lacks {file}, since {cause}" for file, cause in failed.items())
        super().__init__(f"{folder}: {lacks}; the other formats are there")
        self.folder, self.failed = folder, failed


def next_version(parent: Path) -> Path:
    numbers = [int(path.name) for path in parent.glob("*") if path.name.isdecimal()]
    return parent / str(max(numbers, default=0) + 1)


def free_place(folder: Path) -> Path:
    """Returns `folder` if nothing is in it, or else the next version beside it."""
    inside = folder.iterdir() if folder.is_dir() else [folder] if folder.exists() else []
    taken = sorted(path.name for path in inside if path.name not in _LITTER)
    if not taken:
        return folder
    if folder.name.isdecimal():
        return next_version(folder.parent)
    raise UserError(
        f"{folder}: exporting would overwrite {taken[0]}; choose another folder, "
        "or a numbered one such as NAME/1"
    )


@contextmanager
def appearing(folder: Path) -> Iterator[Path]:
    """Yields a hidden folder that becomes `folder` if the block ends without an error."""
    target = folder.resolve()
    staging = target.with_name(f".{target.name}.{uuid4().hex}")
    staging.mkdir(parents=True)
    try:
        yield staging
        for name in _LITTER:
            (target / name).unlink(missing_ok=True)
        staging.rename(target)  # which the system refuses if the target is no longer empty
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def clear_staging(parent: Path) -> None:
    """Removes what killed exports left. No other may be under way."""
    for staging in parent.glob(f".*.{'[0-9a-f]' * 32}"):
        shutil.rmtree(staging)
