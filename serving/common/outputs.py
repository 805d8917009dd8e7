"""Keeps what a command writes apart from what it reads."""

import os
from collections.abc import Iterable
from pathlib import Path

from serving.common.errors import UserError


def check_apart(output: Path, inputs: Iterable[Path], flag: str) -> None:
    """Refuses an output that would replace an input, or be read as one the next time."""
    for path in inputs:
        places = (output.resolve(), output.parent.resolve() / output.name)
        if path.is_dir() and any(x.is_relative_to(path.resolve()) for x in places):
            raise UserError(
                f"{output}: lies in {path}, whose files are all read as puzzles; "
                f"choose a {flag} outside that folder"
            )
        if output.resolve() == path.resolve() or (output.is_file() and _links_to(path, output)):
            raise UserError(f"{output}: is one of the inputs; choose another {flag}")


def _links_to(path: Path, file: Path) -> bool:
    """Whether `path`, or a file below it, is `file` under another name."""
    below = (Path(folder, name) for folder, _, names in os.walk(path) for name in names)
    return any(x.exists() and x.samefile(file) for x in (below if path.is_dir() else [path]))
