"""What the commands that follow a portal share."""

import re
import time
from collections.abc import Callable, Iterator

import click

from qboard.client import Unavailable

PATIENCE = 600  # seconds for which a portal may be away
_FIRST_PAUSE, _LONGEST_PAUSE = 0.2, 2.0
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def say(message: str) -> None:
    """To stderr. A message may quote a cluster, whose text must not steer the terminal."""
    click.echo(_CONTROLS.sub(" ", message), err=True)


def until(is_over: Callable[[], bool]) -> None:
    """Call it again and again, also while the portal restarts."""
    away_since = None
    for pause in _pauses():
        try:
            if is_over():
                return
            away_since = None
        except Unavailable as error:
            if away_since is None:
                away_since = time.monotonic()
                say(f"{error} Trying again for {PATIENCE // 60} minutes.")
            elif time.monotonic() - away_since > PATIENCE:
                raise
        time.sleep(pause)


def _pauses() -> Iterator[float]:
    pause = _FIRST_PAUSE
    while True:
        yield pause
        pause = min(pause * 1.1, _LONGEST_PAUSE)
