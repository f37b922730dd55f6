"""`qboard clusters`"""

import click

from qboard.cli.session import connected, json_option
from qboard.cli.terminal import show, show_fields, show_json, show_message, show_table
from qboard.json_type import Json

_QUEUE_COLUMNS = {
    "MAX NODES": "max_nodes",
    "MAX WALLTIME": "max_walltime",
    "CPUS PER NODE": "max_cpus_per_node",
    "GPUS PER NODE": "max_gpus_per_node",
    "MAX JOBS": "max_jobs",
}


@click.command("clusters")
@click.argument("name", required=False)
@json_option
def command(name: str | None, as_json: bool) -> None:
    """List the clusters, or show the queues and environments of the cluster NAME."""
    with connected() as client:
        if name:
            (show_json if as_json else _show_one)(client.cluster(name))
        else:
            (show_json if as_json else _show_all)(client.clusters())


def _show_all(clusters: list[Json]) -> None:
    if not clusters:
        show_message("There is no cluster yet. `qboard connect ALIAS` adds one.")
        return
    show_table(
        ["CLUSTER", "SCHEDULER", "STATE", "QUEUES"],
        ([it["name"], it["scheduler"], _state(it), _names(it["queues"])] for it in clusters),
    )


def _show_one(cluster: Json) -> None:
    show_fields(
        {
            "Cluster": cluster["name"],
            "Description": cluster["description"],
            "Scheduler": cluster["scheduler"],
            "State": cluster["unfilled"] or _state(cluster),
            "Environments": _names(cluster["environments"]),
        }
    )
    if queues := cluster["queues"]:
        show("")
        show_table(
            ["QUEUE", *_QUEUE_COLUMNS],
            ([_names([it]), *(it[key] for key in _QUEUE_COLUMNS.values())] for it in queues),
        )


def _state(cluster: Json) -> str:
    states = {"unfilled": "not set up", "maintenance": "in maintenance", "paused": "paused"}
    return next((word for key, word in states.items() if cluster[key]), "in use")


def _names(rows: list[Json]) -> str:
    return ", ".join(it["name"] + " (default)" * it["is_default"] for it in rows)
