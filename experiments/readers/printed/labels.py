"""Whether `[3] ` or `3: ` at the start of a line is a launcher's rank or a script's own counter."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from experiments.readers.printed.counters import counters_in
from experiments.readers.printed.names import names_a_metric

MAX_RANKS = 1024
MAX_RISING = 8  # labels in rising order that may still be ranks' first lines
MAX_EVIDENCE = 16  # labelled lines

NUMBER_LABEL = re.compile(r"\[ {0,8}([0-9]{1,15})\] | {0,8}([0-9]{1,15}): ")

_LAUNCHER = r"(?<![\w-])(?:srun|mpirun|mpiexec(?:\.hydra)?)\s"
_LABELLING = re.compile(
    rf"{_LAUNCHER}(?:[^;&|\n]*?\s)??(?:-u?lu?|--?label|--?prepend-rank|--?print-rank)\s"
)
_MAY_START_RANKS = re.compile(
    rf"{_LAUNCHER}|torchrun|torch\.distributed|horovodrun|deepspeed|accelerate|aprun|jsrun"
    r"|\.(?:ba)?sh\b|\.slurm\b|\.sbatch\b|(?<![\w.-])make\b"
)


class PossibleRanks(NamedTuple):
    """The ranks whose labels may be in a log."""

    ranks: range = range(MAX_RANKS)
    are_labelled: bool = False  # a launcher is known to label every line


ANY_RANKS = PossibleRanks()


def possible_ranks(command: str, rank: int, count: int) -> PossibleRanks:
    """For the log of one of `count` ranks. qboard's own launchers add no labels to it."""
    if _LABELLING.search(command):
        return PossibleRanks(are_labelled=True)
    if _MAY_START_RANKS.search(command):
        return ANY_RANKS
    return PossibleRanks(range(rank, rank + 1) if count > 1 else range(0))


class Labelled(NamedTuple):
    label: int
    epoch: str | None  # that the rest of the line states
    step: str | None


def evidence_in(line: str) -> Labelled | None:
    """Only lines about training count, since scripts also number lists of classes or layers."""
    if label := NUMBER_LABEL.match(line):
        counters = counters_in(rest := line[label.end() :])
        if counters.epoch is not None or counters.step is not None or names_a_metric(rest):
            return Labelled(int(label[1] or label[2]), counters.epoch, counters.step)
    return None


def are_ranks(lines: Sequence[Labelled], possible: range, *, final: bool) -> bool | None:
    """None while the lines fit both. Ranks include 0, take turns and repeat each other's steps."""
    labels = [line.label for line in lines]
    distinct = set(labels)
    if not all(label in possible for label in distinct):
        return False
    counted = [line for line in lines if line[1:] != (None, None)]
    if len(distinct) == 1:
        if len(lines) < (3 if len(possible) == 1 else MAX_EVIDENCE) and not final:
            return None
        return len(lines) > 1 or bool(counted)
    epochs = {line[:2] for line in counted if line.epoch is not None}
    if len({epoch for _, epoch in epochs}) < len(epochs):
        return True
    if labels != sorted(labels):
        if counted or (0 in distinct and max(distinct) < 2 * len(distinct)):
            return True
    elif len(distinct) >= MAX_RISING or (not counted and len(distinct) > 2 and labels[0] > 0):
        final = True
    if not final and len(lines) < MAX_EVIDENCE:
        return None
    return 0 in distinct and len(counted) > 1 and len({line[1:] for line in counted}) == 1
