"""The shorter walltime limits of a queue for some sizes of job, in lines like `10-24 03:00:00`."""

import re
from datetime import timedelta

from django.core.exceptions import ValidationError

from clusters.models.validators import read_walltime

_STEP = re.compile(r"([0-9]{1,9})(?:\s*[-\u2013]\s*([0-9]{1,9}))?:?\s+(\S+)")


def read(text: str) -> list[tuple[range, timedelta]]:
    """The numbers of nodes of each line, with their limit."""
    steps = []
    for line in filter(None, map(str.strip, text.splitlines())):
        found = _STEP.fullmatch(line)
        if not found or not (nodes := range(int(found[1]), int(found[2] or found[1]) + 1)):
            raise ValidationError(
                f"Write “{line}” as a range of nodes and a walltime, such as 10-24 03:00:00."
            )
        steps.append((nodes, read_walltime(found[3])))
    return steps


def limit(text: str, nodes: int) -> timedelta | None:
    return min((walltime for sizes, walltime in read(text) if nodes in sizes), default=None)
