"""`qboard attach`: follow a job that was sent by hand."""

from typing import Any

import click

import qboard
from qboard.cli import watching
from qboard.cli.session import FAILED, connected, json_option
from qboard.cli.terminal import show, show_json, show_message, show_table


@click.command("attach")
@click.argument("job", metavar="[JOBID]", required=False)
@click.option("--cluster", metavar="NAME", help="Needed unless you have only one account.")
@click.option("--name", default="", help="Of the experiment. By default, the job's.")
@click.option("--project", metavar="NAME", default="", help="By default, your private one.")
@click.option(
    "--dir",
    "directory",
    metavar="PATH",
    default="",
    help="Where its metrics files are on the cluster. By default, its working directory.",
)
@click.option("--wait", is_flag=True, help="Follow it to the end; exit 0 only if it succeeds.")
@json_option
def command(
    job: str | None, cluster: str | None, wait: bool, as_json: bool, **options: str
) -> None:
    """Follow a job or an array that you sent by hand. With no JOBID, list those."""
    with connected() as client:
        cluster = cluster or _only_cluster(client)
        if job is None:
            (show_json if as_json else _show_jobs)(client.attachable_jobs(cluster))
            return
        answer = client.attach(job, cluster, **options)
        said = f"Job {job} is experiment {answer['id']}: {answer['url']}"
        (show_message if as_json else show)(said)
        if wait:
            answer = watching.watch_until_finished(client, answer)
        if as_json:
            show_json(answer)
        elif wait:
            show(f"Experiment {answer['id']}: {answer['state']}. {answer['message']}".strip())
    if wait and answer["state"] != "succeeded":
        raise click.exceptions.Exit(FAILED)


def _only_cluster(client: "qboard.Client") -> str:
    names = [str(account["cluster"]) for account in client.accounts()]
    if len(names) != 1:
        choices = f" You have accounts on {', '.join(names)}." if names else ""
        raise click.UsageError(f"Give --cluster.{choices}")
    return names[0]


def _show_jobs(jobs: list[dict[str, Any]]) -> None:
    def states(job: dict[str, Any]) -> str:
        counts = job["states"].items()
        return ", ".join(f"{count} {state}" if job["tasks"] else state for state, count in counts)

    rows = [
        [job["id"], job["name"], states(job), job["experiment"], job["directory"]] for job in jobs
    ]
    show_table(["JOB", "NAME", "STATE", "EXPERIMENT", "DIRECTORY"], rows)
