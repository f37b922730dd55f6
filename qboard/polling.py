"""Polls the portal with back-off, and keeps polling while it restarts."""

import logging
import time
from collections.abc import Callable, Iterator
from typing import TypeVar

from qboard.errors import Unavailable

PATIENCE = 600  # seconds for which a portal may be unavailable
_FIRST_PAUSE, _LONGEST_PAUSE = 0.2, 2.0

T = TypeVar("T")
log = logging.getLogger("qboard")


def pause(seconds: float) -> None:
    time.sleep(seconds)


def ticks(timeout: float | None = None) -> Iterator[None]:
    """Yield at once, and then after growing pauses, until the timeout."""
    started, seconds = time.monotonic(), _FIRST_PAUSE
    while True:
        yield
        left = _LONGEST_PAUSE if timeout is None else started + timeout - time.monotonic()
        if left <= 0:
            return
        pause(min(seconds, left))
        seconds = min(seconds * 1.1, _LONGEST_PAUSE)


def answers(ask: Callable[[], T], timeout: float | None = None) -> Iterator[T]:
    """The result of `ask` at each tick at which the portal responds."""
    away_since = None
    for _ in ticks(timeout):
        try:
            answer = ask()
        except Unavailable as error:
            if away_since is None:
                away_since = time.monotonic()
                log.warning("%s Trying again for %d minutes.", error, PATIENCE // 60)
            elif time.monotonic() - away_since > PATIENCE:
                raise
        else:
            away_since = None
            yield answer
