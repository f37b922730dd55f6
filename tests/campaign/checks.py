"""Compare what the portal says with what really happened. Each check yields its violations."""

from clusters.schedulers.base import Cause
from experiments.files import filestore
from experiments.metrics import store
from experiments.models import Experiment, Job, Run, Series, Stream
from experiments.models.states import PARENT_ENDINGS, ExperimentState, JobPhase, Reason, RunState
from tests.campaign import ranking_checks, step_checks
from tests.campaign.ledgers import key_of, token_of

NO_SPACE = 28  # the program's exit code when it cannot write a point


def violations(truth, get=None):
    """`get` reads an experiment through REST, for the check of its ranking."""
    found = [f"{job.name} is stuck: {job.phase} {job.state} {job.comment}" for job in open_jobs()]
    for one in Experiment.objects.all():
        texts = _experiment_violations(one, truth, get) if one.finished_at else ["is stuck."]
        found += [f"Experiment {one.pk} {text}" for text in texts]
    runs = list(Run.objects.prefetch_related("attempts__job", "experiment"))
    for run in runs:
        executions = truth.executions(key_of(run))
        if _came_and_went_unseen(run, truth):
            truth.damaged.add(key_of(run))
        for check in RUN_CHECKS:
            found += [f"Run {key_of(run)} {text}" for text in check(run, executions, truth)]
    ledgers = {path.name for path in truth.directory.glob("*-*[0-9]")}
    unknown = ledgers - {key_of(run) for run in runs}
    return found + [f"Run {key} ran, and the portal does not have it." for key in unknown]


def _experiment_violations(experiment, truth, get):
    yield from experiment_state_is_true(experiment, truth)
    yield from step_checks.follows_each_run(experiment)
    yield from ranking_checks.search_is_whole(experiment, truth)
    if get:
        yield from ranking_checks.ranking_is_true(experiment, truth, get)


def experiment_state_is_true(experiment, truth):
    states = set(experiment.runs.values_list("state", flat=True))
    if experiment.state == ExperimentState.CANCELLED:
        true = experiment.pk in truth.cancelled_experiments or states <= {RunState.CANCELLED}
        true |= bool(experiment.parent) and experiment.parent.state != ExperimentState.SUCCEEDED
    elif experiment.spec.search:
        true = (experiment.state == ExperimentState.SUCCEEDED) == (RunState.SUCCEEDED in states)
    else:
        has_failed = bool(states & {RunState.FAILED, RunState.LOST})
        true = (experiment.state == ExperimentState.FAILED) == has_failed
    if not true:
        yield f"is {experiment.state}, and its runs are {', '.join(states)}."


def _came_and_went_unseen(run, truth):
    """An attached job that the scheduler started and forgot between two polls has no times."""
    is_unseen = run.state == RunState.LOST and run.started_at is None
    return is_unseen and truth.forgets_jobs and not run.experiment.is_submitted


def open_jobs():
    return Job.objects.exclude(phase=JobPhase.CLOSED)


def ran_once(run, executions, truth):
    """Again only as a recorded attempt, and after the job before was ended from outside."""
    recorded = {(one.number, token_of(one.job)) for one in run.attempts.all() if one.started_at}
    for index, one in enumerate(executions):
        if (one.attempt, one.token) not in recorded and one.key not in truth.damaged:
            yield f"ran as attempt {one.attempt} in {one.token}, which is not recorded."
        later = executions[index + 1 :]
        again_there = sum(other.token == one.token for other in later)
        if later and (
            truth.ended[one.token] < max(again_there, 1)
            or one.overtaken
            or one.attempt >= later[0].attempt
        ):
            yield f"ran twice: attempt {one.attempt}, and then {later[0].attempt}."


def state_is_true(run, executions, truth):
    code = executions[-1].exit_code if executions else None
    tokens = [token_of(one.job) for one in run.attempts.all()]
    if run.state == RunState.SUCCEEDED:
        true = code == 0
    elif run.state == RunState.CANCELLED:
        true = truth.was_cancelled(run) or (
            run.reason in PARENT_ENDINGS and step_checks.had_no_input(run, truth)
        )
    elif run.state not in (RunState.FAILED, RunState.LOST):
        true = False
    elif run.reason == Reason.EXIT_CODE and code is not None and run.exit_code == code:
        true = _met_full_disk(run, truth) if code == NO_SPACE else code != 0
    elif run.reason == Reason.OUTPUT_LOST and code == 0 and _ended_on_full_disk(executions, truth):
        true = run.objective is None
    elif run.experiment.origin == Experiment.Origin.IMPORTED:  # its log ends in an error
        true = run.reason == Reason.JOB_FAILED and code != 0
    elif run.state == RunState.LOST and not run.experiment.is_submitted and truth.forgets_jobs:
        true = code is not None or truth.ended[tokens[-1]] or truth.was_cancelled(run)
    elif run.reason == Reason.REFUSED:
        # Whatever ran before was in an earlier job, which was ended from outside.
        earlier = all(one.token != tokens[-1] and truth.ended[one.token] for one in executions)
        true = earlier and bool(tokens) and truth.undelivered[tokens[-1]] >= 3
    elif tokens and truth.ended[tokens[-1]]:
        true = True  # it is gone, and how much the portal can know of the cause depends on timing
    elif key_of(run) in truth.damaged:
        true = run.state == RunState.LOST or run.reason == Reason.JOB_FAILED
    else:  # it never got as far as its program
        true = code is None and run.state == RunState.FAILED and _met_full_disk(run, truth)
    if not true:
        yield f"is {run.state} ({run.reason}: {run.message}), and its program's exit code {code}."


def _met_full_disk(run, truth):
    return any(
        run.experiment.created_at < end and start < run.finished_at for start, end in truth.full
    )


def _ended_on_full_disk(executions, truth):
    """Its wrapper finds that out a moment after the program's end."""
    at = executions[-1].ended
    return any(start.timestamp() - 2 < at < end.timestamp() for start, end in truth.full)


def was_retried(run, executions, truth):
    unused = run.retries < run.experiment.spec.retries and not truth.was_cancelled(run)
    if run.reason == Cause.NODE_FAILURE and unused:
        yield "lost its node, and was not retried."


def was_given_its_parameters(run, executions, truth):
    params = run.params
    setting = params.get("x", params.get("array_index", params.get("task", 1)))
    for one in executions:
        if one.setting not in ("-", str(setting)) or one.seed not in ("-", str(params.get("seed"))):
            yield f"shows {params}, and ran with the setting {one.setting} and seed {one.seed}."


def objective_is_true(run, executions, truth):
    if run.objective != (true := ranking_checks.result(run, truth)):
        yield f"has the objective {run.objective}, and its result was {true}."


def output_is_whole(run, executions, truth):
    if key_of(run) in truth.damaged:
        return
    # Each execution starts from step 0, so each has a curve of its own. One point is no curve yet,
    # and the next execution may replace it.
    *earlier, last = [points for one in executions if (points := one.points())] or [[]]
    replaceable = {points[0] for points in earlier} - set(last)
    written = sorted(it for points in (*earlier, last) for it in points if it not in replaceable)
    curves = store.read_many(run.series.exclude(kind=Series.Kind.PRINTED))
    points = [(int(it["step"]), float(it["value"])) for curve in curves.values() for it in curve]
    stored = sorted(it for it in points if it not in replaceable)
    if stored != written:
        yield f"wrote {len(written)} points, and the {len(stored)} stored are not the same."
    logs = Stream.objects.filter(attempt__run=run, kind=Stream.Kind.LOG).select_related("job")
    kept = {log.attempt.number: filestore.read(log) for log in logs.select_related("attempt")}
    for one in executions:
        if kept.get(one.attempt, b"") != one.metrics.with_suffix(".log").read_bytes():
            yield f"has another log for attempt {one.attempt} than it wrote."


RUN_CHECKS = (
    ran_once,
    state_is_true,
    was_retried,
    was_given_its_parameters,
    objective_is_true,
    output_is_whole,
    step_checks.followed_its_parent,
)
