"""Later attempts in the directory of the one before, reruns in a new one, and continued runs."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from clusters.worker import requests
from experiments.errors import ActionError
from experiments.files import listings
from experiments.models import Run
from experiments.queries import evidence
from experiments.services import actions, continuing
from experiments.spec import SpecError
from tests.cast import logs, turn
from tests.experiments.engine.live_runs import curves
from tests.services import wait_for

pytestmark = pytest.mark.slow

CONTINUED = {"continuation": True, "resources": {"walltime": "5m"}}
# Trains two epochs in each attempt, and keeps its checkpoint in the working directory.
TRAIN = """\
epoch=$(cat checkpoint 2>/dev/null || echo 0)
echo "from $epoch in $(pwd -P)"
[ -e log.csv ] || echo epoch,val_loss >log.csv
for _ in 1 2; do
  [ "$epoch" -lt "$1" ] || exit 0
  epoch=$((epoch + 1))
  echo "$epoch,0.$((10 - epoch))" >>log.csv
  echo "{\\"loss\\": $((10 - epoch))}" >>"$QBOARD_METRICS"
  echo $epoch >checkpoint
done
[ "$epoch" = "$1" ] || exit 75
"""
FILES = {"train.sh": TRAIN, "data": "first\n", "notes": ""}


def by_tag(run):
    return {tag: points for (_, tag), points in curves(run).items()}


def whole(epochs):
    steps = range(1, epochs + 1)
    return {
        "loss": [(step, 10 - step) for step in steps],
        "val_loss": [(step, (10 - step) / 10) for step in steps],
    }


def codes(run):
    run.refresh_from_db()
    return [finding.code for finding in evidence.findings(run)]


def listed(run):
    request = listings.start(run)
    requests.serve(request.pk)
    request.refresh_from_db()
    return {file["path"] for file in request.result["files"]}


@pytest.mark.parametrize("pack", [None, {"nodes": 1, "walltime": "1h", "idle_timeout": 1}])
def test_each_attempt_goes_on_where_the_one_before_was(submit, drive, pack):
    # The second attempt is the first to write to `data`, which had been given back by then.
    command = "echo x >>notes; [ ! -e checkpoint ] || echo x >>data; bash train.sh 5"
    experiment = submit(command, FILES, pack=pack, **CONTINUED)
    drive()
    experiment.refresh_from_db()
    run, top = experiment.runs.get(), Path(experiment.directory).resolve()
    assert (run.state, run.objective, run.warnings, codes(run)) == ("succeeded", 0.5, [], [])
    assert logs(run) == [f"from {epoch} in {top}/1/1\n" for epoch in (0, 2, 4)]
    assert by_tag(run) == whole(5)
    for attempt in run.attempts.all():
        assert attempt.streams.filter(kind="launch_log").count() == 1
    for path in ("1/1", "1/2", "1/3", "run/run-1"):
        assert (top / path / "checkpoint").read_text() == "5\n"
    assert [(top / "1/3" / it).read_text() for it in ("notes", "data")] == [
        "x\n" * 3,
        "first\nx\nx\n",
    ]
    assert {name: (top / "code" / name).read_text() for name in FILES} == FILES
    assert (top / "1/1/train.sh").samefile(top / "code/train.sh")
    assert listed(run) == {f"1/{name}" for name in ("checkpoint", "log.csv", "notes", "data")}


def test_attempts_that_the_portal_missed_are_read_as_each_left_its_files(submit, drive):
    """The job is started three times between two cycles, and each start rewrites `metrics.csv`."""
    command = """echo x >>starts; n=$(wc -l <starts)
        printf 'step,score\\n%s,%s\\n' $n $n >metrics.csv
        bash train.sh 6 || case $n in 1) kill -TERM $PPID;; 2) kill -KILL 0;; esac
        [ $n = 3 ] || sleep 9; echo $n >>data"""
    experiment = submit(command, FILES)
    while not experiment.jobs.exclude(scheduler_id="").exists():
        turn(poll=False)
    experiment.refresh_from_db()
    job = experiment.jobs.get()
    directory = Path(job.directory)
    wait_for(
        lambda: b"close" in b"".join(map(Path.read_bytes, directory.glob("journal"))), "its end"
    )
    script = job.script.replace("QBOARD_JOB_ID=", f"QBOARD_JOB_ID={job.scheduler_id} #", 1)
    for _ in range(2):
        subprocess.run(["bash", "-c", script], start_new_session=True, check=False)
    drive()
    run = experiment.runs.get()
    assert [it.outcome for it in run.attempts.all()] == ["requeued", "requeued", ""]
    assert by_tag(run) == whole(6) | {"score": [(1, 1), (2, 2), (3, 3)]}
    assert (run.state, run.warnings) == ("succeeded", [])
    top = Path(experiment.directory)
    assert [(top / it / "data").read_text() for it in ("code", "1/3")] == ["first\n", "first\n3\n"]


def test_an_attempt_resumes_in_a_directory_of_layout_1(submit, drive, owner):
    experiment = submit("bash train.sh 3; echo x >>data", FILES, **CONTINUED)
    drive(experiment.jobs.exclude(scheduler_id="").exists)
    actions.pause(experiment, owner)
    run = experiment.runs.get()
    drive(lambda: run.attempts.filter(outcome="continuation").exists())
    top = Path(experiment.directory)
    own = top / "1/1/.qboard"
    shutil.rmtree(own)
    (top / "attempts/1.1").rename(own)
    (own / "finished").touch()
    actions.resume(experiment, owner)
    drive()
    assert by_tag(run) == whole(3)
    assert [(top / it / "data").read_text() for it in ("code", "1/2")] == ["first\n", "first\nx\n"]


def test_an_attempt_that_starts_over_is_diagnosed_and_hides_no_curve(submit, drive):
    command = """if mkdir once; then losses='9 5 1' code=75; else losses='8 7' code=0; fi
        step=0; echo step,val_loss >log.csv
        for loss in $losses; do
          echo "{\\"step\\": $step, \\"loss\\": $loss}" >>"$QBOARD_METRICS"
          echo $((step++)),0.$loss >>log.csv
        done; exit $code"""
    run = submit(command, objective={"pick": "best"}, **CONTINUED).runs.get()
    drive()
    assert codes(run) == ["restarted"]
    assert {(source.split("/")[-1], tag): it for (source, tag), it in curves(run).items()} == {
        ("rank-0", "loss"): [(0, 8), (1, 7)],
        ("rank-0 (attempt 1)", "loss"): [(0, 9), (1, 5), (2, 1)],
        ("log.csv", "val_loss"): [(0, 0.8), (1, 0.7)],
        ("log.csv (attempt 1)", "val_loss"): [(0, 0.9), (1, 0.5), (2, 0.1)],
    }
    assert run.objective == 0.7


def test_a_new_start_in_a_new_folder_is_diagnosed_too(submit, drive):
    command = """if mkdir version_0; then code=75; else mkdir version_1; code=0; fi
        printf 'step,loss\\n0,3\\n1,2\\n' >"version_$((code == 0))/metrics.csv"; exit $code"""
    run = submit(command, **CONTINUED).runs.get()
    drive()
    assert codes(run) == ["restarted"]


def test_a_history_that_is_written_again_is_no_new_start(submit, drive):
    command = """if mkdir once; then printf 'step,loss\\n0,3\\n1,2\\n' >log.csv; exit 75; fi
        printf 'step,loss,lr\\n0,3,1\\n1,2,1\\n2,1,1\\n' >log.csv"""
    run = submit(command, **CONTINUED).runs.get()
    drive()
    assert (codes(run), by_tag(run)["loss"]) == ([], [(0, 3), (1, 2), (2, 1)])
    assert run.series.filter(tag="loss").count() == 1


@pytest.mark.parametrize(("loss", "found"), [("NaN", []), ("2", ["rerun_resumed"])])
def test_a_rerun_never_resumes_unnoticed(submit, drive, owner, loss, found):
    command = """ls; touch left
        log() { printf '{"step": %s, "loss": %s}\\n' "$@" >>"$QBOARD_METRICS"; }
        if mkdir "$QBOARD_CHECKPOINT_DIR/saved" 2>/dev/null; then log 1 3 2 {{loss}}
        else log 3 1; fi
        [ "${QBOARD_RUN_DIR##*/}" = 2 ] || exit 1"""
    experiment = submit(command, params={"loss": loss})
    drive()
    actions.rerun_failed(experiment, owner)
    drive()
    run = experiment.runs.get()
    assert (run.state, logs(run)) == ("succeeded", ["", ""])
    assert [it for it in codes(run) if it != "nan_loss"] == found
    assert Path(experiment.directory, "1/checkpoints-before-2/saved").exists() == (loss == "NaN")


def test_a_continued_run_is_a_new_one_and_the_first_stays_true(submit, drive, owner):
    command = 'echo {{id}} >>"$QBOARD_CHECKPOINT_DIR/seen"; bash train.sh {{epochs}}'
    plan = [{"id": "short", "epochs": 1}, {"id": "long", "epochs": 3}]
    first = submit(command, FILES, plan=plan, **CONTINUED).runs.get(label="long")
    with pytest.raises(ActionError, match="not finished"):
        continuing.continue_run(first, owner, {})
    drive()
    first = Run.objects.get(pk=first.pk)
    with pytest.raises(SpecError, match="cluster: cannot change"):
        continuing.continue_run(first, owner, {"cluster": "other"})
    second = continuing.continue_run(first, owner, {"params.epochs": 6}).runs.get()
    idle = continuing.continue_run(first, owner, {"params.epochs": 2}).runs.get()
    drive()
    for run in (first, second, idle):
        run.refresh_from_db()
    assert (first.params, first.objective, by_tag(first)) == ({"epochs": 3}, 0.7, whole(3))
    assert (second.params, second.objective, by_tag(second)) == ({"epochs": 6}, 0.4, whole(6))
    assert (second.label, second.continues, codes(second)) == ("long", first, [])
    assert [log.split()[1] for log in logs(second)] == ["3", "5"]
    assert (idle.state, idle.objective, by_tag(idle)) == ("succeeded", None, {})
    homes = [Path(run.attempts.last().directory) for run in (first, second)]
    assert [(it / "checkpoint").read_text() for it in homes] == ["3\n", "6\n"]
    assert [len((it.parent / "checkpoints/seen").read_text().split()) for it in homes] == [2, 4]

    os.rename(homes[0].parent, homes[0].parent.with_name("purged"))
    late = continuing.continue_run(first, owner, {}).runs.get()
    drive()
    late.refresh_from_db()
    assert (late.state, late.reason) == ("failed", "setup")
    assert "is no longer there" in late.message


@pytest.mark.service
@pytest.mark.parametrize("name", ["slurm", "gridengine"])
def test_resuming_and_continuing_on_a_cluster(submit, drive, connect, owner, request, name):
    cluster = connect(request.getfixturevalue(name)).cluster.name
    setup = "train() { bash train.sh $epochs; }"
    keys = {"cluster": cluster, "params": {"epochs": 3}, "setup": setup, **CONTINUED}
    experiment = submit("epochs={{epochs}}; train", FILES, **keys)
    drive()
    run = continuing.continue_run(experiment.runs.get(), owner, {"params.epochs": 4}).runs.get()
    drive()
    assert by_tag(run) == whole(4)
