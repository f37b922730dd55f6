"""Finding text in a run's logs."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from experiments import filestore
from experiments.models import Stream
from experiments.readers.terminal import collapse

MAX_TEXT = 200
MAX_HITS = 100
MAX_SCANNED = 256 * 2**20
BLOCK = 2**20
AROUND = 2  # lines
SHOWN = 200  # characters on each side of the text


@dataclass(frozen=True)
class Hit:
    log: Stream
    line: int | None  # from 1; None in the end of a log that has passed its cap
    text: str
    before: list[str]
    after: list[str]


@dataclass
class Found:
    hits: list[Hit] = field(default_factory=list)
    complete: bool = True


def search(logs: Iterable[Stream], text: str) -> Found:
    """The lines that hold `text`, in any letter case."""
    found, scanned, wanted = Found(), 0, text.lower()
    for log in logs:
        for first_line, block in _blocks(log):
            scanned += len(block)
            for hit in _hits(log, first_line, block, wanted):
                if len(found.hits) == MAX_HITS:
                    return Found(found.hits, complete=False)
                found.hits.append(hit)
            if scanned > MAX_SCANNED:
                return Found(found.hits, complete=False)
    return found


def _blocks(log: Stream) -> Iterator[tuple[int | None, bytes]]:
    """Whole lines, unless one is longer than a block, each with the number of its first."""
    offset, line = 0, 1
    while block := filestore.read(log, offset, BLOCK):
        if offset + len(block) < log.stored:
            block = block[: block.rfind(b"\n") + 1 or BLOCK]
        yield line, block
        offset, line = offset + len(block), line + block.count(b"\n")
    if log.tail:
        yield None, bytes(log.tail)


def _hits(log: Stream, first_line: int | None, block: bytes, wanted: str) -> Iterator[Hit]:
    lowered = block.decode(errors="replace").lower()
    if wanted not in lowered:
        return
    lines = block.removesuffix(b"\n").split(b"\n")
    for index, line in enumerate(lowered.split("\n")):
        # A progress bar may have drawn over the text, and then the log's page does not show it.
        if wanted in line and (at := (shown := collapse(lines[index])).lower().find(wanted)) >= 0:
            yield Hit(
                log,
                first_line and first_line + index,
                shown[max(at - SHOWN, 0) : at + len(wanted) + SHOWN],
                [collapse(it)[:SHOWN] for it in lines[max(index - AROUND, 0) : index]],
                [collapse(it)[:SHOWN] for it in lines[index + 1 : index + 1 + AROUND]],
            )
