"""`qboard logs`: what a run has printed."""

from dataclasses import asdict

import click

from qboard.cli.session import FAILED, ID, chosen_run, connected, experiment_option
from qboard.cli.terminal import show, show_json, show_message


@click.command("logs")
@click.argument("pk", metavar="RUN", type=ID)
@click.option("-f", "--follow", is_flag=True, help="Go on to its end; exit 1 unless it ends well.")
@click.option("--rank", type=click.IntRange(0), help="Only this rank, with no prefix.")
@click.option("--attempt", type=click.IntRange(1), help="This attempt, and not the latest.")
@experiment_option
@click.option("--json", "as_json", is_flag=True, help="Print a JSON object for each line.")
def command(
    pk: int, follow: bool, rank: int | None, attempt: int | None, experiment: bool, as_json: bool
) -> None:
    """Print the logs of a run's ranks, launcher and job."""
    with connected() as client:
        run = chosen_run(client, pk, of_experiment=experiment)
        show_message(
            f"Run {run['id']} ({run['label']}) of experiment {run['experiment']}: {run['state']}."
        )
        current = None
        for line in client.logs(run, rank=rank, attempt=attempt, follow=follow):
            if line.attempt and current and line.attempt > current:
                show_message(f"Attempt {line.attempt}:")
            current = line.attempt or current
            if as_json:
                show_json(asdict(line))
            elif rank is None:
                source = f"rank {line.rank}" if line.kind == "log" else line.kind.split("_")[0]
                show(f"[{source}] {line.text}")
            else:
                show(line.text)
        if follow:
            was_over, run = run["finished"], client.run(run)
            if run["finished"] and (run["message"] or not was_over):
                show_message(f"Run {run['id']}: {run['state']}. {run['message']}".strip())
            if run["state"] in ("failed", "lost", "cancelled"):
                raise click.exceptions.Exit(FAILED)
