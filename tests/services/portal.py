"""A real `qboard serve`, with its own home, as a user would start it."""

import os
import re
import signal
import subprocess
import sys
import textwrap
from pathlib import Path

import httpx
import pytest

from tests.services import wait_for

QBOARD = str(Path(sys.executable).with_name("qboard"))


class Portal:
    def __init__(self, directory, program=QBOARD, **variables):
        self.program = program
        self.home, self.log = directory / "home", directory / "serve.log"
        own = ("QBOARD_", "DJANGO_", "DATABASE_URL", "REDIS_URL", "CELERY_")
        self.env = {name: value for name, value in os.environ.items() if not name.startswith(own)}
        self.env |= {"QBOARD_HOME": str(self.home), **variables}
        self.process = self.api = None

    def start(self, *flags):
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                [self.program, "serve", "--port", "0", *flags],
                env=self.env,
                stdout=log,
                stderr=log,
                process_group=0,
            )

        def link():
            assert self.process.poll() is None, self.log.read_text()
            return re.search(r"(http://[\d.:]+)/login/\S+", self.log.read_text())

        found = wait_for(link, self.log.read_text)
        self.link, self.url = found[0], found[1]
        token = (self.home / "token").read_text().strip()
        self.api = httpx.Client(
            base_url=f"{self.url}/api/v1/",
            headers={"Authorization": f"Bearer {token}"},
            timeout=60,
            trust_env=False,
        )
        return self

    def stop(self, number=signal.SIGINT):
        """Signal the whole process group, as Ctrl-C does."""
        if self.process and self.process.poll() is None:
            os.killpg(self.process.pid, number)
            self.process.wait(60)
        if self.api:
            self.api.close()

    def get(self, path, **query):
        return self.api.get(path, params=query).raise_for_status().json()

    def qboard(self, *arguments, **options):
        command = [self.program, *map(str, arguments)]
        return subprocess.run(command, env=self.env, capture_output=True, text=True, **options)

    def python(self, code):
        """Run code against the portal's database, with its models imported."""
        command = [sys.executable, "-m", "django", "shell", "-v0", "--settings", "portal.settings"]
        done = subprocess.run(
            [*command, "-c", textwrap.dedent(code)], env=self.env, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()


@pytest.fixture
def new_portal(tmp_path):
    """new_portal(**variables) gives a portal that is not yet started."""
    portals = []

    def make(**variables):
        directory = tmp_path / f"portal{len(portals)}"
        directory.mkdir()
        portals.append(Portal(directory, **variables))
        return portals[-1]

    yield make
    for portal in portals:
        portal.stop()
