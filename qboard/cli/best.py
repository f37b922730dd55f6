"""`qboard best`"""

from typing import Any

import click

from qboard import PortalError
from qboard.cli.session import ID, connected, json_option
from qboard.cli.status import show_run
from qboard.cli.terminal import (
    ranked_by,
    settings,
    show,
    show_fields,
    show_json,
    show_message,
    spread,
)


@click.command("best")
@click.argument("pk", metavar="EXPERIMENT", type=ID)
@json_option
def command(pk: int, as_json: bool) -> None:
    """Show the best run, or the group of runs with the best mean."""
    with connected() as client:
        experiment = client.experiment(pk)
        if not experiment["best_run"]:
            raise PortalError(f"No run of experiment {pk} has a finite objective.")
        if not experiment["finished"]:
            show_message(f"The best so far: experiment {pk} is {experiment['state']}.")
        run = client.run(experiment["best_run"])
        if experiment.get("grouped_over"):
            (run["best_group"],) = client.groups(pk, limit=1)
        (top,) = client.runs(pk, limit=1, ordering="objective")
    if as_json:
        show_json(run)
        return
    if group := run.get("best_group"):
        _show_group(experiment, group)
    show_run(run)
    if not group and top["objective"] != run["objective"]:
        show(
            f"The search expects these parameters to do best. Run {top['id']} ({top['label']}) "
            f"scored {top['objective']:.6g}, probably by luck."
        )
    if run["state"] == "stopped":
        show("This run was stopped early, so its objective is not that of a full training.")


def _show_group(experiment: dict[str, Any], group: dict[str, Any]) -> None:
    show_fields(
        {
            "Best group": group["label"],
            "Mean ± std": f"{spread(group)}, over {', '.join(experiment['grouped_over'])}",
            "Ranked by": ranked_by(experiment),
            "Parameters": settings(group["params"]),
            "Runs": " ".join(map(str, group["runs"])),
            "With no result": " ".join(map(str, group["failed"])),
        }
    )
    for line in filter(None, [group["note"], group["warning"]]):
        show(line)
    show("\nIts best run:")
