"""For the subcommands that run on the portal's own machine. Only these load Django."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import click

from portal import environment, home


def setup_django() -> None:
    import django
    from django.core.exceptions import ImproperlyConfigured

    # httpx loads its own command line if it can, with Rich and Pygments, which nothing here uses.
    sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]
    try:
        home.prepare()
        os.environ.setdefault("DJANGO_SETTINGS_MODULE", "portal.settings")
        django.setup()
    except (environment.Misconfigured, ImproperlyConfigured) as error:
        raise click.ClickException(str(error)) from None
    except OSError as error:
        raise click.ClickException(f"QBOARD_HOME cannot be used: {error}") from None


def setup_service(*, running: bool = True) -> None:
    """Load a shared service's settings. To be `running`, it needs its tables and its broker."""
    from portal.monitoring import crashes
    from portal.server import preflight

    for name, value in (("QBOARD_LOG_FORMAT", "json"), ("QBOARD_LOG_LEVEL", "info")):
        os.environ[name] = environment.text(name, value)
    with server_errors():
        preflight.check_secrets()
        setup_django()
        crashes.send_to_log()
        preflight.check_settings()
        if running:
            preflight.check_migrations()
            preflight.check_broker()


@contextmanager
def server_errors() -> Iterator[None]:
    from django.db import DatabaseError

    from portal.errors import ServeError

    try:
        yield
    except (ServeError, environment.Misconfigured) as error:
        raise _one_line(str(error)) from None
    except DatabaseError as error:
        cause = str(error).strip().partition("\n")[0].rstrip(".")
        advice = "Check DATABASE_URL. `qboard serve` or `qboard migrate` sets up a new one."
        raise _one_line(f"The database cannot be used: {cause}. {advice}") from None


def _one_line(message: str) -> click.ClickException:
    from portal.monitoring.scrubbing import scrub

    return click.ClickException(" ".join(scrub(message).split()))
