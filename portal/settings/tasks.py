"""Celery: the broker, the workers and beat."""

from typing import Any
from urllib.parse import parse_qs

from portal import environment
from portal.settings.base import HOME
from portal.settings.database import IS_SQLITE
from portal.settings.signin import OIDC_ISSUER

REDIS_URL = environment.secret("REDIS_URL")
if REDIS_URL and not REDIS_URL.startswith(("redis://", "rediss://")):
    raise environment.Misconfigured("REDIS_URL must be like redis://:password@host:6379/0.")
if REDIS_URL.startswith("rediss://"):
    # Celery verifies nothing unless told to, and redis-py before 6 no host name. Both read these.
    for _option, _value in (("ssl_cert_reqs", "required"), ("ssl_check_hostname", "true")):
        if _option not in parse_qs(REDIS_URL.partition("?")[2]):
            REDIS_URL += f"{'&' if '?' in REDIS_URL else '?'}{_option}={_value}"

CELERY_BROKER_URL = REDIS_URL or "filesystem://localhost"
if CELERY_BROKER_URL.startswith("filesystem:"):
    CELERY_BROKER_TRANSPORT = "portal.server.broker:FileTransport"
    CELERY_BROKER_TRANSPORT_OPTIONS: dict[str, Any] = {
        "data_folder_in": str(HOME / "broker"),
        "data_folder_out": str(HOME / "broker"),
        "control_folder": str(HOME / "broker-control"),
    }
else:
    CELERY_BROKER_TRANSPORT = "portal.server.redis_broker:RedisTransport"
    CELERY_BROKER_TRANSPORT_OPTIONS = {"socket_connect_timeout": 2, "max_retries": 0}
CELERY_BROKER_CONNECTION_MAX_RETRIES = None
CELERY_TASK_DEFAULT_QUEUE = "shared"
CELERY_TASK_IGNORE_RESULT = True
CELERY_WORKER_POOL = "threads"
CELERY_WORKER_CONCURRENCY = environment.number("QBOARD_WORKER_THREADS", 16, maximum=1000)
if not IS_SQLITE:
    CELERY_DB_REUSE_MAX = 10**9  # or Celery would connect again for every task
CELERY_WORKER_PREFETCH_MULTIPLIER = 1
CELERY_WORKER_ENABLE_REMOTE_CONTROL = False
CELERY_WORKER_HIJACK_ROOT_LOGGER = False
CELERY_IMPORTS = [
    "experiments.engine.tasks",
    "portal.tasks",
    "experiments.notifications.tasks",
]
CELERY_BEAT_SCHEDULER = "portal.server.beat:BeatScheduler"
CELERY_BEAT_SCHEDULE = {
    "tick": {"task": "tick", "schedule": 1.0, "options": {"expires": 5}},
    "notify": {"task": "notify", "schedule": 10.0, "options": {"expires": 10}},
    "housekeeping": {"task": "housekeeping", "schedule": 3600.0, "options": {"expires": 600}},
}
if OIDC_ISSUER:
    CELERY_IMPORTS.append("portal.users.sso.recheck")
    CELERY_BEAT_SCHEDULE["recheck-identities"] = {
        "task": "recheck-identities",
        "schedule": 900.0,
        "options": {"expires": 600},
    }
