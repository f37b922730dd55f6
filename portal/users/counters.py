"""Counts by the minute that all web processes share: in Redis, or else in one locked file."""

import fcntl
import hashlib
import logging
import os
import struct
from functools import cache
from typing import TYPE_CHECKING

from django.conf import settings

if TYPE_CHECKING:
    from redis import Redis

_SLOT = struct.Struct("<QQ")  # whose count it is, and the count
_SLOTS = 2**16

log = logging.getLogger(__name__)


def add_one(name: str, minute: int) -> int:
    """The count of `name` in that minute, this one included."""
    if settings.API_COUNTERS_URL:
        from redis import RedisError  # 7 MB that `qboard serve` does without

        try:
            return _in_redis(f"qboard:throttle:{minute}:{name}")
        except RedisError as error:
            log.warning("Requests are counted on this machine alone, as Redis failed: %s", error)
    return _in_file(name, minute)


@cache
def _redis(url: str) -> "Redis":
    from redis import Redis

    return Redis.from_url(url, socket_timeout=1, socket_connect_timeout=1)


def _in_redis(key: str) -> int:
    steps = _redis(settings.API_COUNTERS_URL).pipeline()
    steps.incr(key)
    steps.expire(key, 120)
    return int(steps.execute()[0])


def _in_file(name: str, minute: int) -> int:
    """The file has a fixed size. Names that fall into one slot reset each other's count."""
    owner = int.from_bytes(hashlib.blake2b(f"{minute}:{name}".encode(), digest_size=8).digest())
    offset = owner % _SLOTS * _SLOT.size
    try:
        with open(os.open(settings.API_COUNTERS_FILE, os.O_RDWR | os.O_CREAT, 0o600), "rb") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            slot = os.pread(file.fileno(), _SLOT.size, offset)
            holder, count = _SLOT.unpack(slot.ljust(_SLOT.size, b"\0"))
            count = count + 1 if holder == owner else 1
            os.pwrite(file.fileno(), _SLOT.pack(owner, count), offset)
    except OSError as error:  # on a full disk, people must still be able to cancel and delete
        log.warning("A request was not counted: %s", error)
        return 0
    return int(count)
