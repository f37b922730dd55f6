"""A job that starts while it is being attached, or starts and ends between two polls."""

import os
import subprocess
from datetime import UTC, datetime
from unittest import mock

import pytest

from experiments.engine.attached import earlier_files, files
from experiments.engine.ingest.outside_files import OutsideFile
from experiments.models import Attempt, Job

LISTED = datetime(2026, 5, 1, 12, 0, 0, 500_000, UTC)


def test_what_it_wrote_after_it_was_listed_as_queued_is_not_an_earlier_file(tmp_path):
    for name, seconds in {"old.csv": -0.2, "old.log": -9, "own.csv": 0.2, "own.log": 1}.items():
        (tmp_path / name).write_text("epoch,loss\n1,0.5\n")
        os.utime(tmp_path / name, (0, LISTED.timestamp() + seconds))
    logs = [f"{tmp_path}/{name}.log" for name in ("old", "own")]
    script = earlier_files.command(str(tmp_path), logs, LISTED)
    found = earlier_files.parse(subprocess.check_output(["bash", "-c", script]))
    assert set(found) == {f"{tmp_path}/old.csv", f"{tmp_path}/old.log"}


@pytest.mark.parametrize("fraction", [0.1234562, 0.1234568, 0.9999998])
def test_a_start_that_is_read_from_its_log_is_not_later_than_that_log(fraction):
    job = Job(scheduler_id="7", log_paths=["/w/slurm-7.out"], submitted_at=LISTED)
    born = int(LISTED.timestamp()) + 5 + fraction
    with mock.patch.object(files.status, "start") as start, mock.patch.object(job, "save"):
        files._start_by_log(Attempt(job=job), {"/w/slurm-7.out": OutsideFile(9, born, born)})
    assert born - 1 < start.call_args.args[1].timestamp() <= born
