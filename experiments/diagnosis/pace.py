"""Rules for ranks that never started, have gone silent or lag far behind.

A rank is judged by its own usual pace and by curves that others share, as many scripts report from
rank 0 alone, or from each rank at a rate of its own.
"""

import re
from collections import defaultdict
from statistics import median

from experiments.diagnosis.evidence import CurveEvidence, RunEvidence, RunFinding

ABSENT_SECONDS = 300
SILENT_SECONDS = 120
STALLED_SECONDS = 1800
SILENT_INTERVALS = 10  # of the rank's usual time between points
SLOW_FACTOR = 3
SLOW_SECONDS = 20  # of a curve, before its pace is judged
FEWEST_POINTS = 3
POLL_SECONDS = 5  # printed points are timed as they are read, so no span is known to be shorter

# Horovod's own warning, in the two ways in which it has listed the ranks that are awaited.
_HOROVOD_STALL = re.compile(r"\[missing ranks: (\d{1,9})|(?:Missing|Stalled) ranks:\s+(\d{1,9})")
_LOOK_AT_THE_NODE = "Read the end of its log, and check its node and the network settings."


def absent_ranks(evidence: RunEvidence) -> RunFinding | None:
    started = {rank.rank for rank in evidence.ranks}
    if evidence.finished or evidence.is_sample or not 0 < len(started) < evidence.expected_ranks:
        return None
    waited = evidence.now - max(rank.started_at for rank in evidence.ranks)
    if waited < ABSENT_SECONDS:
        return None
    rank = min(set(range(len(started) + 1)) - started)
    return RunFinding(
        "absent_rank",
        f"Rank {rank} has not started",
        f"{len(started)} of {evidence.expected_ranks} ranks have started, "
        f"the last of them {duration(waited)} ago.",
        "Read the job's log for the launcher's messages, and check its host and network flags.",
        rank,
    )


def silent_ranks(evidence: RunEvidence) -> RunFinding | None:
    if evidence.succeeded:
        return None
    written_at = last_output_times(evidence)
    # In a finished run every rank has an exit code, and only 0 says that it was meant to stop.
    done = {
        rank.rank
        for rank in evidence.ranks
        if rank.exit_code == 0 or (rank.exit_code is not None and not evidence.finished)
    }
    for curves in _shared_curves(evidence):
        leader = max(curves.values(), key=lambda curve: curve.last_step)
        for rank, curve in curves.items():
            if rank in done or curve.count < FEWEST_POINTS or curve.last_step == leader.last_step:
                continue
            quiet = leader.last_time - written_at[rank]
            if quiet > max(SILENT_SECONDS, SILENT_INTERVALS * _interval(curve)):
                return RunFinding(
                    "silent_rank",
                    f"Rank {rank} has gone silent",
                    f"{evidence.name_of(rank)} wrote nothing for {duration(quiet)} after step "
                    f"{curve.last_step} of {curve.tag}, while rank {leader.rank} went on to step "
                    f"{leader.last_step}.",
                    _LOOK_AT_THE_NODE,
                    rank,
                )
    return None


def stalled(evidence: RunEvidence) -> RunFinding | None:
    """Where ranks wait for each other, one that hangs silences them all."""
    if evidence.finished:
        return None
    written_at = last_output_times(evidence)
    latest_point = max((curve.last_time for curve in evidence.curves), default=0)
    for rank in evidence.ranks:
        last_lines = "\n".join(rank.tail[-4000:].splitlines()[-5:])
        awaited = _HOROVOD_STALL.search(last_lines)
        if awaited and evidence.now - latest_point > SILENT_SECONDS / 2:
            missing = int(awaited[1] or awaited[2])
            quoted = f"{evidence.name_of(rank.rank)}: Horovod reports a wait for rank {missing}."
            title = f"The others are waiting for rank {missing}"
            return RunFinding("stalled", title, quoted, _LOOK_AT_THE_NODE, missing)
    intervals = [_interval(curve) for curve in evidence.curves if curve.count >= FEWEST_POINTS]
    if not intervals and evidence.ranks:  # too few points to have a pace: count from the start
        started = min(rank.started_at for rank in evidence.ranks)
        intervals = [max(it.last_time - started, POLL_SECONDS) / it.count for it in evidence.curves]
    quiet = evidence.now - max([latest_point, *written_at.values()])
    if not intervals or quiet < max(STALLED_SECONDS, SILENT_INTERVALS * min(intervals)):
        return None
    quoted = (
        f"Nothing has been written for {duration(quiet)}. "
        f"Points used to come every {duration(min(intervals))}."
    )
    if evidence.expected_ranks == 1:
        return RunFinding("stalled", "The run has gone silent", quoted, "Read the end of its log.")
    advice = "One rank may hang while the rest wait for it. Compare the ends of their logs."
    return RunFinding("stalled", "Every rank has gone silent", quoted, advice)


def slow_ranks(evidence: RunEvidence) -> RunFinding | None:
    for curves in _shared_curves(evidence):
        # Counted steps show how often a rank logs, and not how fast it trains.
        paces = {
            rank: _pace(curve)
            for rank, curve in curves.items()
            if curve.count >= FEWEST_POINTS and not curve.counted
        }
        if len(paces) < 2:
            continue
        rank = min(paces, key=paces.__getitem__)
        curve, usual = curves[rank], median(pace for r, pace in paces.items() if r != rank)
        if _span(curve) >= SLOW_SECONDS and 0 < paces[rank] * SLOW_FACTOR < usual:
            return RunFinding(
                "slow_rank",
                f"Rank {rank} is far slower than the rest",
                f"{evidence.name_of(rank)} makes {paces[rank]:.3g} steps of {curve.tag} a second, "
                f"and the others {usual:.3g}.",
                "Check that its node is not overloaded, and that it has a GPU and an equal share.",
                rank,
            )
    return None


def _shared_curves(evidence: RunEvidence) -> list[dict[int, CurveEvidence]]:
    """For each tag that several ranks report, each rank's longest curve of it."""
    by_tag: dict[str, dict[int, CurveEvidence]] = defaultdict(dict)
    for curve in sorted(evidence.curves, key=lambda curve: curve.count):
        if curve.rank is not None:
            by_tag[curve.tag][curve.rank] = curve
    return [curves for curves in by_tag.values() if len(curves) > 1]


def last_output_times(evidence: RunEvidence) -> dict[int, float]:
    written_at = {
        rank.rank: max(rank.last_output_at or 0, rank.started_at) for rank in evidence.ranks
    }
    for curve in evidence.curves:
        if curve.rank is not None:
            written_at[curve.rank] = max(written_at.get(curve.rank, 0), curve.last_time)
    return written_at


def _span(curve: CurveEvidence) -> float:
    return max(curve.last_time - curve.first_time, POLL_SECONDS)


def _interval(curve: CurveEvidence) -> float:
    return _span(curve) / (curve.count - 1)


def _pace(curve: CurveEvidence) -> float:
    return (curve.last_step - curve.first_step) / _span(curve)


def duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.2g} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"
