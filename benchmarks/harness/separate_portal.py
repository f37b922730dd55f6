"""A portal for one row alone, as thousands of live jobs would slow every other row."""

import json
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from benchmarks.harness.bench import Bench
from tests.services.portal import Portal


@contextmanager
def own_portal(bench: Bench, **variables: str) -> Iterator[Portal]:
    """It is not yet started."""
    portal = Portal(Path(tempfile.mkdtemp(dir=bench.scratch)), **variables)
    portal.env |= {"QBOARD_API_RATE": "100000", "PYTHONDONTWRITEBYTECODE": ""}
    try:
        yield portal
    finally:
        portal.stop()


def call(portal: Portal, function: str, *arguments: object) -> Any:
    """Call a function of `live` in a process that has the portal's database."""
    result = f"live.{function}(*{arguments!r})"
    code = f"import json; from benchmarks.harness import live; print(json.dumps({result}))"
    return json.loads(portal.python(code))
