"""An experiment with `after` follows its parent, in the portal or in the scheduler."""

from pathlib import Path

import pytest

from clusters.models import Cluster
from experiments.errors import ActionError
from experiments.models import Experiment, Job
from experiments.services import actions, cloning, continuing, deletion, remote_deletion, submission
from tests.cast import logs, turn
from tests.services import standins, wait_for

READ = 'cat "$QBOARD_INPUT_DIR/model"'


def fresh(experiment):
    return Experiment.objects.get(pk=experiment.pk)


def outputs(experiment):
    return {run.label: "".join(logs(run)).strip() for run in experiment.runs.all()}


def test_one_file_prepares_sweeps_and_evaluates(submit, drive, owner):
    space = {"x": {"type": "int", "low": 1, "high": 3}}
    evaluate = submit(
        params={"scale": 10},
        steps=[
            {"name": "prepare", "command": "echo data{{scale}} > model"},
            {
                "name": "sweep",
                "search": {"method": "grid", "space": space},
                "command": f"echo $({READ})-{{{{x}}}} > model; echo result: {{{{x}}}} | tr 2 0",
            },
            {
                "name": "evaluate",
                "params": {"split": "test"},
                "command": f"{READ}; echo {{{{args}}}}",
            },
        ],
    )
    sweep = evaluate.parent
    each = submit(READ, after={"experiment": sweep.pk, "runs": "each"})
    assert [it.name for it in (sweep.parent, sweep)] == ["test: prepare", "test: sweep"]
    turn()
    assert evaluate.runs.get().reason == "parent"
    drive()
    assert outputs(evaluate) == {"run-1": "data10-2\n--scale 10 --x 2 --split test"}
    assert evaluate.runs.get().input_run.params == {"scale": 10, "x": 2}
    assert {run.params["x"]: logs(run) for run in each.runs.all()} == {
        x: [f"data10-{x}\n"] for x in (1, 2, 3)
    }

    chosen = each.runs.last()
    assert cloning.clone(each, owner).document["after"] == {"experiment": sweep.pk, "runs": "each"}
    whole = submission.submit(owner, cloning.clone(each, owner).document)
    assert [run.params for run in whole.runs.all()] == [run.params for run in each.runs.all()]
    seeds = submission.submit(owner, cloning.clone(each, owner, [chosen.pk], 2).document)
    assert [(run.input_run, run.params["seed"]) for run in seeds.runs.all()] == [
        (chosen.input_run, 1),
        (chosen.input_run, 2),
    ]
    assert continuing.continue_run(chosen, owner, {}).runs.get().input_run == chosen.input_run


def test_a_failure_cancels_the_chain_until_the_parent_is_rerun(submit, drive, owner, tmp_path):
    parent = submit(f"[ -e {tmp_path}/fixed ] || exit 4; echo second > model")
    step = submit(f"{READ} | tee model", after=parent.pk)
    last = submit(READ, after={"experiment": step.pk, "runs": "each"})
    drive()
    run = step.runs.get()
    assert (fresh(step).state, run.state, run.reason) == ("cancelled", "cancelled", "parent_failed")
    assert "exited with code 4" in run.message
    assert (fresh(last).state, fresh(last).reason) == ("cancelled", "parent_cancelled")
    with pytest.raises(ActionError, match="Rerun that first"):
        actions.rerun_failed(step, owner)

    (tmp_path / "fixed").touch()
    for experiment in (parent, step, last):
        actions.rerun_failed(experiment, owner)
    actions.pause(step, owner)
    drive(lambda: fresh(parent).finished and not parent.jobs.exclude(phase="closed").exists())
    for delete in (deletion.delete, remote_deletion.start):
        with pytest.raises(ActionError, match=f"Experiment {step.pk} needs its files"):
            delete(parent, owner)
    actions.resume(step, owner)
    drive()
    assert outputs(last) == {"run-1": "second"}
    deletion.delete(parent, owner)
    assert fresh(step).runs.get().state == "succeeded"


def test_each_follows_a_search_as_it_grows_and_shows_what_it_skips(submit, drive):
    space = {"x": {"type": "int", "low": 1, "high": 3}}
    search = {"method": "random", "space": space, "design_size": 2, "max_budget": 3}
    parent = submit("[ {{x}} != 2 ] || exit 1; echo {{x}} >model; echo result: 1", search=search)
    step = submit(READ, after={"experiment": parent.pk, "runs": "each"})
    no_best = submit("true", after=submit("true", plan=[{"n": 1}, {"n": 2}]).pk)
    drive()
    assert {run.params["x"]: (run.reason, logs(run)) for run in step.runs.all()} == {
        1: ("", ["1\n"]),
        2: ("parent_failed", []),
        3: ("", ["3\n"]),
    }
    assert fresh(step).state == "succeeded"
    assert "has no best run" in no_best.runs.get().message


@pytest.fixture
def scheduler(request, account, connect, tmp_path, monkeypatch):
    """The keys that send an experiment there."""
    keys = {"resources": {"walltime": "10m"}}
    if request.param in ("slurm", "gridengine"):
        connect(request.getfixturevalue(request.param))
        yield keys | {"cluster": request.param}
        return
    site = standins.start(request.param, tmp_path / "site")
    for name, value in site.env.items():
        monkeypatch.setenv(name, value)
    Cluster.objects.update(scheduler=request.param, slots=None, options=site.options)
    yield keys
    site.close()


def when_released(then):
    return f'until [ -e "$QBOARD_EXPERIMENT_DIR/go" ]; do sleep 0.2; done; {then}'


def release(*experiments):
    for experiment in experiments:
        Path(fresh(experiment).directory, "go").touch()


def journal(job):
    path = Path(Job.objects.get(pk=job.pk).directory, "journal")
    return path.read_text() if path.exists() else ""


def held(*steps):
    jobs = Job.objects.filter(experiment__in=steps, phase="accepted").exclude(awaits=[])
    return jobs if {job.experiment_id for job in jobs} == {it.pk for it in steps} else None


@pytest.mark.parametrize(
    "scheduler",
    [
        pytest.param("slurm", marks=pytest.mark.service),
        pytest.param("gridengine", marks=pytest.mark.service),
        "pbspro",
        "cobalt",
    ],
    indirect=True,
)
def test_the_scheduler_holds_a_chain_while_the_portal_is_off(submit, drive, scheduler, owner):
    first = submit(when_released("echo one > model"), params={"n": 7}, **scheduler)
    second = submit(f"echo $({READ}) {{{{n}}}} > model", after=first.pk, **scheduler)
    third = submit(READ, after=second.pk, **scheduler)
    again = '[ -e part ] || { touch part; exit 75; }; echo "both parts" > model'
    continued = submit(when_released(again), continuation=True, **scheduler)
    after_continued = submit(READ, after=continued.pk, **scheduler)
    cancelled = submit(when_released("true"), **scheduler)
    after_cancelled = submit("echo ran", after=cancelled.pk, **scheduler)
    drive(lambda: held(second, third, after_continued, after_cancelled))
    actions.cancel(cancelled, owner)
    drive(lambda: fresh(after_cancelled).finished)

    release(first, continued)  # and no cycle runs until the chain has ended
    wait_for(lambda: "close" in journal(third.jobs.get()), "the last step")
    if third.site["scheduler"] != "cobalt":  # which holds a job for ever after a failure
        wait_for(lambda: "close" in journal(after_continued.jobs.get()), "the job to turn back")
    assert "begin" not in journal(after_continued.jobs.get())
    drive()
    assert outputs(third) == {"run-1": "one 7"}
    assert outputs(after_continued) == {"run-1": "both parts"}
    assert [fresh(it).state for it in (third, after_continued)] == ["succeeded"] * 2
    run = after_cancelled.runs.get()
    assert (run.state, run.reason, logs(run)) == ("cancelled", "parent_cancelled", [])


@pytest.mark.service
@pytest.mark.parametrize("scheduler", ["slurm"], indirect=True)
def test_packed_runs_are_held_and_awaited(submit, drive, scheduler):
    packed = scheduler | {"pack": {"nodes": 1, "walltime": "10m"}, "resources": {"walltime": "2m"}}
    plan = [{"id": "a", "n": 1}, {"id": "b", "n": 2}]
    parent = submit(when_released("echo {{n}} > model"), plan=plan, **packed)
    step = submit(READ, after={"experiment": parent.pk, "runs": "each"}, **packed)
    failing = submit(when_released("exit {{n}}"), plan=[{"n": 0}, {"n": 3}], **scheduler)
    never = submit("echo ran", after={"experiment": failing.pk, "runs": "each"}, **scheduler)
    drive(lambda: held(step, never) and step.jobs.filter(attempts__delivered=True).count() == 2)
    drive(lambda: never.jobs.filter(phase="accepted").count() == 2)
    release(parent, failing)
    drive()
    assert outputs(step) == {"a": "1", "b": "2"}
    assert step.runs.last().params == {"n": 2}
    assert [(it.reason, it.started_at) for it in never.runs.all()] == [("parent_failed", None)] * 2


def test_a_held_step_reads_what_its_requeued_parent_left(submit, drive, pbs):
    twice = f"if mkdir once; then echo begun; sleep 600; fi; {when_released('echo two > model')}"
    parent = submit(twice)
    step = submit(READ, after=parent.pk)
    drive(lambda: held(step) and logs(parent.runs.get()) == ["begun\n"])
    pbs.requeue(parent.jobs.get().scheduler_id)
    drive(lambda: parent.runs.get().attempts.count() == 2)
    release(parent)
    drive()
    late = submit(READ, after=parent.pk)
    drive()
    assert [outputs(it) for it in (step, late)] == [{"run-1": "two"}] * 2


def test_a_cancel_that_comes_after_the_parent_s_end_runs_no_step_twice(submit, drive, pbs, owner):
    parent = submit(when_released("true"))
    step = submit("echo ran >>../../count", after=parent.pk)
    drive(lambda: held(step))
    release(parent)  # and no cycle runs until the step has ended
    wait_for(lambda: "close" in journal(step.jobs.get()), "the step")
    actions.cancel(parent, owner)
    drive()
    assert Path(fresh(step).directory, "count").read_text() == "ran\n"
    assert (step.runs.get().state, step.jobs.count()) == ("succeeded", 1)
