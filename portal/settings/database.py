"""SQLite in the portal's home, or PostgreSQL."""

import warnings
from typing import Any

import environ
from django.core.exceptions import ImproperlyConfigured

from portal import environment, home
from portal.settings.base import HOME


def _parsed(url: str) -> dict[str, Any]:
    try:
        with warnings.catch_warnings(action="ignore"):  # they would quote the password
            database: dict[str, Any] = environ.Env.db_url_config(url)
    except (ValueError, ImproperlyConfigured):
        database = {}
    if not (database.get("NAME") and database["ENGINE"].endswith(("postgresql", "sqlite3"))):
        raise environment.Misconfigured(
            "DATABASE_URL must be like postgres://user:password@host:5432/name, with any "
            "punctuation in the password percent-encoded."
        )
    return database


_url = environment.secret("DATABASE_URL")
_database: dict[str, Any] = (
    _parsed(_url)
    if _url
    else {"ENGINE": "django.db.backends.sqlite3", "NAME": HOME / "qboard.sqlite3"}
)
if _database["ENGINE"].endswith("sqlite3"):
    # WAL needs shared memory, which NFS cannot give. A job's token must be on disk before the
    # job is sent, so every commit is synced.
    _journal = "DELETE" if home.is_on_nfs(HOME) else "WAL"
    _database["OPTIONS"] = {
        "transaction_mode": "IMMEDIATE",
        "timeout": 30,
        "init_command": f"PRAGMA journal_mode={_journal}; PRAGMA synchronous=FULL",
    }
else:
    _database["OPTIONS"] = {"connect_timeout": 10} | _database.get("OPTIONS", {})

DATABASES = {"default": _database | {"CONN_MAX_AGE": 600, "CONN_HEALTH_CHECKS": True}}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
