"""The checks of groups, searches, steps, missed work and logs pass on the truth, and can fail."""

import json
import random
from contextlib import closing
from types import SimpleNamespace

import pytest
from django.db import transaction

from experiments.models import Experiment, Run
from experiments.services import submission
from tests.campaign import audit, checks, portal_logs
from tests.campaign.documents import Documents
from tests.campaign.guards import GUARDS
from tests.campaign.ledgers import GroundTruth, key_of
from tests.campaign.simulation import Simulation
from tests.services import wait_for

QUICK = {"points": 2, "pause": 0.001, "code": 0}


def test_each_untrue_result_is_a_violation(submit, drive, client, owner, tmp_path):
    truth = GroundTruth(tmp_path / "ledgers")
    documents = Documents(random.Random(1), truth, None)
    documents.work = lambda *_: QUICK
    repeats = submit(**documents.repeats()[0] | {"repeats": 2})
    step = submit(**documents.step(repeats.pk, "best"))
    search = submit(**documents.search()[0])
    drive()
    client.force_login(owner)

    def get(experiment, path=""):
        return client.get(f"/api/v1/experiments/{experiment.pk}/{path}").json()

    def after(change, *arguments, **fields):
        with transaction.atomic():
            change(*arguments, **fields)
            found = " ".join(checks.violations(truth, get))
            transaction.set_rollback(True)
        return found

    assert checks.violations(truth, get) == []
    source = step.runs.get().input_run
    other = repeats.runs.exclude(group_number=source.group_number).first()
    lucky = after(repeats.runs.filter(pk=other.pk).update, score=-1e6, objective_text="-1e6")
    assert all(it in lucky for it in ("as its best run", "the mean", "the std", "the objective"))
    assert "has the groups" in after(repeats.runs.update, group_number=None)
    assert "wrong input run" in after(step.runs.update, input_run=other)
    assert "ran with the setting" in after(step.runs.update, params_json='{"x": 5}')
    assert "is cancelled" in after(step.runs.update, state="cancelled", reason="parent_failed")
    assert "is failed, and its runs" in after(Experiment.objects.update, state="failed")
    assert "3 runs that confirm" in after(search.runs.last().delete)

    ledger = truth.directory / key_of(step.runs.get())
    written, its = ledger.read_text(), truth.executions(ledger.name)[0]
    for old, new, violation in (
        (f"{its.began:.6f}", "1", "began before"),
        (its.input, str(tmp_path), "was given"),
    ):
        ledger.write_text(written.replace(old, new))
        assert violation in " ".join(checks.violations(truth))


@pytest.mark.parametrize("guarded", [True, False])
def test_a_held_step_that_runs_after_a_failure_is_a_violation(
    account, tmp_path, monkeypatch, guarded
):
    if not guarded:
        GUARDS["parent-check"](monkeypatch.setattr)
    with closing(Simulation(account.user, tmp_path, monkeypatch)) as model:
        model.submit([3])
        model.cycle()
        parent = Run.objects.get()
        step = {"name": "step", "cluster": "local", "command": model.truth.command()}
        submission.submit(account.user, step | {"after": parent.experiment_id, "params": QUICK})
        model.cycle()
        first, held = model.slurm.jobs
        model.start(first)
        model.finish(parent)
        model.start(held)
        held.process.wait(60)
        violations = model.finish_all()
    assert violations == [] if guarded else "without the success" in " ".join(violations)


def test_the_audit_finds_a_missed_change(account, tmp_path, monkeypatch, caplog):
    audit.install(monkeypatch.setattr)
    with closing(Simulation(account.user, tmp_path, monkeypatch)) as model:
        model.submit([0])
        wait_for(lambda: model.cycle() or len(caplog.messages) == 2, "quiet cycles")
        assert set(caplog.messages) == {audit.AUDITED}
        first = Run.objects.get()
        unannounced = Run.objects.create(
            experiment=first.experiment, number=2, label="late", params_json=first.params_json
        )
        model.cycle()
    assert "dispatch had work to do" in caplog.text
    assert not unannounced.attempts.exists()  # the audit does not make up for it


LOST = "django.db.utils.OperationalError: connection refused"
REFUSED_START = "Error: The database cannot be used: connection refused."


@pytest.mark.parametrize(
    ("raised", "last_line", "fault", "is_explained"),
    [
        (LOST, None, ("restart-postgresql", 990, 995), True),
        (LOST, None, ("restart-postgresql", 0, 5), False),
        (LOST, None, ("restart-redis", 990, 995), False),
        ("django.db.utils.OperationalError: deadlock", None, ("freeze-worker", 990, 995), False),
        ("IndexError: pop from empty list", None, ("restart-postgresql", 990, 995), False),
        (None, REFUSED_START, ("restart-postgresql", 990, 995), True),
        (None, REFUSED_START, ("kill-worker", 990, 995), False),
        (None, "Segmentation fault", ("restart-postgresql", 990, 995), False),
    ],
)
def test_only_a_fault_of_its_kind_and_time_explains_an_incident(
    tmp_path, raised, last_line, fault, is_explained
):
    record = {"time": "1970-01-01T00:16:40+00:00", "message": "It failed."}
    if raised:
        links = (f"Traceback (most recent call last):\n  line\n{it}" for it in (LOST, raised))
        record["traceback"] = "\n\nDuring handling, another exception occurred:\n\n".join(links)
    (log := tmp_path / "log").write_text(json.dumps(record))
    process = SimpleNamespace(log=log, exits=[(1000, 1, last_line)] if last_line else [])
    assert len([*portal_logs.violations({"a": process}, [fault])]) == (not is_explained)
