"""Files that a working process touches, so that a health check need not load Django.

The files are in the temporary directory, which each container has to itself.
"""

import contextlib
import os
import tempfile
import time
from pathlib import Path

SILENCE = 45  # seconds without a touch, after which the process counts as stuck


def _file(role: str) -> Path:
    return Path(tempfile.gettempdir(), f"qboard-{os.getuid()}-{role}.alive")


def touch(role: str) -> None:
    with contextlib.suppress(OSError):  # the check will fail, and the work goes on
        descriptor = os.open(_file(role), os.O_WRONLY | os.O_CREAT | os.O_NOFOLLOW, 0o600)
        os.utime(descriptor)
        os.close(descriptor)


def clear(role: str) -> None:
    with contextlib.suppress(OSError):
        _file(role).unlink()


def is_alive(role: str) -> bool:
    try:
        return time.time() - _file(role).stat().st_mtime < SILENCE
    except OSError:
        return False
