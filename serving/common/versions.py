"""The check that every stored format makes of its version."""

from pathlib import Path

from serving.common.errors import UserError


def require_known_version(path: Path, found: int, newest: int) -> None:
    """Refuses a file or folder whose format is newer than this release's."""
    if found > newest:
        raise UserError(
            f"{path}: was made by a newer release (it has format version {found}, and this one "
            f"reads up to {newest}); upgrade keras-relational"
        )
