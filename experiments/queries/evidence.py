"""Gather what the portal knows of a run, for the rules in `diagnosis`."""

from datetime import datetime, timedelta
from operator import attrgetter

from django.db.models import Exists, OuterRef, Q, QuerySet
from django.db.models.functions import Coalesce
from django.utils import timezone

from experiments.diagnosis import (
    CurveEvidence,
    RankEvidence,
    RunEvidence,
    RunFinding,
    diagnose,
    pace,
)
from experiments.files import filestore, logs
from experiments.jobscript.site import Site
from experiments.models import Attempt, Run, Series, Stream
from experiments.models.states import RunState
from experiments.queries import rank_sample, restarts, run_usage
from experiments.readers.terminal import collapse

RANKS_WITH_LONG_TAIL = 16  # higher ranks get a short tail, unless they failed first
SHORT_TAIL_BYTES = 2048
ALL_RANKS = 64  # of a run with more, a sample is looked at
_GREW = attrgetter("grew_at")


def findings(run: Run) -> list[RunFinding]:
    attempt = run.attempts.last()
    if attempt is None or not (run.finished or run.state == RunState.RUNNING):
        return []
    ranks = Site.from_json(run.experiment.site).run.ranks  # those of a script share one log
    expected = 1 if run.experiment.spec.script else min(ranks, logs.MAX_RANKS)
    own = attempt.job.streams.filter(attempt=attempt).defer("reader_state")
    curves = run.series.filter(attempt=attempt.number, count__gt=0)
    if run.experiment.spec.tensorboard:
        curves = curves.filter(hidden=False)
    if sample := rank_sample.choose(attempt, own, curves, expected) if ranks > ALL_RANKS else None:
        own, curves = (it.filter(Q(rank=None) | Q(rank__in=sample)) for it in (own, curves))  # type: ignore[assignment]
    streams = [*own, *attempt.job.streams.filter(kind=Stream.Kind.JOB_LOG)]
    job_logs = [s for s in streams if s.kind in (Stream.Kind.LAUNCH_LOG, Stream.Kind.JOB_LOG)]
    # Silence is measured up to the last look at the files, so an outage is not taken for a stall.
    now = attempt.scanned_at or timezone.now()
    setup_times = [attempt.seen_at, *(stream.grew_at for stream in job_logs if stream.attempt_id)]
    if not attempt.job.has_journal:  # all ranks share its logs, which may appear only at its end
        expected, setup_times = 1, []
        streams = [s for s in streams if not 0 < s.earlier_bytes >= s.stored]  # others' output
    written_at = {s.rank: s.grew_at for s in sorted((s for s in streams if s.grew_at), key=_GREW)}
    evidence = RunEvidence(
        now=now.timestamp(),
        finished=run.finished,
        succeeded=run.state == RunState.SUCCEEDED,
        reason=run.reason,
        message=run.message,
        exit_code=run.exit_code,
        expected_ranks=expected,
        first_failed_rank=attempt.failed_rank,
        job_log="\n".join(collapse(filestore.log_tail(stream)) for stream in job_logs),
        ranks=tuple(
            _rank(attempt, s, written_at.get(s.rank or 0))
            for s in streams
            if s.kind == Stream.Kind.LOG
        ),
        curves=tuple(
            CurveEvidence(
                tag=one.tag,
                source=one.source,
                rank=one.rank,
                count=one.count,
                counted=one.counted,
                first_step=one.first_step,
                last_step=one.last_step,
                first_time=one.first_time,
                last_time=one.last_time,
                last_value=one.last,
                first_nonfinite_step=one.first_nonfinite_step,
            )
            for one in curves
        ),
        setup_output_at=max((time.timestamp() for time in setup_times if time), default=None),
        is_sample=bool(sample),
    )
    others = [*restarts.findings(run, attempt.number), *run_usage.findings(run, attempt)]
    return [*diagnose(evidence), *others]


def possibly_silent(runs: QuerySet[Run]) -> QuerySet[Run]:
    """Those that could have a finding about silence, chosen without reading any log."""
    now = timezone.now()
    attempts = Attempt.objects.filter(run=OuterRef("pk"), is_open=True)
    quiet_logs = (
        Stream.objects.filter(attempt__run=OuterRef("pk"), attempt__is_open=True)
        .alias(written_at=Coalesce("grew_at", "found_at"))
        .filter(kind=Stream.Kind.LOG, written_at__lt=now - timedelta(seconds=pace.SILENT_SECONDS))
    )
    curves = Series.objects.filter(run=OuterRef("run"), attempt=OuterRef("number"), count__gt=0)
    long_without_points = attempts.filter(
        ~Exists(curves), seen_at__lt=now - timedelta(seconds=pace.STALLED_SECONDS)
    )
    return runs.filter(Exists(quiet_logs) | Exists(long_without_points), state=RunState.RUNNING)


def _rank(attempt: Attempt, log: Stream, written_at: datetime | None) -> RankEvidence:
    rank = log.rank or 0
    is_long = rank < RANKS_WITH_LONG_TAIL or rank == attempt.failed_rank
    size = filestore.TAIL_BYTES if is_long else SHORT_TAIL_BYTES
    return RankEvidence(
        rank=rank,
        host=log.host,
        head=collapse(filestore.read(log, 0, size)),
        tail=collapse(filestore.log_tail(log)[-size:]),
        exit_code=attempt.rank_exits.get(str(rank)),
        started_at=log.found_at.timestamp(),
        last_output_at=written_at.timestamp() if written_at else None,
    )
