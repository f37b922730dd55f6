"""The embedded broker: Kombu's filesystem transport, with atomic writes.

The stock transport creates a message under its final name and then writes it. A reader that takes
it in between finds it empty, and the worker exits.
"""

import time
import uuid
from pathlib import Path
from typing import Any

from celery.worker import state
from kombu.transport import filesystem
from kombu.utils.json import dumps

BUSY_INTERVAL, IDLE_INTERVAL = 0.05, 0.25


class AtomicFileChannel(filesystem.Channel):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        Path(self.data_folder_out).mkdir(mode=0o700, exist_ok=True)

    def _get(self, queue: str) -> Any:  # type: ignore[override]
        state.maybe_shutdown()  # Celery itself looks for a stop signal only every two seconds
        return super()._get(queue)

    def _put(self, queue: str, payload: Any, **kwargs: Any) -> None:  # type: ignore[override]
        # Wall-clock names keep their order across a reboot, which the stock ones do not.
        stem = f"{time.time_ns()}_{uuid.uuid4().hex}"
        temporary = Path(self.data_folder_out, f"{stem}.tmp")
        temporary.write_text(dumps(payload))
        temporary.rename(temporary.with_name(f"{stem}.{queue}.msg"))


class FileTransport(filesystem.Transport):
    Channel = AtomicFileChannel
    polling_interval = BUSY_INTERVAL

    def drain_events(self, connection: Any, timeout: float | None = None, **_: Any) -> None:
        """Poll less often after a timeout with no message."""
        try:
            super().drain_events(connection, timeout=timeout)
        except TimeoutError:
            self.polling_interval = IDLE_INTERVAL
            raise
        self.polling_interval = BUSY_INTERVAL
