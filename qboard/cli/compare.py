"""`qboard compare`"""

from typing import Any

import click

from qboard.cli.session import ID, chosen_run, connected, experiment_option, json_option
from qboard.cli.terminal import objective, show, show_json, show_table


@click.command("compare")
@click.argument("pks", metavar="RUN RUN...", type=ID, nargs=-1)
@experiment_option
@json_option
def command(pks: tuple[int, ...], experiment: bool, as_json: bool) -> None:
    """Show runs side by side, with the parameters and settings in which they differ."""
    if len(set(pks)) < 2:
        raise click.UsageError("Give at least two different ids.")
    with connected() as client:
        runs = [chosen_run(client, pk, of_experiment=True) for pk in pks] if experiment else pks
        (show_json if as_json else _show)(client.compare(runs))


def _show(comparison: dict[str, Any]) -> None:
    runs = comparison["runs"]
    rows = [[name.capitalize(), *(run[name] for run in runs)] for name in ("label", "experiment")]
    rows += [["State", *(run["state"] for run in runs)], ["Objective", *map(objective, runs)]]
    prefixes = {"parameters": "params.", "setup": "", "environment": "", "packages": "packages."}
    for key, prefix in prefixes.items():
        rows += [
            [prefix + row["name"], *("-" if it is None else it for it in row["values"])]
            for row in comparison[key]
        ]
    show_table(["RUN", *(str(run["id"]) for run in runs)], rows)
    if same := comparison["same_parameters"]:
        show(f"{same:,} more {'parameter is' if same == 1 else 'parameters are'} the same in all.")
    for code in comparison["code"]:
        show(f"\nCode, from run {code['old']} to run {code['new']}:")
        show((code["diff"] or code["problem"]).removesuffix("\n"))
