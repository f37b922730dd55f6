"""Checks that run before a process of a shared service starts."""

import os
import re
from pathlib import Path
from urllib.parse import urlsplit

from portal import environment
from portal.environment import Misconfigured

_PLACEHOLDER = re.compile(
    r"change.?(me|this)|replace.?(me|this)|example|placeholder|insecure|secret.?key|password"
    r"|your.?(key|secret|token)|0123456789|abcdefghij",
    re.IGNORECASE,
)
_HEX = "Make one with `openssl rand -hex 32`."


def check_secrets() -> None:
    """Called before the settings load, since they would make up the keys that are missing."""
    key = environment.secret("QBOARD_ENCRYPTION_KEY").partition(",")[0]  # others only decrypt
    _check_secret("QBOARD_SECRET_KEY", environment.secret("QBOARD_SECRET_KEY"), 50, _HEX)
    _check_secret("QBOARD_ENCRYPTION_KEY", key, 44, "Make one with `openssl rand -base64 32`.")
    if token := environment.secret("QBOARD_METRICS_TOKEN"):
        _check_secret("QBOARD_METRICS_TOKEN", token, 32, _HEX)


def _check_secret(name: str, value: str, min_length: int, advice: str) -> None:
    if not value:
        raise Misconfigured(f"{name} is not set. {advice}")
    if len(value) < min_length:
        raise Misconfigured(f"{name} has fewer than {min_length} characters. {advice}")
    if _PLACEHOLDER.search(value) or len(set(value)) < 8 or value in (value * 2)[1:-1]:
        raise Misconfigured(f"{name} is a placeholder, not a random secret. {advice}")


def check_settings() -> None:
    from django.conf import settings
    from django.http.request import split_domain_port

    url = urlsplit(settings.PUBLIC_URL)
    if not url.netloc:
        raise Misconfigured("QBOARD_PUBLIC_URL is not set. It is the address that people open.")
    if url.scheme != "https" and split_domain_port(url.netloc)[0] not in settings.LOOPBACK_HOSTS:
        raise Misconfigured(
            "QBOARD_PUBLIC_URL must begin with https://, or passwords would travel in the clear."
        )
    store: Path = settings.MEDIA_ROOT
    if not os.access(store if store.exists() else settings.HOME, os.W_OK | os.X_OK):
        raise Misconfigured(f"QBOARD_HOME cannot be used: this user cannot write to {store}.")


def check_migrations() -> None:
    from django.db import connection
    from django.db.migrations.executor import MigrationExecutor

    from portal.backup import upgrade

    executor = MigrationExecutor(connection)
    upgrade.refuse_newer(executor.loader)
    if executor.migration_plan(executor.loader.graph.leaf_nodes()):
        raise Misconfigured("The database has unapplied migrations. Run `qboard migrate` first.")


def check_broker() -> None:
    import redis
    from django.conf import settings

    if not settings.CELERY_BROKER_URL.startswith("filesystem:"):
        limits = {"socket_connect_timeout": 10, "socket_timeout": 10}
        try:
            with redis.Redis.from_url(settings.CELERY_BROKER_URL, **limits) as client:
                client.ping()
        except (redis.RedisError, ValueError) as error:
            raise Misconfigured(f"The broker at REDIS_URL cannot be used: {error}") from None
