"""Answers recorded from real PBS Pro and Torque servers, each with what had really happened."""

import base64
import json
from dataclasses import dataclass
from pathlib import Path

from clusters.resources import Resources
from clusters.schedulers import JobRequest

FIXTURES = Path(__file__).parents[2] / "fixtures"


@dataclass(frozen=True)
class Recording:
    scheduler: str
    name: str
    argv: list
    answer: tuple  # exit code, stdout, stderr
    truth: dict

    def __str__(self):
        return f"{self.scheduler}-{self.name}"


def read(path):
    case = json.loads(path.read_text())
    exact = case.get("stdout_base64")
    stdout = base64.b64decode(exact) if exact else case["stdout"].encode()
    answer = (case["exit"], stdout, case["stderr"].encode())
    return Recording(path.parent.name, path.stem, case["argv"], answer, case.get("truth", {}))


def recording(scheduler, name):
    return read(FIXTURES / scheduler / f"{name}.json")


def recordings(command, schedulers=("pbspro", "torque"), directory=FIXTURES):
    paths = (path for name in schedulers for path in sorted((directory / name).glob("*.json")))
    return [case for case in map(read, paths) if case.argv[0] == command]


def request(site_directives=(), options=None, **resources):
    return JobRequest("qb-1a", "/w/j", Resources(**resources), site_directives, options or {})
