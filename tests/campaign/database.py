"""Looking into the portal's database, which may be down, to aim a fault and to see it land."""

import time

from django.db import InterfaceError, OperationalError, connection

from tests.services import wait_for


def ask(query):
    def answer():
        try:
            return [query()]
        except (InterfaceError, OperationalError):
            connection.close()
            return None

    return wait_for(answer, "the database", timeout=600, pause=0.5)[0]


def within(seconds, query, pause=0.25):
    """The first true answer, or the last one if there is none in time."""
    deadline = time.monotonic() + seconds
    while not (answer := ask(query)) and time.monotonic() < deadline:
        time.sleep(pause)
    return answer
