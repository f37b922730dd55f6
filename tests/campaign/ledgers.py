"""What really happened: the runs' own ledgers, and what the campaign did to whom."""

import json
import shutil
from collections import Counter
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path


@dataclass
class Execution:
    key: str  # of its run: the experiment's id, and the run's number
    attempt: int
    token: str  # of its job
    metrics: Path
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
        self.ended = Counter()  # by token: how often the job was ended from outside
        self.undelivered = Counter()  # by token: submissions that never reached the scheduler
        self.damaged = set()  # keys of the runs whose files were lost, or away beyond the grace
        self.full = []  # from when to when the cluster's disk was full

    def command(self):
        return f"bash {self.program} {self.directory} " + "{{points}} {{pause}} {{code}}"

    def executions(self, key):
        found = []
        with suppress(FileNotFoundError):
            for line in (self.directory / key).read_text().splitlines():
                match line.split():
                    case ["begin", attempt, token, metrics]:
                        found.append(Execution(key, int(attempt), token, Path(metrics)))
                    case ["end", attempt, code]:
                        its = next(one for one in found if one.attempt == int(attempt))
                        its.exit_code, its.overtaken = int(code), its is not found[-1]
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
    return f"{run.experiment_id}-{run.number}"
