"""`qboard import`: make runs of folders of results."""

import click

from qboard.cli.session import connected, json_option
from qboard.cli.terminal import about_the_best, counts, show, show_json, show_message


@click.command("import")
@click.argument("source", nargs=-1, required=True, metavar="CLUSTER:GLOB | FOLDER...")
@click.option("--name", help="Of the experiment. By default, the folder's.")
@click.option("--project", help="By default, your private one.")
@json_option
def command(source: tuple[str, ...], name: str | None, project: str | None, as_json: bool) -> None:
    """Make an experiment with a run for each folder of results.

    The folders are on a cluster, as in 'hpc:multirun/*/*', or on this machine. One folder is
    searched for runs. They are only read, and importing them again adds what is new.
    """
    with connected() as client:
        experiment = client.import_runs(source, name=name, project=project)
    added, updated = experiment["imported"]["added"], experiment["imported"]["updated"]
    news = f"{added:,} new run{'s' * (added != 1)}, {updated:,} updated"
    (show_message if as_json else show)(
        f"Imported into experiment {experiment['id']} ({news}): {experiment['url']}"
    )
    if as_json:
        show_json(experiment)
        return
    show(f"Runs: {counts(experiment['run_counts'])}.")
    if best := about_the_best(experiment):
        show(best)
