"""Finding text in a run's logs."""

import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from django.db.models import QuerySet

from experiments.files import filestore
from experiments.files.logs import lacks_ranks
from experiments.files.segments import Gap
from experiments.models import Run, Stream
from experiments.readers.terminal import collapse

MAX_TEXT = 200
MAX_HITS = 100
MAX_SCANNED = 4 * 2**30
MAX_SECONDS = 20
LONGEST_LINE = 2**18  # a longer one is searched in parts
AROUND = 2  # lines
SHOWN = 200  # characters on each side of the text


@dataclass(frozen=True)
class Hit:
    log: Stream
    line: int | None  # from 1; None after a gap
    text: str
    before: list[str]
    after: list[str]
    offset: int  # in the log, of the line's start


@dataclass
class SearchResult:
    hits: list[Hit] = field(default_factory=list)
    complete: bool = True
    reason: str = field(default="", compare=False)  # why not

    def mark_incomplete(self, reason: str) -> "SearchResult":
        self.complete, self.reason = False, reason
        return self


def search_run(run: Run, logs: QuerySet[Stream], text: str) -> SearchResult:
    """As `search`, and also incomplete if the portal does not have all of the run's logs."""
    found = search(logs.prefetch_related("job__experiment"), text)
    if found.complete and run.experiment.logs_expired_at:
        return found.mark_incomplete("Old logs have been removed from the portal.")
    if found.complete and lacks_ranks(run):
        return found.mark_incomplete("The portal does not have the logs of all ranks.")
    return found


def search(logs: Iterable[Stream], text: str) -> SearchResult:
    """The lines that hold `text`, in any letter case."""
    found, scanned, wanted = SearchResult(), 0, text.lower()
    deadline = time.monotonic() + MAX_SECONDS
    for log in logs:
        for first_line, offset, block in _blocks(log):
            if first_line is None:
                found.mark_incomplete("The middle of a log is not kept, and so was not searched.")
            scanned += len(block)
            if scanned > MAX_SCANNED or time.monotonic() > deadline:
                return found.mark_incomplete("The logs are too long to be searched to their end.")
            for hit in _hits(log, first_line, offset, block, wanted):
                if len(found.hits) == MAX_HITS:
                    return found.mark_incomplete(f"A search stops at {MAX_HITS} lines.")
                found.hits.append(hit)
    return found


def _blocks(log: Stream) -> Iterator[tuple[int | None, int, bytes]]:
    """Whole lines, or drawings of a long progress bar, after the first's number and offset."""
    line: int | None = 1
    offset, rest = 0, b""
    for part in filestore.log_parts(log):
        if isinstance(part, Gap):
            yield line, offset, rest
            line, offset, rest = None, part.end, b""
            continue
        block = rest + part
        end = block.rfind(b"\n") + 1
        if len(block) - end > LONGEST_LINE:
            end = max(block.rfind(b"\r"), len(block) - LONGEST_LINE)
        block, rest = block[:end], block[end:]
        yield line, offset, block
        offset += len(block)
        line = line and line + block.count(b"\n")
    yield line, offset, rest
    if log.tail:
        yield None, log.stored, bytes(log.tail)


def _hits(
    log: Stream, first_line: int | None, offset: int, block: bytes, wanted: str
) -> Iterator[Hit]:
    if wanted.isascii() and wanted.encode() not in block.lower():  # quicker than decoding
        return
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
                min(offset + sum(map(len, lines[:index])) + index, log.stored),
            )
