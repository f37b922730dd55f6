"""What really happened: the runs' own ledgers, and what the campaign did to whom."""

import json
import re
import shutil
from collections import Counter
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path


@dataclass
class Execution:
    key: str  # of its run: see `key_of`
    attempt: int
    token: str  # of its job, or the name of one that was sent by hand
    metrics: Path
    began: float
    planned_points: int
    directory: Path
    input: str  # a step's input directory; this and the next two are "-" if it was given none
    setting: str
    seed: str
    ended: float | None = None
    exit_code: int | None = None
    overtaken: bool = False  # another execution began before it ended

    def points(self):
        """What its file holds, as (step, value). A full disk may have torn the last line."""
        found = []
        with suppress(FileNotFoundError, json.JSONDecodeError):
            for line in self.metrics.read_text().splitlines():
                found.append(tuple(json.loads(line).values()))
        return found


class GroundTruth:
    def __init__(self, directory):
        self.directory = directory
        directory.mkdir()
        directory.chmod(0o777)
        self.program = shutil.copy(Path(__file__).with_name("program.sh"), directory)
        self.cancelled = set()  # ids of the runs whose cancelling was asked for
        self.cancelled_experiments = set()
        self.forgets_jobs = False  # the scheduler has no record of a job soon after its end
        self.ended = Counter()  # by token: how often the job was ended from outside
        self.undelivered = Counter()  # by token: submissions that never reached the scheduler
        self.damaged = set()  # keys of the runs whose files were lost, or away beyond the grace
        self.full = []  # from when to when the cluster's disk was full

    def command(self, *given):
        """`given` are the setting and the seed."""
        work = "{{points}} {{pause}} {{code}}"
        return " ".join([f"bash {self.program} {self.directory}", work, *given])

    def was_cancelled(self, run):
        return run.pk in self.cancelled or run.experiment_id in self.cancelled_experiments

    def executions(self, key):
        found = []
        with suppress(FileNotFoundError):
            for line in (self.directory / key).read_text().splitlines():
                match line.split():
                    case ["begin", attempt, token, metrics, at, points, directory, *given]:
                        where = Path(metrics), float(at), int(points), Path(directory)
                        found.append(Execution(key, int(attempt), token, *where, *given))
                    case ["end", attempt, code, at]:
                        its = next(one for one in found if one.attempt == int(attempt))
                        its.exit_code, its.ended = int(code), float(at)
                        its.overtaken = its is not found[-1]
        return found

    def hold_file(self, key):
        return self.directory / f"{key}.hold"

    @contextmanager
    def holding(self, key):
        """The run stays unfinished meanwhile. Gives the file whose removal lets it go earlier."""
        hold = self.hold_file(key)
        hold.touch()
        try:
            yield hold
        finally:
            hold.unlink(missing_ok=True)


def key_of(run):
    """The name of its ledger. One that the portal did not start cannot know the portal's ids."""
    if run.experiment.is_submitted:
        return f"{run.experiment_id}-{run.number}"
    if run.experiment.origin == "attached":
        return f"{run.experiment.name}-{run.params.get('task', 1)}"
    return f"{run.experiment.name}-{re.search('[0-9]+$', run.label)[0]}"


def token_of(job):
    return job.token if job.has_journal else job.experiment.name
