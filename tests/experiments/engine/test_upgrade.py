"""An experiment of an earlier layout keeps its scripts, and its later jobs use the present ones."""

from pathlib import Path

from experiments.engine import lease
from experiments.engine.steps import freeze
from experiments.models import Experiment
from tests.experiments.engine.manual_cycle import begin


def test_later_jobs_get_the_present_scripts(submit, drive, account):
    experiment = submit("false | cat", plan=[{"id": "a"}, {"id": "b"}])
    Experiment.objects.update(layout_version=1)
    cycle = begin(account)
    freeze.freeze(cycle)
    lease.release(cycle)
    experiment.refresh_from_db()
    old = Path(experiment.directory, "bin/job.sh")
    old.unlink()
    old.write_text("exit 9")
    drive()
    assert set(experiment.runs.values_list("reason", "exit_code")) == {("exit_code", 1)}
    assert old.read_text() == "exit 9"
