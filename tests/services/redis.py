"""A private Redis on the loopback address."""

import subprocess

import pytest
import redis

from tests.services import free_port, program, wait_for


class Redis:
    """It saves nothing, so a restart loses every message."""

    def __init__(self, *settings):
        self._settings = settings
        self._program = program("redis-server", "redis-server")
        self.port = free_port()
        self.url = f"redis://127.0.0.1:{self.port}/0"
        self._process = None

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()

    def start(self):
        settings = ["--bind", "127.0.0.1", "--port", str(self.port), "--save", "", "--dir", "/"]
        self._process = subprocess.Popen(
            [self._program, *settings, *self._settings, "--logfile", "/dev/null"],
            stdin=subprocess.DEVNULL,
        )
        wait_for(self._answers, "Redis", pause=0.02)

    def stop(self):
        if self._process:
            self._process.terminate()
            self._process.wait()
            self._process = None

    def _answers(self):
        assert self._process.poll() is None, "Redis did not start."
        try:
            with redis.Redis.from_url(self.url) as client:
                return client.ping()
        except redis.ConnectionError:
            return False


@pytest.fixture(scope="session")
def redis_url():
    with Redis() as server:
        yield server.url
