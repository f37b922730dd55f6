"""Examples of the lines in a log that have numbers, for a user to pick a number from."""

from collections import Counter
from dataclasses import dataclass

from experiments.files import filestore
from experiments.models import Stream
from experiments.readers import picker
from experiments.readers.patterns import MAX_PATTERN_LENGTH
from experiments.readers.terminal import collapse

SAMPLE_BYTES = 128 * 2**10  # from each end of the log
MAX_EXAMPLES = 12


@dataclass(frozen=True)
class Part:
    text: str
    position: int | None = None  # in the line, if the text is a number that can be picked


def examples(log: Stream, containing: str = "") -> list[str]:
    """One line of each shape, the most frequent first. Lines of a shape differ only in numbers."""
    counts = Counter[str]()
    first: dict[str, str] = {}
    for line in _sample(log):
        if len(line) > MAX_PATTERN_LENGTH or containing.lower() not in line.lower():
            continue
        parts = split(line)
        if len(parts) > 1:
            shape = "#".join(it.text.strip() for it in parts if it.position is None)
            counts[shape] += 1
            first.setdefault(shape, line)
    return [first[shape] for shape, _ in counts.most_common(MAX_EXAMPLES)]


def split(line: str) -> list[Part]:
    """The line's numbers, and the text around them."""
    parts, end = [], 0
    for number in picker.numbers_in(line):
        parts += [Part(line[end : number.start]), Part(number.text, number.start)]
        end = number.end
    return [*parts, Part(line[end:])]


def _sample(log: Stream) -> list[str]:
    """Lines from both ends of the log, without those that the sampling cuts."""
    if log.stored <= 2 * SAMPLE_BYTES:
        data = filestore.read(log, 0, log.stored)
    else:
        head = filestore.read(log, 0, SAMPLE_BYTES).rpartition(b"\n")[0]
        tail = filestore.read_before(log, log.stored, SAMPLE_BYTES).partition(b"\n")[2]
        data = head + b"\n" + tail
    return collapse(data).splitlines()
