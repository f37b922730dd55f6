"""Findings about where an attempt began: at the start if it should resume, or the reverse."""

from collections import defaultdict

from django.db.models import Min

from experiments.diagnosis import RunFinding, is_loss
from experiments.metrics import chunks
from experiments.metrics.earlier_curves import INHERITED
from experiments.models import Run, Series
from experiments.readers.kinds import BY_SERIES_KIND, Writing

MOST_CURVES = 500  # that are looked at


def findings(run: Run, attempt: int) -> list[RunFinding]:
    if attempt == 1 and not run.continued_directory:
        return []
    curves = run.series.filter(count__gt=0, counted=False).exclude(rank__gt=0)
    series = list(curves.order_by("-attempt", "id")[:MOST_CURVES])
    series = [one for one in series if is_loss(one.tag)] or series
    if not series or (latest := series[0].attempt) < run.first_attempt:
        return []
    is_rerun = latest == run.first_attempt > 1
    finding = _rerun_resumed(run, series, latest) if is_rerun else _restarted(run, series, latest)
    return [finding] if finding else []


def _first_steps(series: list[Series], attempt: int) -> dict[int, int]:
    """By series, the step at which this attempt's points begin."""
    own = chunks.live([one.pk for one in series]).filter(attempt=attempt)
    return dict(own.values_list("series").annotate(Min("low_step")))


def _restarted(run: Run, series: list[Series], attempt: int) -> RunFinding | None:
    """One curve that goes on shows a resume, as a progress bar may count from 0 all the same."""
    starts, earlier = _first_steps(series, attempt), defaultdict(list)
    for one in series:
        if one.attempt < attempt and (one.attempt >= run.first_attempt or run.first_attempt == 1):
            earlier[one.kind, one.name].append(one)
    pairs = []
    for one in (one for one in series if one.pk in starts):
        before = [it for it in earlier[one.kind, one.name] if it.last_step > it.first_step]
        if starts[one.pk] > min(it.first_step for it in (one, *before)):
            return None
        is_history = BY_SERIES_KIND[one.kind].writing is Writing.SNAPSHOT
        pairs += [(one, it) for it in before if not is_history or it.origin.startswith(one.origin)]
    if not pairs:
        return None
    new, old = pairs[0]
    who = "the run that it continues" if old.attempt == INHERITED else f"attempt {old.attempt}"
    return RunFinding(
        "restarted",
        f"Attempt {attempt} started from step {new.first_step} again",
        f"{new.tag} had reached step {old.last_step} in {who}, and attempt {attempt} "
        f"began at step {new.first_step}. The earlier curve is shown as {old.source}.",
        "The script did not resume from a checkpoint. Have it save one often enough, in its "
        'working directory, and load it: `ckpt_path="last"` in Lightning, '
        "`resume_from_checkpoint` in Transformers' Trainer.",
    )


def _rerun_resumed(run: Run, series: list[Series], attempt: int) -> RunFinding | None:
    starts = _first_steps(series, attempt)
    own = [one for one in series if one.pk in starts]
    first = {one.name: min(it.first_step for it in series if it.name == one.name) for one in own}
    if run.continued_directory or any(starts[one.pk] <= first[one.name] for one in own):
        return None
    return RunFinding(
        "rerun_resumed",
        "The rerun went on from an earlier checkpoint",
        f"{own[0].tag} begins at step {starts[own[0].pk]} in attempt {attempt}.",
        "A rerun has a new working directory, so the script found that checkpoint in "
        "`QBOARD_CHECKPOINT_DIR` or in a folder of its own. Clone the run to start with an empty "
        "`QBOARD_CHECKPOINT_DIR`.",
    )
