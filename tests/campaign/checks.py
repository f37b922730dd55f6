"""Compare what the portal says with what really happened. Each check yields its violations."""

from clusters.schedulers.base import Cause
from experiments.files import filestore
from experiments.metrics import store
from experiments.models import Experiment, Job, Run, Series, Stream
from experiments.models.states import JobPhase, Reason, RunState
from tests.campaign.ledgers import key_of

NO_SPACE = 28  # the program's exit code when it cannot write a point


def violations(truth):
    found = [f"{job.name} is stuck: {job.phase} {job.state} {job.comment}" for job in open_jobs()]
    unfinished = Experiment.objects.filter(finished_at=None)
    found += [f"Experiment {one.pk} is stuck." for one in unfinished]
    runs = list(Run.objects.prefetch_related("attempts__job", "experiment"))
    for run in runs:
        executions = truth.executions(key_of(run))
        for check in (ran_once, state_is_true, was_retried, output_is_whole):
            found += [f"Run {key_of(run)} {text}" for text in check(run, executions, truth)]
    ledgers = {path.name for path in truth.directory.glob("*-*[0-9]")}
    unknown = ledgers - {key_of(run) for run in runs}
    return found + [f"Run {key} ran, and the portal does not have it." for key in unknown]


def open_jobs():
    return Job.objects.exclude(phase=JobPhase.CLOSED)


def ran_once(run, executions, truth):
    """Again only as a recorded attempt, and after the job before was ended from outside."""
    recorded = {(one.number, one.job.token) for one in run.attempts.all() if one.started_at}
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
    tokens = [one.job.token for one in run.attempts.all()]
    if run.state == RunState.SUCCEEDED:
        true = code == 0
    elif run.state == RunState.CANCELLED:
        true = run.pk in truth.cancelled
    elif run.state not in (RunState.FAILED, RunState.LOST):
        true = False
    elif run.reason == Reason.EXIT_CODE and code is not None and run.exit_code == code:
        true = code == run.params["code"] or (code == NO_SPACE and _met_full_disk(run, truth))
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


def was_retried(run, executions, truth):
    unused = run.retries < run.experiment.spec.retries and run.pk not in truth.cancelled
    if run.reason == Cause.NODE_FAILURE and unused:
        yield "lost its node, and was not retried."


def output_is_whole(run, executions, truth):
    if key_of(run) in truth.damaged:
        return
    # Each execution starts from step 0, so each has a curve of its own. One point is no curve yet,
    # and the next execution may replace it.
    *earlier, last = [points for one in executions if (points := one.points())] or [[]]
    replaceable = {points[0] for points in earlier} - set(last)
    written = sorted(it for points in (*earlier, last) for it in points if it not in replaceable)
    curves = store.read_many(run.series.filter(kind=Series.Kind.LINES))
    points = [(int(it["step"]), float(it["value"])) for curve in curves.values() for it in curve]
    stored = sorted(it for it in points if it not in replaceable)
    if stored != written:
        yield f"wrote {len(written)} points, and the {len(stored)} stored are not the same."
    logs = Stream.objects.filter(attempt__run=run, kind=Stream.Kind.LOG).select_related("job")
    kept = {log.attempt.number: filestore.read(log) for log in logs.select_related("attempt")}
    for one in executions:
        if kept.get(one.attempt, b"") != one.metrics.with_suffix(".log").read_bytes():
            yield f"has another log for attempt {one.attempt} than it wrote."
