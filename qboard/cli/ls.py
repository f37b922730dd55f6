"""`qboard ls`: experiments, or the runs of one."""

from typing import Any

import click

from qboard.cli.session import ID, RUN_STATES, connected, json_option
from qboard.cli.terminal import (
    best_result,
    counts,
    moment,
    ranked_by,
    settings,
    show_json,
    show_message,
    show_table,
    spread,
)

_EXPERIMENTS_SHOWN = 20
_OF_EXPERIMENTS = ("project", "cluster", "user", "tag", "archived")


@click.command("ls")
@click.argument("experiment", type=ID, required=False)
@click.option(
    "--state", type=click.Choice([*RUN_STATES, "paused"]), multiple=True, help="Repeatable."
)
@click.option("-q", "--search", help="Words; for runs also conditions, such as 'lr<0.01'.")
@click.option("--sort", metavar="FIELD", help="Such as -id, or for runs objective or params.lr.")
@click.option(
    "-n",
    "--limit",
    type=click.IntRange(0),
    help=f"At most this many; 0 is all.  [default: {_EXPERIMENTS_SHOWN} experiments, all runs]",
)
@click.option("--project", help="Only experiments in this project.")
@click.option("--cluster", help="Only experiments on this cluster.")
@click.option("--user", help="Only experiments of this user.")
@click.option("--tag", help="Only experiments with this tag.")
@click.option("--archived", flag_value="true", default=None, help="Only archived experiments.")
@click.option("--groups", is_flag=True, help="Its groups of runs, the best mean first.")
@json_option
def command(
    experiment: int | None,
    search: str | None,
    sort: str | None,
    limit: int | None,
    groups: bool,
    as_json: bool,
    **filters: Any,
) -> None:
    """List experiments, newest first, or the runs of EXPERIMENT."""
    if experiment and (wrong := [name for name in _OF_EXPERIMENTS if filters[name]]):
        raise click.UsageError(f"--{wrong[0]} chooses among experiments, and not among runs.")
    if groups and not experiment:
        raise click.UsageError("--groups needs an EXPERIMENT.")
    if limit is None and not experiment:
        limit = _EXPERIMENTS_SHOWN
    filters |= {"ordering": sort, "limit": limit + 1 if limit else None}
    with connected() as client:
        if experiment:
            found = (client.groups if groups else client.runs)(experiment, q=search, **filters)
        else:
            found = client.experiments(search=search, **filters)
        rows = found[: limit or None]
        if as_json:
            show_json(rows)
        elif rows and experiment and groups:
            show_groups(client.experiment(experiment), rows)
        elif rows:
            (show_runs if experiment else _show_experiments)(rows)
        else:
            show_message(f"No {'runs' if experiment else 'experiments'} found.")
        if len(found) > len(rows):
            show_message("There are more; `--limit 0` lists all.")


def show_runs(runs: list[dict[str, Any]]) -> None:
    from experiments.reasons import in_words

    runs = [run | {"reason": in_words(run["reason"])} for run in runs]
    fields = ("id", "label", "state", "reason", "objective")
    heading = f"OBJECTIVE ({about})" if (about := ranked_by(runs[0])) else "OBJECTIVE"
    show_table(
        ["RUN", "LABEL", "STATE", "REASON", heading, "PARAMETERS"],
        ([*(run[field] for field in fields), settings(run["params"])] for run in runs),
    )


def show_groups(experiment: dict[str, Any], groups: list[dict[str, Any]]) -> None:
    heading = f"MEAN ± STD ({ranked_by(experiment) or 'objective'})"
    show_table(
        ["RANK", "GROUP", heading, "FAILED", "UNFINISHED", "PARAMETERS"],
        (
            [
                *(it["rank"], it["label"], spread(it), len(it["failed"]), len(it["unfinished"])),
                settings(it["params"]),
            ]
            for it in groups
        ),
    )


def _show_experiments(experiments: list[dict[str, Any]]) -> None:
    show_table(
        ["ID", "NAME", "STATE", "BEST", "CLUSTER", "USER", "SUBMITTED", "RUNS"],
        (
            [
                *(it["id"], it["name"], it["state"], best_result(it)),
                *(it["cluster"], it["user"], moment(it["created_at"]), counts(it["run_counts"])),
            ]
            for it in experiments
        ),
    )
