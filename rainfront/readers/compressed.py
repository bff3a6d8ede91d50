"""Unpack gzip, bzip2 and zip files, within a limit on what they unpack to."""

import bz2
import errno
import gzip
import shutil
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import Any

from rainfront.errors import InputError, TooLargeError, quoted

MAX_UNPACKED_BYTES = 512 * 2**20
# Any file may unpack to this much, since a dry scan packs into almost nothing.
ALWAYS_UNPACKED_BYTES = 64 * 2**20
MAX_RATIO = 200

_GZIP, _ZIP = b"\x1f\x8b", b"PK\x03\x04"
_BZIP2 = tuple(b"BZh%d%b" % (level, mark) for level in range(1, 10) for mark in (b"1AY", b"\x17rE"))
PACKED_SIGNATURES = (_GZIP, _ZIP, *_BZIP2)

_PIECE_BYTES = 2**20


def most_unpacked_bytes(packed_bytes: int) -> int:
    return min(max(MAX_RATIO * packed_bytes, ALWAYS_UNPACKED_BYTES), MAX_UNPACKED_BYTES)


def too_large(most_bytes: int) -> TooLargeError:
    return TooLargeError(f"unpacks to more than the limit of {most_bytes >> 20} MiB for its size")


@contextmanager
def unpacked(
    path: Path, head: bytes, name: str | None, most_bytes: int
) -> Iterator[tuple[Path, str | None]]:
    """A temporary file with what is inside, and the name that it had."""
    with TemporaryDirectory(prefix="rainfront-") as folder:
        inner = Path(folder, "unpacked")
        try:
            if head.startswith(_ZIP):
                with zipfile.ZipFile(path) as archive:
                    member = _only_member(archive)
                    _copy(partial(archive.open, member), inner, most_bytes)
                name = PurePosixPath(member.filename).name
            else:
                opener = gzip.open if head.startswith(_GZIP) else bz2.open
                _copy(partial(opener, path), inner, most_bytes)
                name = name and name.removesuffix(".gz").removesuffix(".bz2")
        except (
            OSError,
            EOFError,
            ValueError,
            RuntimeError,
            zlib.error,
            zipfile.BadZipFile,
        ) as error:
            if getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT):
                raise  # no fault of the file's
            raise InputError(f"truncated or corrupt compressed file ({quoted(error)})") from None
        yield inner, name


def _only_member(archive: zipfile.ZipFile) -> zipfile.ZipInfo:
    if {"[Content_Types].xml", "mimetype"} & set(archive.namelist()):
        raise InputError("a spreadsheet or other office document; save the table as CSV")
    members = [member for member in archive.infolist() if _is_data(member)]
    if len(members) != 1:
        raise InputError(f"a zip of {len(members)} data files; unpack it and send each by itself")
    # zipfile puts no limit on what one read unpacks by the other methods.
    if members[0].compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise InputError("a zip that is not packed by the usual method, deflate")
    if members[0].flag_bits & 1:
        raise InputError("a zip with a password")
    return members[0]


def _is_data(member: zipfile.ZipInfo) -> bool:
    name = PurePosixPath(member.filename).name.lower()
    return not (
        member.is_dir() or name.startswith((".", "readme", "licen", "metadat", "thumbs.db"))
    )


def _copy(open_packed: Callable[[], Any], target: Path, most_bytes: int) -> None:
    """What does not fit in a little memory is measured before any of it is written."""
    with open_packed() as stream:
        start = stream.read(ALWAYS_UNPACKED_BYTES // 2)
        size = len(start)
        while piece := stream.read(_PIECE_BYTES):
            size += len(piece)
            if size > most_bytes:
                raise too_large(most_bytes)
    if size == len(start):
        target.write_bytes(start)
        return
    with open_packed() as stream, target.open("wb") as file:
        shutil.copyfileobj(stream, file, _PIECE_BYTES)
