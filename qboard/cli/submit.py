"""`qboard submit`: send an experiment file, and its code, to a portal."""

import json
import tempfile
from pathlib import Path
from typing import IO

import click

from experiments.spec import Problem, SpecError, load, parse
from experiments.spec.bundle import pack_directory
from qboard.cli.following import say, until
from qboard.client import Client, Json, PortalError, Refused

_FAILURES_SHOWN = 10
_WAITS_SEEN = 20  # runs mostly wait for the same few reasons


@click.command("submit")
@click.argument("file", type=click.Path(path_type=Path))
@click.option("--wait", is_flag=True, help="Follow it to the end; exit 0 only if it succeeds.")
@click.option("--json", "as_json", is_flag=True, help="Print the experiment as the API gives it.")
def command(file: Path, wait: bool, as_json: bool) -> None:
    """Submit an experiment file."""
    try:
        with tempfile.TemporaryFile() as code:
            document = _read(file, code)
            with Client.from_environment() as client:
                experiment = _send(client, document, code)
                _announce(experiment, quietly=as_json)
                if wait:
                    experiment = _Watch(client, experiment).to_the_end()
    except SpecError as error:
        for problem in error.problems:
            say(f"{file}: {problem}")
        raise click.exceptions.Exit(2) from None
    except PortalError as error:
        say(str(error))
        raise click.exceptions.Exit(1) from None
    if as_json:
        click.echo(json.dumps(experiment))
    elif wait:
        click.echo(f"Experiment {experiment['id']}: {experiment['state']}.")
        if best := experiment["best_run"]:
            label, params = json.dumps(best["label"]), json.dumps(best["params"])
            click.echo(f"Best run: {label}, objective {best['objective']}, parameters {params}")
    if wait and experiment["state"] != "succeeded":
        raise click.exceptions.Exit(1)


def _read(file: Path, code: IO[bytes]) -> Json:
    document = load(file)
    spec = parse(document)
    if spec.code and spec.code.upload:
        pack_directory(spec.code.upload, code)
    return document


def _send(client: Client, document: Json, code: IO[bytes]) -> Json:
    try:
        if code.tell():
            document["code"]["upload"] = client.upload(code)
        return client.submit(document)
    except Refused as error:
        if error.status not in (400, 413):
            raise
        raise SpecError(Problem("", line) for line in str(error).splitlines()) from None


def _announce(experiment: Json, *, quietly: bool) -> None:
    for warning in experiment["warnings"]:
        say(f"Warning: {warning}")
    click.echo(f"Submitted experiment {experiment['id']}: {experiment['url']}", err=quietly)


class _Watch:
    """Tells of each change once, on stderr."""

    def __init__(self, client: Client, experiment: Json) -> None:
        self.client, self.experiment = client, experiment
        self.progress = ""
        self.said: set[str] = set()
        self.failed: set[int] = set()

    def to_the_end(self) -> Json:
        try:
            until(self._look)
        except (KeyboardInterrupt, PortalError):
            say(f"No longer following. The experiment goes on: {self.experiment['url']}")
            raise
        return self.experiment

    def _look(self) -> bool:
        experiment = self.experiment = self.client.experiment(self.experiment["id"])
        counts = experiment["run_counts"]
        progress = ", ".join(f"{count} {state}" for state, count in counts.items() if count)
        if progress != self.progress:
            self.progress = progress
            say(f"Runs: {progress}")
        if counts["waiting"] or counts["queued"]:
            for run in self._first(_WAITS_SEEN, "waiting", "queued"):
                self._once(run["state"].capitalize(), run["message"])
        if len(self.failed) < min(counts["failed"] + counts["lost"], _FAILURES_SHOWN):
            for run in self._first(_FAILURES_SHOWN, "failed", "lost"):
                self._explain(run["id"])
        self._once(f"Experiment {experiment['state']}", experiment["message"])
        return bool(experiment["finished"])

    def _first(self, count: int, *states: str) -> list[Json]:
        page = self.client.get(
            "runs/", experiment=self.experiment["id"], state=states, page_size=count
        )
        return list(page["results"])

    def _explain(self, pk: int) -> None:
        if pk in self.failed:
            return
        run = self.client.run(pk)
        self.failed.add(pk)
        say(f"Run {run['label']} {run['state']}: {run['message']} ({run['url']})")
        for finding in run["diagnosis"]:
            say(f"  {finding['title']}: {finding['evidence']} {finding['advice']}")

    def _once(self, subject: str, message: str) -> None:
        if message and message not in self.said:
            self.said.add(message)
            say(f"{subject}: {message}")
