"""Run the engine in this process, a cycle at a time, on a simulated Slurm and clock."""

import signal
import time
from contextlib import suppress
from datetime import datetime, timedelta

from django.utils import timezone

from clusters import shell
from clusters.errors import CommandInterrupted
from clusters.models import Cluster, Lease
from experiments.engine import clocks, lease
from experiments.models import Run
from experiments.services import submission
from tests.campaign import checks
from tests.campaign.ledgers import GroundTruth, key_of
from tests.campaign.simulated_slurm import LIVE, SimulatedJob, SimulatedSlurm
from tests.cast import all_done, turn
from tests.services import wait_for

GRACE = 120


class Killed(BaseException):
    pass


class Simulation:
    def __init__(self, user, directory, patch):
        self.user, self.truth, self.slurm = (
            user,
            GroundTruth(directory / "ledgers"),
            SimulatedSlurm(directory),
        )
        self._ahead, self._fault, self._patch = timedelta(), None, patch
        Cluster.objects.update(scheduler="slurm", slots=None, grace_period=GRACE)
        model, self._real = self, shell.run

        class Clock(datetime):
            @classmethod
            def now(cls, tz):
                return datetime.now(tz) + model._ahead

        patch.setattr(timezone, "datetime", Clock)
        patch.setattr(clocks, "monotonic", lambda: time.monotonic() + self._ahead.total_seconds())
        patch.setattr(shell, "run", self._run)

    def submit(self, codes, *, packed=False, retries=0):
        """Its runs stop half-way, until `finish` lets them go."""
        plan = [{"points": 4, "pause": 0.001, "code": code} for code in codes]
        document = {"name": "model", "cluster": "local", "command": self.truth.command()}
        document |= {"plan": plan, "retries": retries, "resources": {"walltime": "1h"}}
        if packed:
            document["pack"] = {"nodes": 1, "walltime": "9h"}
        for run in submission.submit(self.user, document).runs.all():
            self.truth.hold_file(key_of(run)).touch()

    def wait(self, seconds):
        self._ahead += timedelta(seconds=seconds)

    def cycle(self, health="up", fault=None):
        """`fault` is what happens, whether before or after a command, and part of that command."""
        self.slurm.health, self._fault = health, fault
        with suppress(Killed), self._patch.context() as patch:
            self._this_cycle = patch
            turn()
        self.wait(1)
        if Lease.objects.exclude(until=None).exists():
            self.wait(lease.DURATION.total_seconds())

    def start(self, job):
        """Returns once it has ended, or has got as far as it can by itself."""

        def lines():
            with suppress(FileNotFoundError):
                return (job.directory / "journal").read_text().count("start ")
            return 0

        before, ran = lines(), len(self._executions())
        job.start()
        idle = (job.directory / "claimed").exists()
        wait_for(
            lambda: (
                job.process.poll() is not None
                or (lines() > before and (idle or len(self._executions()) > ran))
            ),
            "the job to start",
            pause=0.01,
        )

    def finish(self, run):
        self.truth.hold_file(key_of(run)).unlink(missing_ok=True)
        for one in self.truth.executions(key_of(run))[-1:]:
            for job in self.slurm.having("RUNNING"):
                if job.name.endswith(one.token) and not run.experiment.spec.pack:
                    job.process.wait(60)

    def end_from_outside(self, job, how):
        self.truth.ended[job.directory.name] += 1
        job.end(how, signal.SIGTERM if how in ("CANCELLED", "PENDING") else signal.SIGKILL)

    def recycle(self, job):
        job.state = "FORGOTTEN"
        self.slurm.jobs.append(
            SimulatedJob(job.id, job.directory.with_name("stranger"), "NODE_FAIL")
        )

    def finish_all(self):
        """Let everything finish, and return the violations."""

        def step():
            for run in Run.objects.select_related("experiment"):
                self.finish(run)
            for job in self.slurm.having("UNSEEN", "PENDING"):
                self.start(job)
            self.cycle()
            self.wait(GRACE / 2 + 1)
            return all_done() and not self.slurm.having(*LIVE)

        wait_for(step, lambda: checks.violations(self.truth), pause=0.05)
        return checks.violations(self.truth)

    def close(self):
        for job in self.slurm.having("RUNNING"):
            job.end("CANCELLED", signal.SIGKILL)

    def _executions(self):
        return [one for run in Run.objects.all() for one in self.truth.executions(key_of(run))]

    def _run(self, transport, script, **options):
        def real(text):
            return self._real(transport, text, **options)

        what, when, part = self._fault or (None, None, "\0")
        if part not in script:
            return self._ask(real, script)
        self._fault = None
        result = self._ask(real, script) if when == "after" else None
        if what == "cut":
            raise CommandInterrupted("The connection broke.")
        if what == "kill":
            self._this_cycle.setattr(lease, "release", lambda _: False)
            raise Killed
        self.wait(GRACE + 1)  # frozen, while another worker takes over
        turn()
        return result or self._ask(real, script)

    def _ask(self, real, script):
        known = len(self.slurm.jobs)
        result = self.slurm.run(real, script)
        unseen = [job for job in self.slurm.jobs[known:] if job.state == "UNSEEN"]
        self.truth.undelivered.update(job.directory.name for job in unseen)
        return result
