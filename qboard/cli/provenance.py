"""`qboard provenance`"""

from pathlib import Path
from typing import Any

import click

from qboard.cli import session
from qboard.cli.terminal import show, show_fields, show_json


@click.command("provenance")
@click.argument("pk", metavar="RUN", type=session.ID)
@click.option("--attempt", type=click.IntRange(1), help="[default: the latest]")
@click.option("--packages", is_flag=True, help="Print the packages, as a requirements file.")
@click.option("--diff", is_flag=True, help="Print the uncommitted changes.")
@click.option(
    "--code",
    type=click.Path(path_type=Path),
    help="Save the submitted code as this gzip tar, or in this directory.",
)
@session.experiment_option
@session.json_option
def command(
    pk: int,
    attempt: int | None,
    packages: bool,
    diff: bool,
    code: Path | None,
    experiment: bool,
    as_json: bool,
) -> None:
    """Show exactly what a run ran: its code, packages, modules, image, hosts and GPUs."""
    if packages + diff + bool(code) + as_json > 1:
        raise click.UsageError("Give only one of --packages, --diff, --code and --json.")
    with session.connected() as client:
        run = session.chosen_run(client, pk, of_experiment=experiment)
        if code:
            show(str(client.download_code(run["experiment"], code)))
            return
        found = client.provenance(run, attempt=attempt)
    if packages:
        if not found["python"]:
            raise click.ClickException(f"No Python is recorded for run {run['id']}.")
        show("".join(f"{name}=={it}\n" for name, it in found["packages"].items()), nl=False)
    elif diff:
        if found["diff"] is None:
            raise click.ClickException(f"No diff is recorded for run {run['id']}.")
        show(found["diff"], nl=False)
    else:
        (show_json if as_json else _show)(found)


def _show(found: dict[str, Any]) -> None:
    python = found["python"]
    fields = {
        "Code hash": found["code_hash"],
        "Commit": found["commit"],
        "Branch": found["branch"],
        "Remote": found["remote"],
        "Uncommitted": found["diff"] and "yes (--diff prints the changes)",
        "Also ran": ", ".join(found["outside_scripts"]),
        "Python": python and f"{python['version']} ({python['executable']})",
        "Packages": python and f"{len(found['packages']):,} (--packages lists them)",
        "Modules": ", ".join(found["modules"]),
        "Image": found["image"],
        "Hosts": ", ".join(found["hosts"]),
        "GPUs": "; ".join(f"{it['model']}, driver {it['driver'] or '?'}" for it in found["gpus"]),
    }
    show_fields({name: text for name, text in fields.items() if text} or {"Recorded": "nothing"})
