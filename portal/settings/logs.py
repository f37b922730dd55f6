"""What the processes write to standard error, and who may read the metrics."""

import sys

from portal import environment

METRICS_TOKEN = environment.secret("QBOARD_METRICS_TOKEN")

_format = environment.choice("QBOARD_LOG_FORMAT", "plain", "json")
_level = environment.choice("QBOARD_LOG_LEVEL", "warning", "debug", "info", "error").upper()

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {
        "plain": {"()": "portal.monitoring.scrubbing.PlainFormatter"},
        "json": {"()": "portal.monitoring.scrubbing.JsonLineFormatter"},
    },
    "filters": {
        # /healthz says 503 until the worker is up, which is no error.
        "no_503": {
            "()": "django.utils.log.CallbackFilter",
            "callback": lambda record: getattr(record, "status_code", None) != 503,
        }
    },
    "handlers": {
        "stderr": {"class": "logging.StreamHandler", "stream": sys.stderr, "formatter": _format}
    },
    # Below WARNING, libraries log every tick and every packet.
    "root": {"handlers": ["stderr"], "level": "ERROR" if _level == "ERROR" else "WARNING"},
    "loggers": {
        **{name: {"level": _level} for name in ("portal", "experiments", "clusters")},
        "django": {"handlers": [], "level": "NOTSET"},  # its own handler would mail tracebacks
        "django.request": {"level": "ERROR", "filters": ["no_503"]},
        "axes": {"level": "ERROR"},
    },
}
