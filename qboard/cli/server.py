"""For the subcommands that run on the portal's own machine. Only these load Django."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import click


def setup_django() -> None:
    import django

    from portal import home

    try:
        home.prepare()
        os.environ.setdefault("DJANGO_SETTINGS_MODULE", "portal.settings")
        django.setup()
    except OSError as error:
        raise click.ClickException(f"QBOARD_HOME cannot be used: {error}") from None


@contextmanager
def server_errors() -> Iterator[None]:
    from django.db import DatabaseError

    from portal.serve import ServeError

    try:
        yield
    except ServeError as error:
        raise click.ClickException(str(error)) from None
    except DatabaseError as error:
        raise click.ClickException(
            f"The database cannot be used: {error}\nA new portal is set up by `qboard serve`."
        ) from None
