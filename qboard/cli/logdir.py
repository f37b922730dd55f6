"""`qboard logdir`: a run's curves as event files for a stock TensorBoard."""

import shlex
from pathlib import Path

import click

from qboard.cli.following import say, until
from qboard.client import Client, PortalError
from qboard.logdir import Logdir, Occupied


@click.command("logdir")
@click.argument("pk", metavar="ID", type=click.IntRange(1, 10**18 - 1))
@click.argument("directory", metavar="DIR", type=click.Path(path_type=Path, file_okay=False))
@click.option("--experiment", is_flag=True, help="ID is an experiment: write all of its runs.")
@click.option("--follow", is_flag=True, help="Go on appending until it has ended.")
def command(pk: int, directory: Path, experiment: bool, follow: bool) -> None:
    """Write run ID as TensorBoard event files, one directory for each node."""
    try:
        with Client.from_environment() as client:
            mirror = _Mirror(client, pk, directory, whole=experiment)
            if follow:
                until(mirror.update)
            else:
                mirror.update()
    except (Occupied, PortalError, OSError) as error:
        say(f"Cannot write {directory}: {error}" if isinstance(error, OSError) else str(error))
        raise click.exceptions.Exit(2 if isinstance(error, Occupied) else 1) from None
    if mirror.logdir.copies:
        click.echo(f"Open it with: tensorboard --logdir {shlex.quote(str(directory))}")
    else:
        say("There are no curves to write.")


class _Mirror:
    def __init__(self, client: Client, pk: int, directory: Path, *, whole: bool) -> None:
        self.client, self.pk, self.whole = client, pk, whole
        experiment = client.experiment(pk if whole else client.run(pk)["experiment"])
        # Ids alone repeat between portals, and a portal's address may change.
        subject = f"{'experiment' if whole else 'run'} {pk} of {experiment['created_at']}"
        self.logdir = Logdir(client, directory, subject)
        self.complete: dict[int, str] = {}

    def update(self) -> bool:
        """Whether it had ended. That is asked first, so that the last points are not missed."""
        state = self.client.experiment(self.pk) if self.whole else self.client.run(self.pk)
        try:
            for run in self.client.runs(self.pk) if self.whole else [state]:
                ended = run["finished_at"]
                if self.whole and (
                    (ended and self.complete.get(run["id"]) == ended)
                    or (run["state"] in ("waiting", "queued") and not run["started_at"])
                ):
                    continue
                label = run["label"].replace("/", "_")
                self.logdir.update(run["id"], f"{run['number']}-{label}/" if self.whole else "")
                self.complete[run["id"]] = ended
        finally:
            self.logdir.save()
        return bool(state["finished"])
