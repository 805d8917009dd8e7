"""A file in a folder or an archive, and what goes wrong in reading one."""

import errno
import lzma
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO, NamedTuple

from serving.common.errors import UserError

#: The errors of the operating system that trying again would not mend.
_LASTING = (None, errno.ENOENT, errno.ELOOP, errno.EISDIR, errno.EINVAL)
_DAMAGE = (
    *(OSError, EOFError, ValueError, RuntimeError),
    *(tarfile.TarError, zipfile.BadZipFile, zlib.error, lzma.LZMAError),
)
_LITTER = ("thumbs.db", "desktop.ini")


class StoredFile(NamedTuple):
    """Its functions work only until the next file of the same listing is asked for.

    Attributes:
        source: The file, or `archive:member`.
        name: Its path within the folder or archive.
        read: Returns its bytes, if they are within the limit for one puzzle.
        open: Opens it for streaming, whatever its size.
    """

    source: str
    name: str
    read: Callable[[], bytes]
    open: Callable[[], IO[bytes]]


#: Goes through the files of a folder or an archive, from the start at each call.
Listing = Callable[[], Iterator[StoredFile]]


def plain_name(name: str) -> str:
    """Spells a path with forward slashes, and without `./` or empty parts."""
    return "/".join(part for part in name.replace("\\", "/").split("/") if part not in ("", "."))


def decoded(data: bytes, encodings: list[str]) -> str | None:
    """Returns the text in the likeliest of `encodings`. Among all, short texts are misjudged."""
    import chardet

    found = chardet.detect(data, max_bytes=len(data) + 1, include_encodings=encodings)
    return data.decode(found["encoding"], "replace") if found["encoding"] else None


def is_litter(name: str) -> bool:
    """Recognises what macOS, Windows and other programs leave beside a user's own files."""
    *folders, file = name.replace("\\", "/").split("/")
    if "__MACOSX" in folders or file.startswith("._") or file.lower() in _LITTER:
        return True
    hidden = any(part.startswith(".") and part not in (".", "..") for part in (*folders, file))
    return hidden and not file.lower().endswith(".npz")


def is_temporary(error: BaseException | None) -> bool:
    """Tells a failure to read, or a missing permission, from a fault in the data."""
    return isinstance(error, OSError) and error.errno not in _LASTING


def damaged(source: str, cause: BaseException | str) -> UserError:
    if isinstance(cause, OSError) and is_temporary(cause):
        return UserError(f"{source}: cannot be read ({cause.strerror}); mend that and run again")
    return UserError(f"{source}: the archive is damaged or truncated ({cause}); fetch it again")


@contextmanager
def explaining(source: str) -> Iterator[None]:
    """Turns the many errors of a broken archive or disk into one line."""
    try:
        yield
    except UserError:
        raise
    except PermissionError as error:
        raise UserError(f"{error.filename}: {error.strerror}; make it readable") from error
    except _DAMAGE as error:
        raise damaged(source, error) from error
