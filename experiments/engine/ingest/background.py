"""Keep the reading of runs that nothing needs promptly from slowing the rest of a worker."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

SHARE = 1 / 3  # of the worker's time by the clock, so it shrinks when the machine is busy
LONGEST_REST = 5  # seconds

_lock = threading.Lock()
_rests_until = 0.0


@contextmanager
def turn(*, is_wanted: bool) -> Iterator[bool]:
    """Yields whether this thread may read them now. One does at a time, and a rest follows."""
    global _rests_until
    began = time.monotonic()
    if not (is_wanted and began >= _rests_until and _lock.acquire(blocking=False)):
        yield False
        return
    try:
        yield True
    finally:
        now = time.monotonic()
        _rests_until = now + min((now - began) * (1 / SHARE - 1), LONGEST_REST)
        _lock.release()
