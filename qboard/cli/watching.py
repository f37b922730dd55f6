"""Shows progress until an experiment ends: a bar on a terminal, or else a line per change."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import qboard
from qboard import polling
from qboard.cli.terminal import best_result, counts, plain, show_message
from qboard.json_type import Json

_FAILURES_SHOWN = 10
_WAITS_SEEN = 20  # runs mostly wait for the same few reasons
_UNFINISHED = ("waiting", "queued", "running")


def watch_until_finished(client: qboard.Client, experiment: Json) -> Json:
    watch = _ExperimentWatcher(client, experiment["id"])
    try:
        with _progress() as draw:
            for experiment in polling.answers(watch.poll):
                draw(experiment)
                if experiment["finished"]:
                    break
    except (KeyboardInterrupt, qboard.PortalError):
        show_message(f"No longer following. The experiment goes on: {experiment['url']}")
        raise
    return experiment


def explain(run: Json) -> list[str]:
    return [f"{it['title']}: {it['evidence']} {it['advice']}" for it in run["diagnosis"]]


class _ExperimentWatcher:
    """Reports each reason for waiting, and each failure, once."""

    def __init__(self, client: qboard.Client, pk: int) -> None:
        self.client, self.pk = client, pk
        self.said: set[str] = set()
        self.failed: set[int] = set()

    def poll(self) -> Json:
        experiment = self.client.experiment(self.pk)
        runs = experiment["run_counts"]
        if runs["waiting"] or runs["queued"]:
            for run in self.client.runs(self.pk, limit=_WAITS_SEEN, state=["waiting", "queued"]):
                self._once(run["state"].capitalize(), run["message"])
        if len(self.failed) < min(runs["failed"] + runs["lost"], _FAILURES_SHOWN):
            for run in self.client.runs(self.pk, limit=_FAILURES_SHOWN, state=["failed", "lost"]):
                self._explain(run["id"])
        self._once(f"Experiment {experiment['state']}", experiment["message"])
        return experiment

    def _explain(self, pk: int) -> None:
        if pk in self.failed:
            return
        run = self.client.run(pk)
        self.failed.add(pk)
        show_message(f"Run {run['label']} {run['state']}: {run['message']} ({run['url']})")
        for line in explain(run):
            show_message(f"  {line}")

    def _once(self, subject: str, message: str) -> None:
        if message and message not in self.said:
            self.said.add(message)
            show_message(message if message.startswith(subject) else f"{subject}: {message}")


@contextmanager
def _progress() -> Iterator[Callable[[Json], None]]:
    from rich import progress
    from rich.console import Console
    from rich.table import Column

    console = Console(stderr=True, markup=False, emoji=False, highlight=False)
    if not (sys.stderr.isatty() and console.is_interactive):
        yield _Lines().draw
        return
    text = progress.TextColumn("{task.description}", markup=False, table_column=Column())
    columns = [progress.BarColumn(24), progress.MofNCompleteColumn(), progress.TimeElapsedColumn()]
    with progress.Progress(
        *columns, text, console=console, refresh_per_second=4, redirect_stdout=False
    ) as bar:
        task = bar.add_task("", total=None)

        def draw(experiment: Json) -> None:
            runs, best = experiment["run_counts"], best_result(experiment)
            done = sum(count for state, count in runs.items() if state not in _UNFINISHED)
            about = counts(runs) + (f"; best {best}" if best else "")
            bar.update(task, completed=done, total=_total(experiment), description=plain(about))

        yield draw


def _total(experiment: Json) -> int:
    """A search makes its runs as it goes."""
    made: int = sum(experiment["run_counts"].values())
    return made if experiment["finished"] else max(made, int(experiment["budget"]))


class _Lines:
    last = ""

    def draw(self, experiment: Json) -> None:
        if (text := counts(experiment["run_counts"])) != self.last:
            self.last = text
            show_message(f"Runs: {text}")
