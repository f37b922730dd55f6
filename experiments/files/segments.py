"""A log on disk: one file for each megabyte of text, compressed once it is full.

Bytes are written at their position in a plain file, so a write that is repeated, even by a worker
that has lost its lease, changes nothing. Compressing replaces the file atomically under the same
name, so a reader or a backup gets all its text in either form. A file that is missing is a gap.

The first file is at the log's path, and the others are numbered, in a directory beside it. A first
file with no header is a log of version 0.1: plain text of any length, which later files continue.
"""

import os
import shutil
import struct
import tempfile
import zlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, NamedTuple

SIZE = 2**20
LEAST_COMPRESSED = 2**16  # of a log's last file
LEAST_CHARGE = 2**15  # for a file against the cap, which so bounds their number too

_HEADER = struct.Struct("<8sQ")  # its form, and the offset in the log of its first byte
_PLAIN, _COMPRESSED = b"\x89qblog\0P", b"\x89qblog\0Z"


class Gap(NamedTuple):
    start: int
    end: int


@dataclass(frozen=True)
class Log:
    path: Path
    read_headerless: Callable[[BinaryIO, int, int], bytes]  # from a start to an end

    def read(self, start: int, end: int) -> bytes:
        """Stops short at a gap."""
        parts = []
        while start < end and (part := self._read(start, min(end, _boundary_after(start)))):
            parts.append(part)
            start += len(part)
        return b"".join(parts)

    def write(self, offset: int, data: bytes) -> None:
        while data:
            room = _boundary_after(offset) - offset
            self._write(offset, data[:room])
            if len(data) >= room:
                self.compress(offset)
            offset, data = offset + room, data[room:]

    def compress(self, offset: int) -> None:
        """The file that holds this offset."""
        path = self._file(offset // SIZE)
        with suppress(FileNotFoundError), path.open("rb") as file:
            form, first = _header(file)
            if form == _PLAIN and len(text := file.read()) >= LEAST_COMPRESSED:
                _replace(path, _HEADER.pack(_COMPRESSED, first) + zlib.compress(text))

    def trim(self, size: int, head: int, cap: int) -> bool:
        """Delete the oldest files after the first `head` bytes on disk, until all fit in `cap`."""
        charges = {
            number: max(self._file(number).stat().st_size, LEAST_CHARGE)
            for number in self._numbers(size)
        }
        excess, kept, is_trimmed = sum(charges.values()) - cap, 0, False
        for index, (number, charge) in enumerate(list(charges.items())[:-2]):
            kept += charge
            if excess > 0 and number > 0 and (kept > head or number != index):
                self._file(number).unlink(missing_ok=True)
                excess, is_trimmed = excess - charge, True
        return is_trimmed

    def gap_at(self, offset: int, size: int) -> Gap:
        """The gap around an offset at which nothing can be read."""
        numbers = self._numbers(size)
        earlier = (self._extent(it)[1] for it in reversed(numbers) if it <= offset // SIZE)
        later = (self._extent(it)[0] for it in numbers if it >= offset // SIZE)
        return Gap(
            next((end for end in earlier if 0 < end <= offset), 0),
            min(next((start for start in later if start > offset), size), size),
        )

    def first_gap(self, size: int) -> Gap | None:
        """The one that the cap has left."""
        numbers = self._numbers(size)
        ends = (number * SIZE for index, number in enumerate(numbers) if number != index)
        end = next((it for it in ends if not self.read(it - 1, it)), None)
        return None if end is None else self.gap_at(end - 1, size)

    def _file(self, number: int) -> Path:
        return _directory(self.path) / str(number) if number else self.path

    def _numbers(self, size: int) -> list[int]:
        """Files beyond `size` are left from a write that was never committed."""
        numbers = [0] if self.path.exists() else []
        with suppress(FileNotFoundError):
            numbers += [
                int(it.name) for it in _directory(self.path).iterdir() if it.name.isdecimal()
            ]
        return sorted(number for number in numbers if number * SIZE < size)

    def _extent(self, number: int) -> tuple[int, int]:
        with suppress(FileNotFoundError, zlib.error), self._file(number).open("rb") as file:
            form, first = _header(file)
            if form == _COMPRESSED:
                return first, first + len(zlib.decompress(file.read()))
            if form or not number:
                return first, first + file.seek(0, os.SEEK_END) - (_HEADER.size if form else 0)
        return 0, 0

    def _read(self, start: int, end: int) -> bytes:
        with suppress(FileNotFoundError, zlib.error), self._file(start // SIZE).open("rb") as file:
            form, first = _header(file)
            if form == _COMPRESSED and first <= start:
                return zlib.decompressobj().decompress(file.read(), end - first)[start - first :]
            if form == _PLAIN and first <= start:
                file.seek(start - first, os.SEEK_CUR)
                return file.read(end - start)
        with suppress(FileNotFoundError), self.path.open("rb") as file:
            if not _header(file)[0]:
                return self.read_headerless(file, start, end)
        return b""

    def _write(self, offset: int, data: bytes) -> None:
        path = self._file(offset // SIZE)
        self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        path.parent.mkdir(mode=0o700, exist_ok=True)
        with open(os.open(path, os.O_RDWR | os.O_CREAT, 0o600), "r+b") as file:
            form, first = _header(file)
            if form == _PLAIN and first <= offset:
                file.seek(_HEADER.size + offset - first)
                file.write(data)
                return
            if form == _COMPRESSED and first <= offset:
                text = zlib.decompress(file.read())
            else:
                text = self.read(offset - offset % SIZE, offset)
                first = offset - len(text) if len(text) == offset % SIZE else offset
            at = offset - first
            content = _HEADER.pack(_PLAIN, first) + text[:at].ljust(at) + data
            content += text[at + len(data) :] if form == _COMPRESSED else b""
            if file.seek(0, os.SEEK_END):
                _replace(path, content)
            else:
                file.write(content)


def remove(path: Path) -> None:
    with suppress(FileNotFoundError):
        shutil.rmtree(_directory(path))
    path.unlink(missing_ok=True)


def _directory(path: Path) -> Path:
    return path.with_suffix(".d")


def _boundary_after(offset: int) -> int:
    return offset - offset % SIZE + SIZE


def _header(file: BinaryIO) -> tuple[bytes, int]:
    header = file.read(_HEADER.size)
    if len(header) == _HEADER.size and header.startswith((_PLAIN, _COMPRESSED)):
        form, first = _HEADER.unpack(header)
        return form, first
    return b"", 0


def _replace(path: Path, content: bytes) -> None:
    handle, draft = tempfile.mkstemp(dir=path.parent, prefix=".")
    try:
        with open(handle, "wb") as file:
            file.write(content)
            file.flush()
            os.fsync(handle)
        Path(draft).replace(path)
    finally:
        Path(draft).unlink(missing_ok=True)
