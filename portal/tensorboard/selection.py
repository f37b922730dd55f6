"""The runs that one request's board shows, and what TensorBoard calls them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cached_property

from experiments.metrics import records, scalars
from experiments.models import Run, Series, Stream
from experiments.queries import charts

_current: ContextVar["Selection"] = ContextVar("selection")


@dataclass(frozen=True)
class Selection:
    """Runs that the user may see. Nothing else in a request decides what is read."""

    title: str
    runs: Sequence[Run]
    prefixed: bool

    @cached_property
    def labels(self) -> dict[int, str]:
        """By run: unique, and without the slash that separates a label from a source."""
        lines = charts.run_lines(self.runs, separator=": ")
        labels = {line.id: line.name.replace("/", "_") for line in lines}
        while len(uses := Counter(labels.values())) < len(labels):
            labels = {pk: f"{it} #{pk}" if uses[it] > 1 else it for pk, it in labels.items()}
        return labels

    def name(self, run_id: int, source: str) -> str:
        return f"{self.labels[run_id]}/{source}" if self.prefixed else source

    @cached_property
    def series(self) -> list[Series]:
        return list(scalars.shown(self.runs))

    @cached_property
    def streams(self) -> dict[str, list[Stream]]:
        """Event files with non-scalar records, by TensorBoard run, in order of attempt."""
        found: dict[str, list[Stream]] = {}
        for run_id, source, stream in records.shown(self.runs):
            found.setdefault(self.name(run_id, source), []).append(stream)
        return found


@contextmanager
def use_selection(selection: Selection) -> Iterator[None]:
    """TensorBoard's own experiment id is whatever a client sends, so it cannot be the scope."""
    token = _current.set(selection)
    try:
        yield
    finally:
        _current.reset(token)


def current() -> Selection:
    return _current.get()
