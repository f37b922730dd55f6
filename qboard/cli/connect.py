"""`qboard connect`"""

from pathlib import Path

import click

from qboard.cli import self_test
from qboard.cli.accounts import allocation_option, given, workdir_option
from qboard.cli.session import FAILED, connected, json_option, reporting
from qboard.cli.terminal import show, show_json, show_message


@click.command("connect")
@click.argument("alias")
@click.option("--name", help="What experiments call the cluster.  [default: ALIAS]")
@click.option(
    "--ssh-config",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="In place of ~/.ssh/config.",
)
@click.option("--scheduler", help="Such as slurm or gridengine.  [default: the one that is found]")
@allocation_option
@workdir_option
@json_option
def command(alias: str, ssh_config: Path | None, as_json: bool, **options: str | None) -> None:
    """Add the cluster that `ssh ALIAS` reaches, and test it with one short job.

    If you use no other portal and yours is not running, it is started in the background.
    Run this again to give a new one-time code, or to find new queues.
    """
    from qboard.cli import background

    with reporting():
        if background.is_needed():
            show_message("Starting your portal…")
            show_message(background.start())
    with connected() as client:
        result = client.connect(
            alias,
            ssh_config=ssh_config,
            ask=self_test.ask,
            on_step=self_test.show_step,
            **given(options),
        )
    name = result["cluster"]["name"]
    if as_json:
        show_json(result)
    elif result["passed"]:
        if result["steps"][-1]["outcome"] == "running":
            show("The scheduler has taken the test job. There is no need to wait for it.")
        show(f"Connected to {name}. Next: qboard submit FILE --cluster {name}")
    else:
        show_message(f"{name} cannot run jobs yet. Fix the step that failed, and run this again.")
    if not result["passed"]:
        raise click.exceptions.Exit(FAILED)
