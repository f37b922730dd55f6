"""A stand-in for Slurm that does nothing until it is told to. Its jobs are the real scripts."""

import os
import re
import signal
import subprocess
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from clusters.shell import Result

LIVE = ("PENDING", "RUNNING")
_COMMANDS = """
sbatch() {{
  [[ {health} != down ]] || {{ echo 'sbatch: error: (connect failure)' >&2; return 1; }}
  mapfile -t lines <{inbox}
  echo "$PWD" >>{inbox}
  [[ {health} == up ]] || {{ echo 'sbatch: error: Socket timed out' >&2; return 1; }}
  echo $(({next_id} + ${{#lines[@]}}))
}}
squeue() {{ [[ {health} == down ]] || echo "${{@: -1}}" >>{cancels}; }}
"""


@dataclass
class SimulatedJob:
    id: int
    directory: Path
    state: str = "PENDING"  # or UNSEEN while it is on its way, and FORGOTTEN
    process: subprocess.Popen | None = None

    @property
    def name(self):
        return f"qb-{self.directory.name}"

    def start(self):
        variables = {"SLURM_JOB_ID": str(self.id), "PATH": os.defpath, "HOME": self.directory}
        variables["BASH_FUNC_scontrol%%"] = "() { echo n1; }"
        self.state, self.process = (
            "RUNNING",
            subprocess.Popen(
                ["bash", self.directory / "job.sh"],
                env=variables,
                stdin=subprocess.DEVNULL,
                start_new_session=True,
            ),
        )

    def end(self, state, number=signal.SIGTERM):
        if self.state == "RUNNING":
            with suppress(ProcessLookupError):
                os.killpg(self.process.pid, number)
            self.process.wait(60)
        self.state = state


class SimulatedSlurm:
    """`health` is up, down, mute (takes a job and times out) or slow (takes it later)."""

    def __init__(self, directory):
        self.jobs, self.health = [], "up"
        self._files = {name: directory / name for name in ("inbox", "cancels")}

    def having(self, *states):
        for job in self.jobs:
            if job.state == "RUNNING" and (code := job.process.poll()) is not None:
                job.state = "FAILED" if code else "COMPLETED"
        return [job for job in self.jobs if job.state in states]

    def run(self, real, script):
        """Answer a question, or pass the script on to `real` with sbatch and squeue defined."""
        if "; sacct " in script:
            return Result(1, b"", b"Slurm accounting storage is disabled")
        if "--states=all" in script:
            return self._listing(re.search(r"\|qb\w+\|", script)[0])
        for file in self._files.values():
            file.write_text("")
        commands = _COMMANDS.format(health=self.health, next_id=len(self.jobs) + 1, **self._files)
        result = real(commands + script)
        for directory in self._files["inbox"].read_text().split():
            state = "UNSEEN" if self.health == "slow" else "PENDING"
            self.jobs.append(SimulatedJob(len(self.jobs) + 1, Path(directory), state))
        for job in self.having(*LIVE):
            if job.name in self._files["cancels"].read_text():
                job.end("CANCELLED")
        return result

    def _listing(self, delimiter):
        if self.health == "down":
            return Result(1, b"", b"squeue: error: Unable to contact slurm controller")
        listed = self.having(*LIVE, "COMPLETED", "FAILED", "CANCELLED", "NODE_FAIL")
        rows = [(job.id, job.state, 0, 0, "n1", "None", job.name) for job in listed]
        text = "".join("".join(f"{field}{delimiter}" for field in row) + "\n" for row in rows)
        return Result(0, text.encode(), b"")
