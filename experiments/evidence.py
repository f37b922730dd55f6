"""Gather what the portal knows of a run, for the rules in `diagnosis`."""

from django.utils import timezone

from experiments import filestore
from experiments.diagnosis import CurveEvidence, RankEvidence, RunEvidence, RunFinding, diagnose
from experiments.engine import streams as gathering
from experiments.models import Attempt, Run, Stream
from experiments.readers.terminal import collapse
from experiments.site import Site
from experiments.states import RunState

READ_IN_FULL = 16  # ranks whose logs are searched at length; of the others, only the last lines
SHORT_TAIL = 2048


def findings(run: Run) -> list[RunFinding]:
    attempt = run.attempts.last()
    if attempt is None or not (run.finished or run.state == RunState.RUNNING):
        return []
    streams = list(attempt.job.streams.filter(attempt=attempt).select_related("job"))
    streams += attempt.job.streams.filter(kind=Stream.Kind.JOB_LOG).select_related("job")
    outer = [s for s in streams if s.kind in (Stream.Kind.LAUNCH_LOG, Stream.Kind.JOB_LOG)]
    # Silence is measured up to the last look at the files, so an outage is not taken for a stall.
    now = attempt.hunted_at or timezone.now()
    evidence = RunEvidence(
        now=now.timestamp(),
        finished=run.finished,
        succeeded=run.state == RunState.SUCCEEDED,
        reason=run.reason,
        message=run.message,
        exit_code=run.exit_code,
        expected_ranks=min(Site.from_json(run.experiment.site).run.ranks, gathering.MAX_RANKS),
        first_failed_rank=attempt.failed_rank,
        job_log="\n".join(collapse(filestore.log_tail(stream)) for stream in outer),
        ranks=tuple(_rank(attempt, s, streams) for s in streams if s.kind == Stream.Kind.LOG),
        curves=tuple(
            CurveEvidence(
                tag=one.tag,
                source=one.source,
                rank=one.rank,
                count=one.count,
                first_step=one.first_step,
                last_step=one.last_step,
                first_time=one.first_time,
                last_time=one.last_time,
                last_value=one.last,
                first_nonfinite_step=one.first_nonfinite_step,
            )
            for one in run.series.filter(attempt=attempt.number, count__gt=0)
            if not one.hidden or not run.experiment.spec.tensorboard
        ),
    )
    return diagnose(evidence)


def _rank(attempt: Attempt, log: Stream, streams: list[Stream]) -> RankEvidence:
    rank = log.rank or 0
    size = (
        filestore.TAIL_BYTES if rank < READ_IN_FULL or rank == attempt.failed_rank else SHORT_TAIL
    )
    heard = [s.grew_at.timestamp() for s in streams if s.rank == rank and s.grew_at]
    return RankEvidence(
        rank=rank,
        host=log.host,
        head=collapse(filestore.read(log, 0, size)),
        tail=collapse(filestore.log_tail(log)[-size:]),
        exit_code=attempt.rank_exits.get(str(rank)),
        started_at=log.found_at.timestamp(),
        last_output_at=max(heard, default=None),
    )
