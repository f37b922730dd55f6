"""Answers recorded from the test cluster's Slurm 22.05.8 and Son of Grid Engine 8.1.9."""

import json
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from clusters.resources import Resources
from clusters.schedulers import JobRef, JobRequest

FIXTURES = Path(__file__).parents[2] / "fixtures"
SENT = datetime(2026, 1, 1, tzinfo=UTC)


@dataclass(frozen=True)
class Answer:
    exit_code: int
    stdout: bytes
    stderr: bytes
    jobs: dict  # by what was done with each

    def __iter__(self):
        return iter((self.exit_code, self.stdout, self.stderr))


def recorded(name):
    case = json.loads((FIXTURES / f"{name}.json").read_text())
    jobs = {
        story: JobRef(job["id"], job["name"], "/scratch/j", SENT)
        for story, job in case.get("jobs", {}).items()
    }
    return Answer(case["exit_code"], case["stdout"].encode(), case["stderr"].encode(), jobs)


def job_request(site_directives=(), options=None, **resources):
    return JobRequest("qb-1", "/scratch/j", Resources(**resources), site_directives, options or {})
