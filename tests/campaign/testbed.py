"""Everything that a campaign runs on: Slurm, sshd, PostgreSQL, Redis and the portal."""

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
from tests.services import wait_for
from tests.services.cluster import Cluster
from tests.services.postgres import Postgres
from tests.services.redis import Redis
from tests.services.slurm import Slurm

JOB_IDS = 64  # so few, and so soon forgotten, that they come round again
_SLURM = {
    "MaxJobId": JOB_IDS + 1,
    "MaxJobCount": JOB_IDS,
    "MinJobAge": 4,
    "JobRequeue": 0,
    "AuthInfo": "cred_expire=10",  # a requeued job waits for as long
}
_TRAPPED = ("sbatch", "squeue", "mkdir", "base64", "dd", "find")


class Testbed:
    def __init__(self, options):
        self.options, self.began = options, time.monotonic()
        self.grace = max(30 // options.haste, 10)
        self.processes, self.workload = {}, None
        self.foreign_jobs = set()  # names of the jobs that the portal must leave alone

    def __enter__(self):
        scratch = Disk(self.options.scratch).path
        self.portal_disk, self.cluster_disk = Disk(scratch / "portal"), Disk(scratch / "work")
        self.logs, self.truth = scratch / "logs", GroundTruth(scratch / "ledgers")
        self.logs.mkdir()
        with ExitStack() as self._cleanup:
            enter = self._cleanup.enter_context
            self.postgres, self.redis = enter(Postgres(self.portal_disk.path)), enter(Redis())
            self.cluster = enter(Cluster(scratch))
            self.cluster.cover("/etc/profile.d", "profile")  # Modules make every login slow
            self._cleanup.callback(self._keep)
            self._set_up_portal()
            self.processes = start_portal(self.logs, self.options.haste, self.options.without)
            self._cleanup.callback(lambda: [one.kill() for one in self.processes.values()])
            self.slurm = Slurm(self.cluster, cpus=8, **_SLURM)
            self._install_traps(scratch / "traps")
            wait_for(self._is_up, "the portal", timeout=300, pause=0.3)
            self._repeat(self._restart_dead_processes, pause=1)
            self._repeat(self._resume_nodes, pause=5)
            self._cleanup = self._cleanup.pop_all()
        return self

    def __exit__(self, *_):
        self._cleanup.close()

    def say(self, text):
        print(f"{time.monotonic() - self.began:6.0f} s  {text}")

    def as_user(self, script):
        """Without the user's profile, which may be printing a banner."""
        return self.cluster.run(script, check=False, profile=False)

    def squeue(self, *flags):
        """Slurm's own list, as {name: id}."""
        listed = self.cluster.admin(f"squeue -h -o '%j %A' {' '.join(flags)}", check=False)
        return dict(line.split() for line in listed.stdout.splitlines())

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
            QBOARD_LOG_FORMAT="plain",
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

    def _resume_nodes(self):
        """As an admin would. Slurm drains a node that failed while a step was starting on it."""
        listed = self.cluster.admin("sinfo -h -N -o '%N %E'", check=False).stdout
        for node, _, reason in (line.partition(" ") for line in listed.splitlines()):
            if reason not in ("none", "campaign"):
                self.say(f"Resuming {node}: {reason}")
                self.cluster.admin(f"scontrol update NodeName={node} State=RESUME", check=False)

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
        for name in _TRAPPED:
            shutil.copy(Path(__file__).with_name("trap.sh"), traps / name)
            (traps / name).chmod(0o755)
        self.cluster.machines["login"].cover("/usr/local/bin", traps)

    def _keep(self):
        if keep := self.options.keep:
            slurm = self.cluster.directory / "slurm"
            for log in slurm.glob("*.log"):
                shutil.copy(log, self.logs)
            for directory in (self.logs, self.truth.directory, self.cluster_disk.path):
                shutil.copytree(directory, keep / directory.name, symlinks=True)
