"""`Cycle.isolate_errors` reports an error in one row's work, and raises those that affect all."""

import pytest
from django.db import OperationalError

from clusters.errors import Unreachable
from experiments.engine.lease import LeaseLost
from experiments.models import Experiment
from tests.experiments.engine.manual_cycle import begin


def test_failed_work_is_reported_logged_and_rolled_back_alone(submit, account, caplog):
    experiment = submit("true")
    cycle = begin(account)
    with cycle.write():
        with cycle.isolate_errors(experiment) as first:
            Experiment.objects.update(notes="kept")
        with cycle.isolate_errors(experiment) as second:
            Experiment.objects.update(notes="undone")
            raise KeyError("a bug")
    assert (first.failed, second.failed) == (False, True)
    assert Experiment.objects.get().notes == "kept"
    assert f"Experiment {experiment.pk} failed" in caplog.text
    caplog.clear()


@pytest.mark.parametrize("error", [LeaseLost, OperationalError, Unreachable])
def test_an_error_that_affects_every_row_is_raised(submit, account, error):
    experiment = submit("true")
    with pytest.raises(error), begin(account).isolate_errors(experiment):
        raise error("away")
