"""How one worker's threads are shared between the accounts that are due."""

import sys
import threading
import time
from collections import Counter
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from itertools import chain

from django.conf import settings

_ALL, _FAILING = "all", "failing"
HEAD_START = 1.5  # seconds for which an urgent cycle keeps routine ones from starting
_DEFAULT_INTERVAL, _SHORT_INTERVAL = sys.getswitchinterval(), 0.0005

_computing_threads: set[int] = set()


class AccountQueue:
    """A first-in, first-out queue of accounts, which holds each account once.

    Urgent accounts, where a user has asked for something, go ahead of the rest.

    Threads are limited by group, so that a cluster that hangs cannot block the others. One cluster
    gets at most half of the threads, and so do all failing accounts together. An eighth is kept
    free of cycles, for beat's tasks and for pages' requests.
    """

    def __init__(self) -> None:
        self._lock = threading.Condition()
        self._waiting: dict[int, tuple[Hashable, ...]] = {}
        self._urgent: dict[int, None] = {}  # in order
        self._ahead_until: dict[int, float] = {}  # of the urgent ones that are running
        self._running: dict[int, tuple[Hashable, ...]] = {}

    def is_waiting(self, account_id: int) -> bool:
        return account_id in self._waiting

    def add(self, account_id: int, cluster_id: int, *, failing: bool, urgent: bool = False) -> None:
        with self._lock:
            self._waiting[account_id] = (_ALL, cluster_id, *([_FAILING] if failing else []))
            if urgent:
                self._urgent[account_id] = None
                self._lock.notify_all()

    def take(self) -> int | None:
        """Return the account that has waited longest, of those whose groups have a free thread."""
        threads: int = settings.CELERY_WORKER_CONCURRENCY
        half, overall = max(threads // 2, 1), max(threads - max(threads // 8, 1), 1)
        with self._lock:
            if self._ahead_until and self._waiting:  # or they would share the GIL with it
                left = max(self._ahead_until.values()) - time.monotonic()
                self._lock.wait_for(lambda: self._urgent or not self._ahead_until, max(left, 0))
            busy = Counter(group for groups in self._running.values() for group in groups)
            full = {group for group in busy if busy[group] >= (overall if group == _ALL else half)}
            for account_id in chain(self._urgent, self._waiting):
                if account_id not in self._running and full.isdisjoint(self._waiting[account_id]):
                    if account_id in self._urgent:
                        del self._urgent[account_id]
                        self._ahead_until[account_id] = time.monotonic() + HEAD_START
                    self._running[account_id] = self._waiting.pop(account_id)
                    return account_id
        return None

    def finish(self, account_id: int) -> None:
        with self._lock:
            del self._running[account_id]
            if self._ahead_until.pop(account_id, None):
                self._lock.notify_all()


@contextmanager
def fast_thread_switching() -> Iterator[None]:
    """Shorten Python's thread switch interval during a long computation.

    Otherwise the other threads wait 5 ms for the GIL after each of their queries. A short interval
    all the time would make a busy worker's cycles cost half as much again.
    """
    _computing_threads.add(threading.get_ident())
    sys.setswitchinterval(_SHORT_INTERVAL)
    try:
        yield
    finally:
        _computing_threads.discard(threading.get_ident())
        if not _computing_threads:
            sys.setswitchinterval(_DEFAULT_INTERVAL)
