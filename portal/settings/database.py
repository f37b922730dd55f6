"""SQLite in the portal's home, or PostgreSQL."""

import os
import ssl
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


def _tls_options(database: dict[str, Any]) -> dict[str, str]:
    """Verify the certificate of a server on another host, unless `sslmode` says otherwise.

    libpq verifies nothing by default. Nor does it with `require`, which therefore counts as
    `verify-full`.
    """
    options = database.get("OPTIONS", {})
    hosts = options.get("host") or database.get("HOST") or os.environ.get("PGHOST", "")
    is_local = all(
        host.strip("[]") in ("", "localhost", "127.0.0.1", "::1")
        or host.lower().startswith(("/", "%2f"))
        for host in hosts.split(",")
    )
    mode = options.get("sslmode") or os.environ.get("PGSSLMODE") or ("" if is_local else "require")
    if mode not in ("require", "verify-full"):
        return {}
    own_roots = options.get("sslrootcert") or os.environ.get("PGSSLROOTCERT")
    if own_roots or os.path.exists(os.path.expanduser("~/.postgresql/root.crt")):
        return {"sslmode": "verify-full"}
    # The libpq in psycopg's wheel does not know where this system keeps its authorities.
    roots = ssl.get_default_verify_paths().cafile or "system"
    return {"sslmode": "verify-full", "sslrootcert": roots}


_url = environment.secret("DATABASE_URL")
_database: dict[str, Any] = (
    _parsed(_url)
    if _url
    else {"ENGINE": "django.db.backends.sqlite3", "NAME": HOME / "qboard.sqlite3"}
)
IS_SQLITE: bool = _database["ENGINE"].endswith("sqlite3")
if IS_SQLITE:
    # WAL needs shared memory, which NFS cannot give. A job's token must be on disk before the
    # job is sent, so every commit is synced.
    _journal = "DELETE" if home.is_on_nfs(HOME) else "WAL"
    _database["OPTIONS"] = {
        "transaction_mode": "IMMEDIATE",
        "timeout": 30,
        "init_command": f"PRAGMA journal_mode={_journal}; PRAGMA synchronous=FULL",
    }
else:
    _database["OPTIONS"] = (
        {"connect_timeout": 10} | _database.get("OPTIONS", {}) | _tls_options(_database)
    )

DATABASES = {"default": _database | {"CONN_MAX_AGE": 600, "CONN_HEALTH_CHECKS": True}}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
