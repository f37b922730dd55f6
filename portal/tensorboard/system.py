"""What runs used, as scalars under `system/`."""

from collections.abc import Iterator
from itertools import groupby
from operator import attrgetter

from experiments.metrics import scalars
from experiments.models.usage import NodeUsage
from experiments.queries import run_usage
from experiments.readers.points import Points
from portal.tensorboard.selection import current

MAX_NODES = 256  # of one board, since each is decoded for every request


def names() -> dict[NodeUsage, str]:
    """The TensorBoard run of each node: that of its lowest rank's curves, or else its own."""
    selection = current()
    runs = [run.pk for run in selection.runs if run.experiment.spec.tensorboard]
    rows = list(NodeUsage.objects.filter(run__in=runs).order_by("run", "id")[:MAX_NODES])
    curves = scalars.shown(selection.runs).filter(run__in={row.run_id for row in rows})
    found = curves.exclude(rank=None).order_by("-rank", "-source").distinct()
    sources = {
        (run, node): name
        for run, node, name, _ in found.values_list("run", "node", "source", "rank")
    }
    return {
        row: selection.name(row.run_id, sources.get((row.run_id, row.host), row.host))
        for row in rows
    }


def curves() -> Iterator[tuple[str, str, Points]]:
    """Each with its TensorBoard run and its tag."""
    runs, named = {run.pk: run for run in current().runs}, names()
    for pk, group in groupby(named, attrgetter("run_id")):
        rows = list(group)
        by_host = {row.host: named[row] for row in rows}
        for series in run_usage.series(runs[pk], rows):
            yield by_host[series.node], series.tag, series.points
