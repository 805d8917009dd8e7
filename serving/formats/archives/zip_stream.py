"""Lists a zip archive's members one at a time.

`zipfile.ZipFile` holds the whole directory, which takes about 700 MB for PGM's 1.4 million
files. Decompression and checksums are still left to `zipfile`.
"""

import os
import struct
import zipfile
from collections.abc import Iterator
from typing import BinaryIO

_END = struct.Struct("<4s8xIIH")
_END_64 = struct.Struct("<4s36xQQ4s16x")
_CENTRAL = struct.Struct("<4s4xHH4xIIIHHH8xI")
_LOCAL = struct.Struct("<4s22xHH")
_SEE_EXTRA = 0xFFFFFFFF
_ENCRYPTED = 0x1


def members(file: BinaryIO) -> Iterator[zipfile.ZipInfo]:
    """Yields each member's header. The file may be read elsewhere in between."""
    position, end, shift = _directory(file)
    while position < end:
        file.seek(position)
        flags, method, crc, packed, size, *lengths, offset = _read(file, _CENTRAL, b"PK\1\2")
        name, extra, _ = (file.read(length) for length in lengths)
        position = file.tell()
        info = zipfile.ZipInfo(_decoded(name))
        info.flag_bits, info.compress_type, info.CRC = flags, method, crc
        info.file_size, info.compress_size, offset = _widened([size, packed, offset], extra)
        info.header_offset = offset + shift
        yield info


def open_member(file: BinaryIO, info: zipfile.ZipInfo) -> zipfile.ZipExtFile:
    """Opens a member for reading. It is valid until the file is next used."""
    if info.flag_bits & _ENCRYPTED:
        raise zipfile.BadZipFile("it is encrypted")
    file.seek(info.header_offset)
    file.seek(sum(_read(file, _LOCAL, b"PK\3\4")), os.SEEK_CUR)
    return zipfile.ZipExtFile(file, "r", info)


def _decoded(name: bytes) -> str:
    """Tries UTF-8 whatever the header says, since macOS writes it without setting the flag."""
    try:
        return name.decode()
    except UnicodeDecodeError:
        return name.decode("cp437")


def _read(file: BinaryIO, record: struct.Struct, signature: bytes) -> list[int]:
    data = file.read(record.size)
    if len(data) < record.size or not data.startswith(signature):
        raise zipfile.BadZipFile("a header is missing")
    return list(record.unpack(data)[1:])


def _directory(file: BinaryIO) -> tuple[int, int, int]:
    """Returns where the directory starts and ends, and the length of any prepended data."""
    start = file.seek(max(0, file.seek(0, os.SEEK_END) - 2**16 - _END.size - _END_64.size))
    tail = file.read()
    found = tail.rfind(b"PK\5\6", 0, len(tail) - _END.size + 4)
    if found < 0:
        raise zipfile.BadZipFile("it has no directory")
    _, size, offset, _ = _END.unpack_from(tail, found)
    if found >= _END_64.size:
        first, wide_size, wide_offset, second = _END_64.unpack_from(tail, found - _END_64.size)
        if (first, second) == (b"PK\6\6", b"PK\6\7"):
            size, offset, found = wide_size, wide_offset, found - _END_64.size
    end = start + found
    return end - size, end, end - size - offset


def _widened(values: list[int], extra: bytes) -> list[int]:
    """Takes each value that does not fit 32 bits from the Zip64 field."""
    while len(extra) >= 4:
        kind, length = struct.unpack_from("<HH", extra)
        if kind == 1:
            wide = (int.from_bytes(extra[at : at + 8], "little") for at in (4, 12, 20))
            return [next(wide) if value == _SEE_EXTRA else value for value in values]
        extra = extra[4 + length :]
    return values
