"""Sending uncaught exceptions and warnings to the log, which masks secrets."""

import logging
import sys
import threading
from types import TracebackType

log = logging.getLogger(__name__)


def send_to_log() -> None:
    logging.captureWarnings(True)
    sys.excepthook = _crashed
    threading.excepthook = _thread_crashed


def _crashed(kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
    log.critical("The process has crashed.", exc_info=(kind, error, trace))


def _thread_crashed(crash: threading.ExceptHookArgs) -> None:
    if crash.exc_type is not SystemExit:
        log.error("A thread has crashed.", exc_info=crash.exc_value)
