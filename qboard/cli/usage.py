"""`qboard usage`"""

from typing import Any

import click

from qboard.cli.session import ID, chosen_run, connected, experiment_option, json_option
from qboard.cli.terminal import show, show_fields, show_json, show_table


@click.command("usage")
@click.argument("pk", metavar="RUN", type=ID)
@experiment_option
@json_option
def command(pk: int, experiment: bool, as_json: bool) -> None:
    """Show what a run used on each node, and what to ask for next time."""
    with connected() as client:
        run = chosen_run(client, pk, of_experiment=experiment)
        (show_json if as_json else _show)(client.usage(run, series=as_json))


def _show(usage: dict[str, Any]) -> None:
    if not usage["nodes"]:
        show("This run has no measurements.")
        return
    asked = usage["request"]
    limit = f" of {_size(asked['memory_bytes'])}" if asked["memory_bytes"] else ""
    show_fields(
        {
            "CPU time": f"{usage['cpu_seconds']:,.1f} s",
            "CPU use": _percent(usage["cpu_percent"], " of the CPUs asked for"),
            "Peak memory": usage["peak_memory_bytes"] and _size(usage["peak_memory_bytes"]) + limit,
            "GPU use": _percent(usage["gpu_percent"]),
        }
    )
    show("")
    sizes = ("peak_memory_bytes", "disk_read_bytes", "disk_written_bytes")
    show_table(
        ["NODE", "ATTEMPT", "CPU SECONDS", "PEAK MEMORY", "READ", "WRITTEN"],
        [
            [it["node"], it["attempt"], it["cpu_seconds"], *(_size(it[key]) for key in sizes)]
            for it in usage["nodes"]
        ],
    )
    if usage["gpus"]:
        show("")
        show_table(
            ["NODE", "GPU", "USE", "PEAK MEMORY", "WATTS", "MODEL"], map(_gpu_row, usage["gpus"])
        )
    for finding in usage["findings"]:
        show(f"\n{finding['title']}\n{finding['evidence']}\n{finding['advice']}")
    if suggestion := usage["suggestion"]:
        show("\nNext time, ask for:\nresources:")
        for key, value in suggestion["resources"].items():
            show(f"  {key}: {value}  # {suggestion['reasons'][key]}")


def _gpu_row(gpu: dict[str, Any]) -> list[object]:
    used = _percent(gpu["utilization_percent"]), _size(gpu["peak_memory_bytes"])
    return [gpu["node"], gpu["index"], *used, gpu["power_watts"], gpu["name"]]


def _size(count: int | None) -> str:
    if count is None:
        return ""
    return f"{count / 2**20:.0f} MB" if count < 2**30 else f"{count / 2**30:,.1f} GB"


def _percent(value: float | None, whole: str = "") -> str:
    return "" if value is None else f"{value:.0f}%{whole}"
