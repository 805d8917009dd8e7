"""Lists the files of a tar or zip archive, in the archive's own order, without extracting them."""

import tarfile
import zipfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

from serving.common.errors import UserError
from serving.formats.npz import check_size
from serving.formats.stored import Listing, StoredFile, damaged, decoded, explaining, is_litter

#: A zip header may leave a name's encoding unsaid. macOS then means UTF-8, and Windows the DOS
#: code page of its language.
_NAME_ENCODINGS = ["utf-8", "cp850", "cp866", "cp932", "gb18030"]
_SAYS_UTF_8 = 0x800


def archive_listing(path: Path) -> Listing | None:
    """Returns None if the file is no archive."""
    # Tar first: a plain tar of npz files ends in a zip directory, so it passes for a zip.
    if tarfile.is_tarfile(path):
        return partial(tar_files, path)
    if zipfile.is_zipfile(path):
        return partial(zip_files, path)
    return None


def zip_files(path: Path) -> Iterator[StoredFile]:
    with zipfile.ZipFile(path) as archive:
        members = archive.infolist()
        unsaid = [x for x in members if not x.flag_bits & _SAYS_UTF_8 and not x.filename.isascii()]
        raw = b"\n\n".join(x.orig_filename.encode("cp437") for x in unsaid)
        if unsaid and (names := decoded(raw, _NAME_ENCODINGS)):
            for info, name in zip(unsaid, names.split("\n\n"), strict=True):
                info.filename = name
        for info in members:
            if not info.filename.endswith(("/", "\\")) and not is_litter(info.filename):
                yield _member(path, info.filename, info.file_size, partial(archive.open, info))


def tar_files(path: Path) -> Iterator[StoredFile]:
    with tarfile.open(path) as archive:
        while (member := archive.next()) is not None:
            # TarFile remembers every header, and PGM's archives hold 1.4 million.
            archive.members.clear()  # type: ignore[attr-defined]
            if not member.isdir() and not is_litter(member.name):
                opener = partial(archive.extractfile, member)
                link = partial(_refuse_link, f"{path}:{member.name}")
                yield _member(path, member.name, member.size, opener if member.isfile() else link)
        # tarfile takes a cut or broken header for the end. A true end is followed by zeros,
        # and reading them all verifies a compressed archive's checksum.
        assert archive.fileobj is not None
        blocks = iter(partial(archive.fileobj.read, 2**20), b"")
        if {any(block) for block in blocks} != {False}:
            raise damaged(str(path), "it has no end marker")


def _member(archive: Path, name: str, size: int, opener: Callable[[], Any]) -> StoredFile:
    source = f"{archive}:{name}"

    def read() -> bytes:
        check_size(size, source)
        with explaining(source):
            return opener().read(size)

    return StoredFile(source, name, read, opener)


def _refuse_link(source: str) -> NoReturn:
    raise UserError(
        f"{source}: is a link, not a file; pack the archive with tar -h --hard-dereference"
    )
