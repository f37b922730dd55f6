"""How one worker's threads are shared between the accounts that are due."""

import sys
import threading
from collections import Counter
from collections.abc import Hashable, Iterator
from contextlib import contextmanager

from django.conf import settings

_ALL, _FAILING = "all", "failing"
_USUAL_SWITCH, _QUICK_SWITCH = sys.getswitchinterval(), 0.0005

_computing: set[int] = set()


class AccountQueue:
    """Accounts wait in line, each once however often it is woken.

    One cluster gets at most half of the threads, and so do all failing accounts together. An eighth
    is kept free of cycles, for beat's tasks and for what pages ask.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._waiting: dict[int, tuple[Hashable, ...]] = {}
        self._running: dict[int, tuple[Hashable, ...]] = {}

    def is_waiting(self, account_id: int) -> bool:
        return account_id in self._waiting

    def add(self, account_id: int, cluster_id: int, *, failing: bool) -> None:
        with self._lock:
            self._waiting[account_id] = (_ALL, cluster_id, *([_FAILING] if failing else []))

    def take(self) -> int | None:
        """The account that has waited longest, of those that may have a thread now."""
        threads: int = settings.CELERY_WORKER_CONCURRENCY
        half, most = max(threads // 2, 1), max(threads - max(threads // 8, 1), 1)
        with self._lock:
            busy = Counter(share for shares in self._running.values() for share in shares)
            full = {share for share in busy if busy[share] >= (most if share == _ALL else half)}
            for account_id, shares in self._waiting.items():
                if account_id not in self._running and full.isdisjoint(shares):
                    self._running[account_id] = self._waiting.pop(account_id)
                    return account_id
        return None

    def finish(self, account_id: int) -> None:
        with self._lock:
            del self._running[account_id]


@contextmanager
def fast_thread_switching() -> Iterator[None]:
    """For long work in Python, which would cost the other threads 5 ms for each of their queries.

    Switching so quickly all the time would make a busy worker's cycles half as dear again.
    """
    _computing.add(threading.get_ident())
    sys.setswitchinterval(_QUICK_SWITCH)
    try:
        yield
    finally:
        _computing.discard(threading.get_ident())
        if not _computing:
            sys.setswitchinterval(_USUAL_SWITCH)
