"""`qboard chart`: a chart as SVG or PDF."""

from pathlib import Path
from typing import Any

import click

from qboard.cli.session import ID, connected
from qboard.cli.terminal import show

KINDS = ["curves", "usage", "timeline", "progress", "importance", "parameter", "parallel"]


@click.command("chart")
@click.argument("experiments", metavar="[EXPERIMENT]...", type=ID, nargs=-1)
@click.option("--run", "runs", type=ID, multiple=True, help="A run to draw. Repeatable.")
@click.option(
    "-o",
    "--output",
    type=click.Path(path_type=Path, dir_okay=False),
    required=True,
    help="The file, ending in .svg or .pdf.",
)
@click.option("--kind", type=click.Choice(KINDS), default="curves", show_default=True)
@click.option("--name", "--metric", help="The metric, parameter or resource.  [default: the first]")
@click.option("--x", type=click.Choice(["step", "time"]), default="step", show_default=True)
@click.option("--best", type=int, help="How many of each experiment's groups.  [default: 5]")
@click.option("--group/--no-group", default=True, help="Seeds as a mean with a band, or singly.")
@click.option("--smoothing", type=float, help="From 0 to 0.999, as in TensorBoard.")
@click.option("--log", is_flag=True, help="A log scale for the values.")
@click.option("--width", type=float, help="In inches.  [default: 5.5]")
@click.option("--height", type=float, help="In inches, without the legend.  [default: 3.2]")
def command(
    experiments: tuple[int, ...], runs: tuple[int, ...], output: Path, **options: Any
) -> None:
    """Save a chart that is fit to print: by default, the curves of the best groups or runs."""
    with connected() as client:
        show(str(client.chart(output, experiments=experiments, runs=runs, **options)))
