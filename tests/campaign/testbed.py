"""Everything that a campaign runs on: a scheduler, sshd, PostgreSQL, Redis and the portal."""

import os
import secrets
import shutil
import threading
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import django
import httpx
from cryptography.fernet import Fernet
from django.core.management import call_command

from tests.campaign.disks import Disk
from tests.campaign.ledgers import GroundTruth
from tests.campaign.processes import WEB_URL, start_portal
from tests.campaign.schedulers import SCHEDULERS
from tests.services import wait_for
from tests.services.cluster import Cluster
from tests.services.postgres import Postgres
from tests.services.redis import Redis

_TRAPPED = ("mkdir", "base64", "dd", "find")


class Testbed:
    def __init__(self, options):
        self.options, self.began = options, time.monotonic()
        self.grace = max(30 // options.haste, 10)
        self.processes, self.workload = {}, None
        self.faults = []  # the name, start and end of each that was injected
        self.scheduler_is_up = threading.Lock()
        self.foreign_jobs = set()  # names of the jobs that the portal must leave alone

    def __enter__(self):
        scratch = Disk(self.options.scratch).path
        self.portal_disk, self.cluster_disk = Disk(scratch / "portal"), Disk(scratch / "work")
        self.logs, self.truth = scratch / "logs", GroundTruth(scratch / "ledgers")
        self.logs.mkdir()
        self.own_folders = scratch / "own"  # of work that is attached or imported
        self.own_folders.mkdir()
        with ExitStack() as self._cleanup:
            enter = self._cleanup.enter_context
            self.postgres, self.redis = enter(Postgres(self.portal_disk.path)), enter(Redis())
            self.cluster = enter(Cluster(scratch))
            self.cluster.cover("/etc/profile.d", "profile")  # Modules make every login slow
            self._set_up_portal()
            self.processes = start_portal(self.logs, self.options.haste, self.options.without)
            self._cleanup.callback(lambda: [one.kill() for one in self.processes.values()])
            self.scheduler = SCHEDULERS[self.options.scheduler](self.cluster, self.options.haste)
            self.truth.forgets_jobs = self.scheduler.forgets_jobs
            self._cleanup.callback(self._keep)
            self._install_traps(scratch / "traps")
            wait_for(self._is_up, "the portal", timeout=300, pause=0.3)
            self._repeat(self._restart_dead_processes, pause=1)
            self._repeat(self._repair, pause=5)
            self._cleanup = self._cleanup.pop_all()
        return self

    def __exit__(self, *_):
        self._cleanup.close()

    def say(self, text):
        print(f"{time.monotonic() - self.began:6.0f} s  {text}")

    def as_user(self, script):
        """Without the user's profile, which may be printing a banner."""
        return self.cluster.run(script, check=False, profile=False)

    def _set_up_portal(self):
        for name in [name for name in os.environ if name.startswith(("QBOARD_", "CELERY_"))]:
            del os.environ[name]
        os.environ.update(
            DJANGO_SETTINGS_MODULE="portal.settings",
            QBOARD_HOME=str(self.portal_disk.path / "home"),
            DATABASE_URL=self.postgres.url,
            REDIS_URL=self.redis.url,
            QBOARD_PUBLIC_URL=WEB_URL,
            QBOARD_SECRET_KEY=secrets.token_hex(32),
            QBOARD_ENCRYPTION_KEY=Fernet.generate_key().decode(),
            QBOARD_WEB_PROCESSES="1",
            CELERY_SKIP_CHECKS="1",
            TMPDIR=str(self.options.scratch),
        )
        django.setup()
        call_command("migrate", verbosity=0)

    def _is_up(self):
        for process in self.processes.values():
            assert process.is_alive, process.log.read_text()
        with suppress(httpx.TransportError):
            return httpx.get(f"{WEB_URL}/healthz", trust_env=False).is_success
        return False

    def _restart_dead_processes(self):
        for process in self.processes.values():
            process.restart_if_dead()

    def _repair(self):
        for done in self.scheduler.repair():
            self.say(done)

    def _repeat(self, action, pause):
        over = threading.Event()

        def watch():
            while not over.wait(pause):
                action()

        watcher = threading.Thread(target=watch)
        watcher.start()
        self._cleanup.callback(watcher.join)
        self._cleanup.callback(over.set)

    def _install_traps(self, traps):
        self.traps = traps
        for directory in (traps, traps / "set", traps / "sprung"):
            directory.mkdir()
            shutil.chown(directory, self.cluster.user)
        for name in (*_TRAPPED, *self.scheduler.trapped):
            shutil.copy(Path(__file__).with_name("trap.sh"), traps / name)
            (traps / name).chmod(0o755)
        self.cluster.machines["login"].cover("/usr/local/bin", traps)

    def _keep(self):
        if keep := self.options.keep:
            for name, log in self.scheduler.logs().items():
                shutil.copy(log, self.logs / name)
            kept = self.logs, self.truth.directory, self.cluster_disk.path, self.own_folders
            for directory in kept:
                shutil.copytree(directory, keep / directory.name, symlinks=True)
