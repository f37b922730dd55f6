"""A restored portal, whose old self went on after the backup."""

import shutil
from pathlib import Path

import pytest
from django.core.management import call_command

from clusters.models import Cluster
from experiments.models import Event, Experiment, Job, Run
from experiments.services import actions
from portal.backup import create, restore
from tests.cast import logs, turn
from tests.experiments.engine.manual_cycle import LEDGER
from tests.factories.jobs import SEARCH

pytestmark = [pytest.mark.slow, pytest.mark.django_db(transaction=True)]

COMMAND = f"{LEDGER}; echo result: {{{{lr}}}}"
PLAN = [{"id": f"it's {n} \\", "lr": n} for n in range(5)]
PACKED = {"pack": {"nodes": 1, "walltime": "10m"}, "resources": {"walltime": "1m"}}


@pytest.fixture
def save(tmp_path, settings):
    """save() makes a backup, and gives a function that goes back to it."""

    def go_back():
        call_command("flush", interactive=False, inhibit_post_migrate=True)
        shutil.rmtree(settings.MEDIA_ROOT, ignore_errors=True)  # no log may have come yet
        restore.read(tmp_path / "backup", without_key=False)

    def save():
        create.write(tmp_path / "backup")
        return go_back

    return save


def ledgers():
    root = Path(Experiment.objects.get().directory)
    found = root.glob("*/checkpoints/ledger")
    return {int(it.parts[-3]): len(it.read_text().splitlines()) for it in found}


def record():
    runs = Run.objects.values_list("number", "label", "params_json", "state", "objective_text")
    return sorted(runs), sorted(Job.objects.values_list("token", "script", "scheduler_id"))


@pytest.mark.parametrize(
    ("keys", "turns"),
    [
        ({"plan": PLAN}, 0),
        ({"plan": PLAN, "max_concurrent": 2}, 1),
        ({"plan": PLAN, **PACKED}, 0),
        ({"search": SEARCH | {"design_size": 2, "propose_points": 2, "max_budget": 6}}, 1),
        ({"search": SEARCH | {"design_size": 2, "max_budget": 5}, **PACKED}, 1),
    ],
)
def test_what_the_old_portal_ran_is_taken_over_and_not_run_again(submit, drive, save, keys, turns):
    submit(COMMAND, **keys)
    for _ in range(turns):
        turn()
    go_back = save()
    drive()
    before = record()
    go_back()
    assert Cluster.objects.get().paused
    drive()  # while paused: none of this needs a submission
    assert record() == before
    assert ledgers() == dict.fromkeys(range(1, Run.objects.count() + 1), 1)
    assert all(logs(run) == [f"result: {run.params['lr']}\n"] for run in Run.objects.all())


def test_runs_that_are_taken_over_have_their_groups_and_inherited_parameters(submit, drive, save):
    search = SEARCH | {"design_size": 1, "propose_points": 1, "max_budget": 2}
    parent = submit("echo result: {{lr}}", search=search, repeats=2)
    step = submit("echo result: {{lr}}", after=parent.pk)
    turn()
    go_back = save()
    drive()
    before = record()
    go_back()
    drive()
    assert record() == before
    assert [run.group_number for run in parent.runs.all()] == [1, 1, 3, 3]
    assert step.runs.get().params.keys() == {"lr", "seed"}


def test_the_rest_waits_for_the_admin_and_later_attempts_are_taken_in_order(submit, drive, save):
    command = f"{LEDGER}; exit $((${{QBOARD_RUN_DIR##*/}} < 3 ? 75 : 0))"
    keys = {"continuation": True, "resources": {"walltime": "1m"}, "max_concurrent": 1}
    experiment = submit(command, plan=PLAN[:2], **keys)
    first, second = experiment.runs.all()
    actions.pause_runs(experiment, experiment.account.user, [second.pk])
    go_back = save()
    drive(lambda: Run.objects.filter(state="succeeded").exists())
    go_back()
    actions.resume_runs(experiment, experiment.account.user, [second.pk])
    drive(lambda: Run.objects.filter(state="succeeded").exists())
    turn()
    assert list(first.attempts.values_list("outcome", flat=True)) == ["continuation"] * 2 + [""]
    assert (ledgers(), Run.objects.get(pk=second.pk).reason) == ({1: 3}, "paused")
    Cluster.objects.update(paused=False)
    drive()
    assert ledgers() == {1: 3, 2: 3}


def test_a_cancel_reaches_a_job_that_the_backup_never_knew(submit, drive, save, owner):
    experiment = submit("echo up; sleep 600", max_concurrent=1, plan=PLAN[:2])
    first, second = experiment.runs.all()
    actions.pause_runs(experiment, owner, [first.pk, second.pk])
    turn()
    go_back = save()
    actions.resume_runs(experiment, owner, [first.pk])
    drive(lambda: logs(first) == ["up\n"])
    go_back()
    actions.cancel(Experiment.objects.get(), owner)
    drive()
    assert Job.objects.get().signal == "TERM"
    assert {run.state for run in Run.objects.all()} == {"cancelled"}


def test_nothing_is_sent_while_the_directory_cannot_be_seen(submit, drive, save, owner):
    experiment = submit(COMMAND, plan=PLAN[:2], max_concurrent=1)
    turn()
    go_back = save()
    drive()
    go_back()
    Cluster.objects.update(paused=False)
    directory = Path(Experiment.objects.get().directory)
    (directory / "layout").rename(directory / "away")
    drive(lambda: experiment.runs.filter(state="succeeded").exists())
    turn()
    assert (experiment.runs.last().reason, Job.objects.count()) == ("workdir", 1)
    (directory / "away").rename(directory / "layout")
    drive()
    assert (ledgers(), Event.objects.filter(kind="adopted").count()) == ({1: 1, 2: 1}, 1)
