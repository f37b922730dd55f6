"""Real servers that the tests start for themselves."""

import os
import shutil
import socket
import time

import pytest

SEARCH_PATH = f"{os.environ['PATH']}:/usr/sbin:/sbin"


def missing(what):
    """Skip for want of a system service. Where all are expected, as in CI, fail instead."""
    message = f"Needs {what}; `make test-deps` installs the test services."
    if os.environ.get("QBOARD_TEST_REQUIRE_SERVICES"):
        pytest.fail(message)
    pytest.skip(message)


def program(name, package):
    return shutil.which(name, path=SEARCH_PATH) or missing(f"{name} (Debian package {package})")


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_for(condition, what, timeout=120, pause=0.1):
    """Return the first true result of `condition`. The limit only ends a test that hangs.

    A long wait asks less often, which leaves the cores to what it waits for.
    """
    began = time.monotonic()
    while not (result := condition()):
        if (waited := time.monotonic() - began) > timeout:
            pytest.fail(f"Gave up waiting for {what() if callable(what) else what}.")
        time.sleep(max(pause, min(pause * waited, 0.7)))
    return result
