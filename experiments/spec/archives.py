"""Lists a tar or zip without unpacking it."""

import bz2
import calendar
import gzip
import lzma
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from typing import IO, Any, cast

from clusters.text import shown
from experiments.spec.limits import MAX_CODE_BYTES, MAX_CODE_FILES
from experiments.spec.members import Member, MemberType, reading, relative_name

SUFFIXES = (".zip", ".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tbz2", ".tar.xz", ".txz")
DAMAGE = (
    *(tarfile.TarError, zipfile.BadZipFile, zlib.error, lzma.LZMAError, gzip.BadGzipFile),
    *(EOFError, UnicodeError, NotImplementedError, RecursionError, OverflowError, IndexError),
)

# Ignored files count here, as they too must be read past.
_MAX_BYTES = 4 * MAX_CODE_BYTES
_MAX_ENTRIES = 4 * MAX_CODE_FILES
_MAX_HEADER_BYTES = 64 * 2**10
_COMPRESSIONS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ\0": lzma.open,
}


def list_archive(archive: IO[bytes]) -> list[Member]:
    """Its members, whose files are cheapest to open in this order."""
    archive.seek(0)
    magic = archive.read(6)
    archive.seek(0)
    is_zip = magic.startswith((b"PK\3\4", b"PK\5\6"))
    unpack = next((it for mark, it in _COMPRESSIONS.items() if magic.startswith(mark)), None)
    members = []
    for member in _zip(archive) if is_zip else _tar(unpack(archive) if unpack else archive):
        members.append(member)
        if len(members) > _MAX_ENTRIES:
            raise ValueError(f"the archive has more than {_MAX_ENTRIES:,} entries")
    return [member for member in members if member.name]


class _LimitedReader:
    """Bounds what tarfile and zipfile read: they hold a header of any claimed size in memory."""

    def __init__(self, stream: IO[bytes]) -> None:
        self.stream = stream
        self.allowance = _MAX_HEADER_BYTES
        self.last = b""

    def read(self, size: int = -1) -> bytes:
        size = self.allowance if size < 0 else size
        if size > self.allowance:
            raise tarfile.ReadError("a header is too large")
        self.last = self.stream.read(size)
        self.allowance -= len(self.last)
        return self.last

    def __getattr__(self, name: str) -> Any:
        return getattr(self.stream, name)


def _tar(stream: IO[bytes]) -> Iterator[Member]:
    metered = _LimitedReader(stream)
    with tarfile.open(fileobj=cast(IO[bytes], metered), mode="r:", encoding="utf-8") as tar:
        while info := tar.next():
            name = relative_name(info.name)
            if info.size < 0 or info.issparse():
                raise tarfile.ReadError(f"{shown(name)} is a sparse file or has no valid size")
            if info.offset_data + info.size > _MAX_BYTES:
                raise ValueError(
                    f"the archive unpacks to far more than {MAX_CODE_BYTES >> 20} MB, which is "
                    f"the limit. It gets there at {shown(name)} ({info.size >> 20:,} MB)"
                )
            yield _tar_member(name, info, stream)
            metered.allowance = _MAX_HEADER_BYTES
            tar.members, tar.pax_headers = [], {}  # type: ignore[attr-defined]  # it caches them all
    # tarfile takes a cut or garbled header for the end.
    if metered.last != bytes(tarfile.BLOCKSIZE):
        raise tarfile.ReadError("it ends too early")
    stream.read(2**20)  # reaches the compressed stream's checksum


def _tar_member(name: str, info: tarfile.TarInfo, stream: IO[bytes]) -> Member:
    if info.isreg():
        return Member(
            name,
            MemberType.FILE,
            info.size,
            info.mode,
            open=partial(reading, stream, info.offset_data),
            changed=info.mtime,
        )
    if info.isdir():
        return Member(name, MemberType.FOLDER, mode=info.mode)
    if info.issym():
        return Member(name, MemberType.LINK, target=info.linkname[:1001])
    if info.islnk():
        return Member(name, MemberType.HARD_LINK, target=relative_name(info.linkname))
    raise ValueError(f"{shown(name)} is a device or a pipe. Leave it out")


def _zip_time(info: zipfile.ZipInfo) -> float:
    """A zip has local time with no zone, and may have UTC in Info-ZIP's extra field."""
    if info.extra[:2] == b"UT" and len(info.extra) >= 9:
        return int.from_bytes(info.extra[5:9], "little")
    return (
        calendar.timegm(info.date_time) if 1 <= info.date_time[1] <= 12 and info.date_time[2] else 0
    )


def _zip(archive: IO[bytes]) -> Iterator[Member]:
    # zipfile builds its whole directory at once, in ten times the memory.
    metered = _LimitedReader(archive)
    metered.allowance = 200 * _MAX_ENTRIES
    opened = zipfile.ZipFile(cast(IO[bytes], metered))
    metered.allowance = _MAX_BYTES
    for info in opened.infolist():
        written = info.filename.replace("\\", "/")  # as old PowerShell writes them
        name, mode = relative_name(written), info.external_attr >> 16
        if info.flag_bits & 1:
            raise ValueError(f"{shown(name)} is encrypted. Upload a zip without a password")
        # The other methods unpack a whole block at once, however big it gets.
        if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise ValueError(f"{shown(name)} is not compressed with Deflate. Use a plain zip")
        if written.endswith("/") or stat.S_ISDIR(mode):
            yield Member(name, MemberType.FOLDER, mode=mode or None)
        elif stat.S_ISLNK(mode):
            with opened.open(info) as link:
                yield Member(name, MemberType.LINK, target=link.read(1001).decode())
        elif stat.S_IFMT(mode) in (0, stat.S_IFREG):
            reader = partial(opened.open, info)
            size, changed = info.file_size, _zip_time(info)
            yield Member(name, MemberType.FILE, size, mode or None, open=reader, changed=changed)
        else:
            raise ValueError(f"{shown(name)} is a device or a pipe. Leave it out")
