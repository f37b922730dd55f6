"""A private PostgreSQL on the loopback address."""

import os
import pwd
import secrets
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import psycopg
import pytest

from tests.services import free_port, missing, wait_for
from tests.services.sshd import ordinary_user


class Postgres:
    """Use it in a `with`, or call `start` and then `close`. `stop` keeps the data."""

    def __init__(self, parent=None):
        self._parent = parent
        servers = Path("/usr/lib/postgresql").glob("*/bin/postgres")
        newest = max(servers, key=lambda path: float(path.parts[-3]), default=None)
        self._programs = (newest or missing("postgres (Debian package postgresql)")).parent
        self.port = free_port()
        self._password = secrets.token_hex(16)
        self.url = self._url("postgres")
        self._directory = self._process = None
        self._identity = {}
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root
            user = pwd.getpwnam(ordinary_user())
            self._identity = {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": []}

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.close()

    def start(self):
        if not self._directory:
            self._initialise()
        settings = ["-h", "127.0.0.1", "-p", str(self.port), "-k", "", "-F", "-N", "200"]
        with (self._directory / "log").open("a") as log:
            self._process = subprocess.Popen(
                [self._programs / "postgres", "-D", "data", *settings],
                cwd=self._directory,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                **self._identity,
            )
        wait_for(self._answers, "PostgreSQL", pause=0.05)

    @property
    def is_running(self):
        return bool(self._process) and self._process.poll() is None

    def stop(self):
        if self._process:
            self._process.send_signal(signal.SIGINT)  # does not wait for clients to leave
            self._process.wait()
            self._process = None

    def close(self):
        self.stop()
        if self._directory:
            shutil.rmtree(self._directory)
            self._directory = None

    def create_database(self):
        """The URL of a new, empty database."""
        name = f"qboard_{secrets.token_hex(6)}"
        with psycopg.connect(self.url, autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self._url(name)

    def _url(self, database):
        return f"postgres://qboard:{self._password}@127.0.0.1:{self.port}/{database}"

    def _initialise(self):
        self._directory = Path(tempfile.mkdtemp(prefix="qboard-postgres-", dir=self._parent))
        (self._directory / "password").write_text(self._password)
        if self._identity:
            for path in (self._directory, self._directory / "password"):
                shutil.chown(path, self._identity["user"])
        settings = "--username=qboard --auth=scram-sha-256 --pwfile=password --no-sync"
        subprocess.run(
            [self._programs / "initdb", *settings.split(), "-E", "UTF8", "--no-locale", "data"],
            cwd=self._directory,
            check=True,
            stdout=subprocess.DEVNULL,
            **self._identity,
        )

    def _answers(self):
        assert self._process.poll() is None, (self._directory / "log").read_text()
        try:
            psycopg.connect(self.url).close()
        except psycopg.OperationalError:
            return False
        return True


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as server:
        yield server
