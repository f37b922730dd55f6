"""Reads the objects of a `.git` folder that is inside an archive, with nothing unpacked.

The formats are those of gitformat-pack(5): loose objects, packs and their indexes of version 2.
"""

import struct
import zlib
from collections.abc import Iterator, Mapping
from functools import cached_property

from experiments.spec.checkouts import content
from experiments.spec.members import Member

MAX_BYTES = 128 * 2**20  # of the packs, which are held in memory, and of all that is unpacked
_MAX_READS = 100_000
_OFFSET_DELTA, _NAME_DELTA = 6, 7
_INDEX_START = b"\xfftOc\0\0\0\2"


class UnreadableObject(Exception):
    """An object is missing or damaged, or the repository is too big."""


class Objects:
    def __init__(self, files: Mapping[str, Member]) -> None:
        """`files` is by the name below `.git/`."""
        self._files = files
        self._room, self._reads = MAX_BYTES, 0

    def tree(self, commit: str) -> dict[str, tuple[int, str]]:
        """The mode and the object's name for each path of the commit."""
        found, folders = {}, [("", self.read(commit)[5:45].decode("ascii", "replace"))]
        while folders:
            folder, name = folders.pop()
            for mode, entry, its_name in _entries(self.read(name)):
                if mode == b"40000":
                    folders.append((f"{folder}{entry}/", its_name))
                else:
                    found[folder + entry] = int(mode, 8), its_name
                self._spend(len(folder) + 200)
        return found

    def read(self, name: str) -> bytes:
        try:
            if loose := self._files.get(f"objects/{name[:2]}/{name[2:]}"):
                self._spend(loose.size)
                return self._inflate(memoryview(content(loose))).partition(b"\0")[2]
            for index, pack in self._packs:
                if (offset := _find(index, bytes.fromhex(name))) is not None:
                    return self._unpack(pack, offset)
        except (zlib.error, struct.error, IndexError, ValueError, RecursionError) as error:
            raise UnreadableObject from error
        raise UnreadableObject

    @cached_property
    def _packs(self) -> list[tuple[bytes, memoryview]]:
        names = [it[:-4] for it in self._files if it.startswith("objects/") and it.endswith(".idx")]
        names = [it for it in names if f"{it}.pack" in self._files]
        pairs = [(self._files[f"{it}.idx"], self._files[f"{it}.pack"]) for it in names]
        if sum(index.size + pack.size for index, pack in pairs) > MAX_BYTES:
            raise UnreadableObject
        return [(content(index), memoryview(content(pack))) for index, pack in pairs]

    def _unpack(self, pack: memoryview, start: int) -> bytes:
        kind, at = pack[start] >> 4 & 7, _skip_number(pack, start)
        if kind == _NAME_DELTA:
            return self._patch(self.read(pack[at : at + 20].hex()), self._inflate(pack[at + 20 :]))
        if kind != _OFFSET_DELTA:
            return self._inflate(pack[at:])
        end, distance = _skip_number(pack, at), -1
        for byte in pack[at:end]:
            distance = (distance + 1) << 7 | byte & 127
        return self._patch(self._unpack(pack, start - distance), self._inflate(pack[end:]))

    def _inflate(self, data: memoryview) -> bytes:
        stream, parts = zlib.decompressobj(), []
        for start in range(0, len(data), 2**12):  # in pieces, as zlib copies what it leaves unread
            parts.append(stream.decompress(data[start : start + 2**12]))
            self._spend(len(parts[-1]) + 1)
            if stream.eof:
                self._reads += 1
                return b"".join(parts)
        raise UnreadableObject

    def _patch(self, base: bytes, delta: bytes) -> bytes:
        at, parts = _skip_number(delta, _skip_number(delta, 0)), []
        while at < len(delta):
            order, at = delta[at], at + 1
            if order < 128:  # that many bytes follow
                parts.append(delta[at : at + order])
                at += order
            else:  # its bits say which bytes of an offset and a length follow
                fields = bytearray(7)
                for bit in range(7):
                    if order >> bit & 1:
                        fields[bit], at = delta[at], at + 1
                offset, length = (int.from_bytes(it, "little") for it in (fields[:4], fields[4:]))
                parts.append(base[offset : offset + (length or 2**16)])
            self._spend(len(parts[-1]) + 32)
        return b"".join(parts)

    def _spend(self, count: int) -> None:
        self._room -= count
        if self._room < 0 or self._reads > _MAX_READS:
            raise UnreadableObject


def _entries(tree: bytes) -> Iterator[tuple[bytes, str, str]]:
    at = 0
    while (end := tree.find(b"\0", at)) >= 0:
        mode, _, name = tree[at:end].partition(b" ")
        if not 0 < len(mode) < 7 or mode.strip(b"01234567"):
            raise UnreadableObject
        at = end + 21
        yield mode, name.decode(errors="replace"), tree[end + 1 : at].hex()


def _skip_number(data: bytes | memoryview, at: int) -> int:
    """A number's last byte is the first that is below 128."""
    for end in range(at, at + 10):
        if data[end] < 128:
            return end + 1
    raise UnreadableObject


def _find(index: bytes, name: bytes) -> int | None:
    """The object's offset in the pack."""
    if not index.startswith(_INDEX_START):
        raise UnreadableObject
    counts, names = (0, *struct.unpack_from(">256I", index, 8)), 8 + 4 * 256
    first, last = (names + 20 * counts[name[0] + step] for step in (0, 1))
    if (at := index.find(name, first, last)) < 0:
        return None
    return int(struct.unpack_from(">I", index, names + 24 * counts[256] + (at - names) // 5)[0])
