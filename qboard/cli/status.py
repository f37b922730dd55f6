"""`qboard status`: how an experiment, a run or everything stands."""

from datetime import timedelta

import click

from qboard.cli import watching
from qboard.cli.ls import show_groups, show_runs
from qboard.cli.session import FAILED, ID, connected, json_option, run_option
from qboard.cli.terminal import (
    counts,
    moment,
    objective,
    ranked_by,
    settings,
    show,
    show_fields,
    show_json,
    show_table,
)
from qboard.json_type import Json

_RUNS_SHOWN = 10


@click.command("status")
@click.argument("pk", metavar="[ID]", type=ID, required=False)
@run_option
@click.option("--wait", is_flag=True, help="Follow it to the end; exit 0 only if it succeeds.")
@json_option
def command(pk: int | None, is_run: bool, wait: bool, as_json: bool) -> None:
    """Show experiment ID. Without one, show what is unfinished and how your clusters are."""
    if (is_run or wait) and not pk:
        raise click.UsageError("Give an ID.")
    if is_run and wait:
        raise click.UsageError("--wait follows an experiment. For a run, use `qboard logs -f`.")
    with connected() as client:
        if not pk:
            (show_json if as_json else _show_overview)(client.request("GET", "overview/"))
        elif is_run:
            (show_json if as_json else show_run)(client.run(pk))
        else:
            experiment = client.experiment(pk)
            if wait:
                experiment = watching.watch_until_finished(client, experiment)
            if as_json:
                show_json(experiment)
            else:
                runs = client.runs(pk, limit=_RUNS_SHOWN, ordering="best")
                _show_experiment(experiment, runs)
                if experiment.get("grouped_over"):
                    _show_groups(experiment, client.groups(pk, limit=_RUNS_SHOWN + 1))
                else:
                    _show_runs(experiment, runs)
            if wait and experiment["state"] != "succeeded":
                raise click.exceptions.Exit(FAILED)


def show_run(run: Json) -> None:
    from experiments.reasons import in_words

    attempts, seconds = run["attempts"], run.get("seconds")
    show_fields(
        {
            "Run": f"{run['id']} ({run['label']}) of experiment {run['experiment']}",
            "State": run["state"],
            "Why": run["message"] or in_words(run["reason"]),
            "Exit code": run["exit_code"],
            "Objective": objective(run),
            "Parameters": settings(run["params"]),
            "Attempts": len(attempts) or None,
            "Hosts": " ".join(attempts[-1]["hosts"]) if attempts else "",
            "Started": moment(run["started_at"]),
            "Ended": moment(run["finished_at"]),
            "Time": None if seconds is None else str(timedelta(seconds=round(seconds))),
            "Page": run["url"],
        }
    )
    for line in [*(f"Warning: {it}" for it in run["warnings"]), *watching.explain(run)]:
        show(line)


def _show_experiment(experiment: Json, runs: list[Json]) -> None:
    show_fields(
        {
            "Experiment": f"{experiment['id']} ({experiment['name']})",
            "State": experiment["state"],
            "Why": experiment["message"] or next(iter(_run_problems(runs)), ""),
            "Runs": counts(experiment["run_counts"]),
            "Ranked by": ranked_by(experiment),
            "Follows": experiment["parent"] and f"experiment {experiment['parent']}",
            "Cluster": experiment["cluster"],
            "Project": experiment["project"],
            "Submitted": f"{moment(experiment['created_at'])} by {experiment['user']}",
            "Ended": moment(experiment["finished_at"]),
            "Page": experiment["url"],
        }
    )


def _show_groups(experiment: Json, groups: list[Json]) -> None:
    show("")
    show_groups(experiment, groups[:_RUNS_SHOWN])
    if len(groups) > _RUNS_SHOWN:
        show(f"and more: qboard ls {experiment['id']} --groups")
    if groups[0]["warning"]:
        show(groups[0]["warning"])
    show(f"Each run: qboard ls {experiment['id']}")


def _show_runs(experiment: Json, runs: list[Json]) -> None:
    if runs:
        show("")
        show_runs(runs)
    if (more := sum(experiment["run_counts"].values()) - len(runs)) > 0:
        show(f"and {more:,} more: qboard ls {experiment['id']}")


def _run_problems(runs: list[Json]) -> list[str]:
    held = [run for run in runs if run["state"] in ("waiting", "queued", "failed", "lost")]
    return [f"Run {run['id']}: {run['message']}" for run in held if run["message"]]


def _show_overview(overview: Json) -> None:
    show_fields(
        {
            "Experiments": counts(overview["experiments"]) or "none unfinished",
            "Runs": counts(overview["runs"]),
            "Failed this week": ", ".join(
                f"{it['id']} ({it['name']})" for it in overview["failures"]
            ),
        }
    )
    if clusters := overview["clusters"]:
        fields = ("cluster", "running", "queued")
        show("")
        show_table(
            ["CLUSTER", "RUNNING", "QUEUED", "STATUS"],
            ([*(it[field] for field in fields), _health(it)] for it in clusters),
        )


def _health(cluster: Json) -> str:
    troubles = [f"{it['title']}: {it['detail']}" for it in cluster["troubles"]]
    return " ".join(troubles) or str(cluster["status"])
