"""Add the points of attempts' files to their runs' series."""

import math
from collections.abc import Mapping, Sequence

from experiments import objective
from experiments.diagnosis import is_loss
from experiments.metrics import chunks, deduplication, earlier_curves, sources, store
from experiments.models import Attempt, Series, Stream, changed_columns
from experiments.models.states import Reason
from experiments.readers.collector import MAX_STEP
from experiments.readers.kinds import KINDS, Writing
from experiments.readers.points import MAX_TAGS, Key, Points, Reading

MAX_SERIES = 5 * MAX_TAGS  # of one run, over all its sources

_Readings = Sequence[tuple[Stream, Reading]]
_Known = dict[tuple[str, str, str], Series]  # by kind, origin and tag

_UNFINISHED = (Reason.CONTINUATION, Reason.RETRY, Reason.REQUEUED, Reason.CUT_OFF)


def save(batch: Mapping[Attempt, _Readings]) -> int:
    """Returns the number of points stored. The attempts must have the same number."""
    for attempt, readings in batch.items():
        _save_warnings_and_result(attempt, readings)
    ended = {one for one, its in batch.items() if any(map(_has_ended, its))}
    attempts = [one for one, its in batch.items() if one in ended or any(r.points for _, r in its)]
    if not attempts:
        return 0
    known: dict[int, _Known] = {attempt.run_id: {} for attempt in attempts}
    for one in changed_columns.tracked(Series.objects.filter(run__in=known)):
        if not earlier_curves.is_set_aside(one):
            known[one.run_id][one.kind, one.origin, one.tag] = one
    for attempt in attempts:
        _inherit(attempt, batch[attempt], known[attempt.run_id])
        _set_aside_restarted(attempt, batch[attempt], known[attempt.run_id])
    stored, due = _append({attempt: batch[attempt] for attempt in attempts}, known)
    for attempt in attempts:
        _check_series(attempt, list(known[attempt.run_id].values()), due, ended=attempt in ended)
    return stored


def _has_ended(read: tuple[Stream, Reading]) -> bool:
    """A file that holds no metrics is done with before its attempt ends."""
    stream = read[0]
    return stream.is_done and bool(stream.attempt and stream.attempt.end_seen_at)


def _save_warnings_and_result(attempt: Attempt, readings: _Readings) -> None:
    run = attempt.run
    run.warn(warning for _, reading in readings for warning in reading.warnings)
    size = attempt.job.experiment.site["run"]
    for stream, reading in readings:
        if reading.result is None:
            continue
        text = repr(reading.result)
        if size["nodes"] * size["ranks_per_node"] > 1:
            if not run.printed_result:  # a rerun starts afresh
                run.rank_results.all().delete()
            run.rank_results.update_or_create(rank=stream.rank or 0, defaults={"text": text})
        if stream.rank == 0 or not run.printed_result:
            run.printed_result = text
            run.save(update_fields=["printed_result"])


def _inherit(attempt: Attempt, readings: _Readings, known: _Known) -> None:
    if attempt.run.continued_directory:
        tags = {key.tag for _, reading in readings for key in reading.points}
        if new := tags - {tag for *_, tag in known}:
            copies = earlier_curves.inherit(attempt.run, new)
            known.update({(one.kind, one.origin, one.tag): one for one in copies})


def _set_aside_restarted(attempt: Attempt, readings: _Readings, known: _Known) -> None:
    """So that an attempt that should have resumed, and has not, replaces no curve."""
    if attempt.number == 1 and not attempt.run.continued_directory:
        return
    for stream, reading in readings:
        for key, points in reading.points.items():
            name = KINDS[stream.kind].series_kind, sources.source_of(stream, key).origin, key.tag
            series = known.get(name)
            if (
                series
                and series.attempt < attempt.number
                and len(points)
                and key not in reading.counted
                and earlier_curves.starts_over(series, points)
                and resumes_previous_attempt(attempt)
            ):
                earlier_curves.set_aside(known.pop(name))


def _check_series(
    attempt: Attempt, series: Sequence[Series], due: set[int], *, ended: bool
) -> None:
    spec = attempt.job.experiment.spec
    if spec.tensorboard and (ended or any(one.pk in due for one in series)):
        deduplication.hide_duplicates(series, due, ended=ended)
    if spec.metrics.stop_on_nan:
        for one in series:
            if one.attempt == attempt.number and is_loss(one.tag) and not math.isfinite(one.last):
                attempt.run.stop(Reason.NAN, f"{one.tag} is {one.last} at step {one.last_step}.")


def _append(batch: Mapping[Attempt, _Readings], known: dict[int, _Known]) -> tuple[int, set[int]]:
    """Returns the number of points, and the ids of the series to check for duplicates."""
    (number,) = {attempt.number for attempt in batch}
    found = [
        (attempt, stream, series, points, key in reading.counted)
        for attempt, readings in batch.items()
        for stream, reading in readings
        for key, points in reading.points.items()
        if len(points) and (series := _series(attempt, stream, key, known[attempt.run_id]))
    ]
    new = [one for its in known.values() for one in its.values() if not one.pk]
    changed_columns.tracked(Series.objects.bulk_create(new, chunks.BATCH))
    counting = {attempt for attempt, *_, counted in found if counted}
    following = set(filter(resumes_previous_attempt, counting))
    additions, before = [], {}
    snapshots: set[Series] = set()
    late: dict[Series, Series] = {}
    # Of several snapshots of a series, the longest is taken.
    found.sort(key=lambda it: -len(it[3]) if _is_snapshot(it[1]) else 0)
    for attempt, stream, current, points, counted in found:
        is_late = attempt.run.first_attempt <= number < current.attempt and not counted
        if is_late and current not in late:
            late[current] = earlier_curves.for_late_points(current, points, number)
        series = late.get(current, current)
        series.counted = counted
        if counted and attempt in following:
            points = _offset_steps(attempt, stream, series, points)
        restart = stream.rewritten is not None and series.pk not in stream.rewritten
        if restart:
            stream.rewritten = [*(stream.rewritten or []), series.pk]
        if _is_snapshot(stream):
            points, restart = _not_yet_stored(series, points, number)
            if series in snapshots or not len(points):
                continue
            snapshots.add(series)
        before[series] = 0 if restart or number != series.attempt else series.count
        additions.append(store.Addition(series, points, stream.host, restart))
    store.append_many(additions, number)
    due = {
        series.pk for series, count in before.items() if deduplication.is_due(count, series.count)
    }
    return sum(len(one.points) for one in additions), due


def _is_snapshot(stream: Stream) -> bool:
    return KINDS[stream.kind].writing is Writing.SNAPSHOT


def _not_yet_stored(series: Series, snapshot: Points, attempt: int) -> tuple[Points, bool]:
    """The points to add, and whether they replace the stored ones."""
    if not series.count or series.attempt != attempt:
        return snapshot, False
    if len(snapshot) < series.count:  # an older checkpoint's
        return snapshot[:0], False
    step, _, value = snapshot[series.count - 1].item()
    if (step, repr(value)) == (series.last_step, series.last_text):
        return snapshot[series.count :], False
    return snapshot, True


def resumes_previous_attempt(attempt: Attempt) -> bool:
    """It takes up where the attempt before left off, or a continued run. A rerun does not."""
    if attempt.number in (1, attempt.run.first_attempt):
        return bool(attempt.run.continued_directory)
    return attempt.run.attempts.filter(number=attempt.number - 1, outcome__in=_UNFINISHED).exists()


def _offset_steps(attempt: Attempt, stream: Stream, series: Series, points: Points) -> Points:
    """A file with no steps counts from 1 in each attempt. Offset it, so that the curve goes on."""
    if series.count and series.attempt < attempt.number:
        stream.shifts[str(series.pk)] = min(max(series.last_step, 0), MAX_STEP // 2)
    points = points.copy()
    points["step"] += stream.shifts.get(str(series.pk), 0)
    return points


def _series(attempt: Attempt, stream: Stream, key: Key, known: _Known) -> Series | None:
    """The series for these points, which is unsaved if it is new; None if they are not kept."""
    spec = attempt.job.experiment.spec
    source, kind = sources.source_of(stream, key), KINDS[stream.kind].series_kind
    series = known.get((kind, source.origin, key.tag))
    if series is None:
        needed = objective.might_need(spec.objective, key.tag, source.origin)
        if not (spec.tensorboard or needed or (spec.metrics.stop_on_nan and is_loss(key.tag))):
            return None
        # What may give the objective has room of its own, and what is likely to has more.
        likely = needed and objective.is_likely(spec.objective, key.tag, source.origin)
        if len(known) >= MAX_SERIES * (1 + needed + likely):
            attempt.run.warn([f"Only the first {MAX_SERIES:,} curves of a run are kept."])
            return None
        series = known[kind, source.origin, key.tag] = Series(
            run=attempt.run,
            kind=kind,
            origin=source.origin,
            tag=key.tag,
            hidden=not spec.tensorboard,
        )
    if attempt.number >= series.attempt:
        series.source, series.node, series.rank = source.name, source.node, source.rank
    return series
