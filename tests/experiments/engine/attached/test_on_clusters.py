"""Jobs sent by hand to the real Slurm, which has no accounting, and the real Grid Engine."""

from datetime import timedelta

import pytest
from django.db.models import F

from experiments.engine.attached import files
from experiments.errors import ActionError
from experiments.models import Experiment, Job, Run
from experiments.models.notice import Notice
from experiments.notifications import triggers
from experiments.queries import evidence
from experiments.services import actions, attachment, deletion, remote_deletion
from tests.cast import logs, turn
from tests.experiments.engine.attached.by_hand import (
    ARRAY,
    HOLD,
    RELEASE,
    TASK,
    Folder,
    served,
    values,
    wait_for_file,
)
from tests.services import wait_for

pytestmark = pytest.mark.service
both = pytest.mark.parametrize("folder", ["slurm", "gridengine"], indirect=True)

CRASH = """python3 -c 'import no_such_package'"""


@pytest.fixture
def folder(request, connect, owner):
    site = request.getfixturevalue(request.param)
    connect(site, grace_period=2)
    return Folder(site, owner)


def state(experiment):
    return [(run.state, run.reason) for run in experiment.runs.all()]


@both
def test_a_queued_job_is_followed_to_its_end_with_only_its_own_curves(folder, drive, owner):
    folder.run("""
        mkdir old
        for file in old/metrics.csv appended.csv replaced.csv; do
          printf 'epoch,%s\\n1,9\\n2,8\\n3,7\\n' "$(basename $file .csv)_loss" >$file
        done
        echo 'epoch 1 val_loss=9' >train.log
    """)
    job = folder.send(
        f"""
        echo 'epoch 1 val_loss=0.5'
        printf '4,0.4\\n5,0.3\\n' >>appended.csv
        printf 'epoch,replaced_loss\\n1,0.25\\n2,0.125\\n3,0.0625\\n' >replaced.csv
        mkdir new; printf 'epoch,acc\\n1,0.5\\n2,0.75\\n' >new/metrics.csv
        {wait_for_file("go")}
        echo 'epoch 2 val_loss=0.2512'; echo 'epoch 2 val_loss=0.25' >&2
        """,
        f"{HOLD[folder.scheduler]} -o train.log -e errors.log",
    )
    experiment = folder.attach(job)
    assert (experiment.name, state(experiment)) == ("train.sh", [("queued", "held")])
    assert folder.attach(job) == experiment
    run = experiment.runs.get()

    folder.run(f"{RELEASE[folder.scheduler]} {job}")
    drive(lambda: len(values(run)) == 4)
    assert state(experiment) == [("running", "")]
    folder.run("touch go")
    wait_for(lambda: not folder.is_live(job), "the job's end")
    before = folder.contents()
    drive()

    run.refresh_from_db()
    assert (run.state, run.exit_code, run.objective, run.warnings) == ("succeeded", 0, 0.2512, [])
    assert values(run) == {
        ("rank-0", "val_loss"): [0.5, 0.2512],
        ("stderr", "val_loss"): [0.25],
        ("appended.csv", "appended_loss"): [0.4, 0.3],
        ("replaced.csv", "replaced_loss"): [0.25, 0.125, 0.0625],
        ("new/metrics.csv", "acc"): [0.5, 0.75],
    }
    assert logs(run)[0] == "epoch 1 val_loss=0.5\nepoch 2 val_loss=0.2512\n"
    assert Job.objects.get().node_seconds == pytest.approx(run.seconds)
    assert folder.attach(job) == experiment

    experiment.refresh_from_db()
    with pytest.raises(ActionError, match="deletes no folder that it did not make"):
        remote_deletion.start(experiment, owner)
    deletion.delete(experiment, owner)
    assert folder.contents() == before


@both
def test_an_array_s_tasks_are_runs_with_their_own_files_and_endings(folder, drive, owner):
    job = folder.send(
        f"""
        task={TASK}; mkdir -p out/seed$task
        printf 'epoch,loss\\n1,1\\n2,0.%s\\n' $task >out/seed$task/metrics.csv
        printf 'epoch,mixed_loss\\n1,%s\\n2,1\\n' $task >>shared.csv
        {wait_for_file("go")}
        case $task in
          2) {CRASH}; exit 3 ;;
          3) {CRASH}; echo done ;;
          4) sleep 600 ;;
        esac
        """,
        f"{ARRAY[folder.scheduler]}1-4",
    )
    experiment = folder.attach(f"{job}_4")
    assert folder.attach(job) == experiment
    runs = {run.params["task"]: run for run in experiment.runs.all()}
    drive(lambda: all(values(run) for run in runs.values()))
    folder.run("touch go")
    drive(lambda: experiment.runs.filter(state="running").count() == 1)
    actions.cancel(experiment, owner)
    drive()

    assert not folder.is_live(job)
    for task, run in runs.items():
        run.refresh_from_db()
        assert values(run) == {(f"out/seed{task}/metrics.csv", "loss"): [1, task / 10]}
    assert [(runs[task].state, runs[task].exit_code) for task in (1, 2, 3)] == [
        ("succeeded", 0),
        ("failed", 3),
        ("failed", 0),
    ]
    assert (runs[4].state, runs[1].objective) == ("cancelled", 0.1)
    for run in (runs[2], runs[3]):
        assert "No module named 'no_such_package'" in run.message
        assert [it.code for it in evidence.findings(run)] == ["missing_import"]
    with pytest.raises(ActionError, match="attached, not submitted"):
        actions.rerun_failed(experiment, owner)


@both
def test_a_job_that_has_just_ended_is_offered_and_attached(folder, drive, owner, submit):
    folder.run("printf 'epoch,old_loss\\n1,9\\n' >log.csv")
    ended = folder.send("echo 'epoch 1 loss=0.5'; echo 2,8 >>log.csv; exit 7", name="short.sh")
    held = folder.send("true", f"{HOLD[folder.scheduler]} {ARRAY[folder.scheduler]}1-3")
    ours = submit("sleep 600", cluster=folder.scheduler)
    drive(lambda: state(ours) == [("running", "")] and not folder.is_live(ended))
    our_id = ours.jobs.get().scheduler_id

    offered = {
        it["id"]: it for it in served(attachment.offer(owner, folder.scheduler)).result["jobs"]
    }
    assert our_id not in offered
    assert (offered[ended]["name"], offered[ended]["states"]) == ("short.sh", {"ended": 1})
    assert (offered[held]["tasks"], offered[held]["states"]) == (3, {"held": 3})
    assert folder.attach(our_id) == ours
    assert (
        "knows no job 999999" in served(attachment.attach(owner, folder.scheduler, "999999")).error
    )

    experiment, waiting = folder.attach(ended), folder.attach(held)
    for one in (ours, waiting):
        actions.cancel(one, owner)
    drive()
    assert state(waiting) == [("cancelled", "cancelled")] * 3
    assert not folder.is_live(held)
    run = experiment.runs.get()
    assert (run.state, run.exit_code, logs(run)[0]) == ("failed", 7, "epoch 1 loss=0.5\n")
    assert values(run) == {("rank-0", "loss"): [0.5]}
    assert run.warnings == [files.OLDER_FILE.format("log.csv")]
    triggers.notify_finished()
    assert "code 7" in Notice.objects.get(experiment=experiment, occasion="failure").text


@both
def test_a_recycled_id_is_another_job(folder, drive, owner):
    """The portal's rows are dated back, which is how they would be once the ids have wrapped."""
    job = folder.send("sleep 600")
    first = folder.attach(job)
    drive(lambda: state(first) == [("running", "")])
    Job.objects.update(submitted_at=F("submitted_at") - timedelta(days=3))
    actions.cancel(first, owner)
    drive()
    assert state(first) == [("lost", "no_record")]
    assert "the outcome is unknown" in first.runs.get().message
    assert folder.is_live(job)

    second = folder.attach(job)
    assert (second != first, state(second)) == (True, [("running", "")])
    actions.cancel(second, owner)
    drive()
    assert state(second) == [("cancelled", "cancelled")]


@pytest.fixture
def no_accounting(folder):
    cluster = folder.site.cluster
    cluster.run("mkdir -p ~/off; printf 'exit 1' >~/off/qacct; chmod +x ~/off/qacct")
    profile = cluster.home / ".bash_profile"
    profile.write_text("PATH=~/off:$PATH\n")
    yield
    profile.unlink()


@pytest.mark.parametrize("folder", ["gridengine"], indirect=True)
def test_a_task_that_no_poll_saw_running_takes_no_curves_from_others(folder, drive, no_accounting):
    folder.run("mkdir task1 task2 task3")
    job = folder.send(
        f"""
        {wait_for_file("go")}
        printf 'epoch,loss\\n1,1\\n2,0.%s\\n' {TASK} >task{TASK}/metrics.csv
        """,
        "-t 1-3 -tc 2 -j y -o 'task$TASK_ID/train.log'",
    )
    experiment = folder.attach(job)
    drive(lambda: experiment.runs.filter(state="running").count() == 2)
    folder.run("touch go")
    wait_for(lambda: not folder.is_live(job), "the array's end")
    drive()
    assert {run.params["task"]: values(run) for run in experiment.runs.all()} == {
        1: {("task1/metrics.csv", "loss"): [1, 0.1]},
        2: {("task2/metrics.csv", "loss"): [1, 0.2]},
        3: {},
    }


@pytest.mark.parametrize("folder", ["gridengine"], indirect=True)
def test_without_accounting_the_outcome_is_unknown(folder, drive, no_accounting):
    job = folder.send("echo 'epoch 1 loss=0.5'", "-h")
    watched, late = folder.attach(job), folder.send("echo late")
    folder.run(f"qrls {job}")
    wait_for(lambda: not (folder.is_live(job) or folder.is_live(late)), "the jobs' ends")
    late = folder.attach(late)
    drive()
    assert state(watched) == state(late) == [("lost", "no_record")]
    assert values(watched.runs.get()) == {("rank-0", "loss"): [0.5]}
    assert logs(late.runs.get())[0] == "late\n"
    assert not Run.objects.exclude(score=None).exists()


@pytest.mark.parametrize("folder", ["slurm"], indirect=True)
def test_a_requeued_job_stays_the_same_and_polls_stay_one(folder, drive, submit, commands, owner):
    job = folder.send("if mkdir once; then sleep 600; fi; echo again")
    experiment, ours = folder.attach(job), submit("sleep 600", cluster="slurm")
    drive(lambda: state(experiment) == state(ours) == [("running", "")])
    for _ in range(3):
        commands.clear()
        turn()
        assert sum(script.count("squeue ") + script.count("sacct ") for script in commands) == 1
    actions.cancel(ours, owner)

    folder.run(f"scontrol requeue {job}")
    drive(lambda: state(experiment) == [("queued", "requeued")])
    assert folder.attach(job) == experiment
    folder.run(f"scontrol update job={job} StartTime=now")
    drive()
    assert state(experiment) == [("succeeded", "")]
    assert logs(experiment.runs.get())[0].endswith("again\n")
    assert Experiment.objects.count() == 2


@pytest.mark.parametrize("folder", ["slurm"], indirect=True)
def test_an_error_fails_a_script_that_exits_0_unless_training_went_on(folder, drive):
    scripts = {
        "handled": f"{CRASH}; sleep 4; echo 'epoch 1 loss=0.5'",
        "died": f"echo 'epoch 1 loss=0.5'; sleep 4; {CRASH}; sleep 1.5; echo copied",
    }
    jobs = [folder.send(body, "-e %j.err", name) for name, body in scripts.items()]
    handled, died = map(folder.attach, jobs)
    drive()
    assert (state(handled), state(died)) == ([("succeeded", "")], [("failed", "job_failed")])
    assert "no_such_package" in handled.runs.get().message
