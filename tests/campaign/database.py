"""Query the portal's database, which may be down, to pick a fault's target and see its effect."""

import time

from django.db import InterfaceError, OperationalError, connection

from tests.services import wait_for


def retry_query(query):
    def answer():
        try:
            return [query()]
        except (InterfaceError, OperationalError):
            connection.close()
            return None

    return wait_for(answer, "the database", timeout=600, pause=0.5)[0]


def wait_up_to(seconds, query, pause=0.25):
    """The first true answer, or the last one if there is none in time."""
    deadline = time.monotonic() + seconds
    while not (answer := retry_query(query)) and time.monotonic() < deadline:
        time.sleep(pause)
    return answer
