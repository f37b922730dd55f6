"""The cache in which one machine's web processes count requests when there is no Redis."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from django.core.cache.backends.filebased import FileBasedCache
from django.core.files import locks


class AtomicFileCache(FileBasedCache):
    """Django's `add` and `incr` read and then write, so concurrent requests would lose counts."""

    def __init__(self, directory: str, params: dict[str, Any]) -> None:
        super().__init__(directory, params)
        self._lock_path = Path(directory, "lock")

    def add(self, *args: Any, **kwargs: Any) -> bool:
        with self._locked():
            return super().add(*args, **kwargs)

    def incr(self, *args: Any, **kwargs: Any) -> int:
        with self._locked():
            return super().incr(*args, **kwargs)

    @contextmanager
    def _locked(self) -> Iterator[None]:
        with self._lock_path.open("a") as file:
            locks.lock(file, locks.LOCK_EX)
            yield
