"""What the commands that talk to a portal share: its client, their options and exit codes."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click

import qboard
from qboard.cli.terminal import show_message

FAILED, BAD_INPUT, INTERRUPTED = 1, 2, 130

ID = click.IntRange(1, 10**18 - 1)
ID.name = "id"
RUN_STATES = ["waiting", "queued", "running", "succeeded", "failed", "cancelled", "stopped", "lost"]

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, as the API does.")
run_option = click.option("--run", "is_run", is_flag=True, help="ID is a run.")
experiment_option = click.option(
    "--experiment", is_flag=True, help="RUN is an experiment: take its only run, or its best."
)


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        show_message(record.getMessage())


@contextmanager
def reporting() -> Iterator[None]:
    """Turn each failure into a message and an exit code."""
    log, handler = logging.getLogger("qboard"), _Notices()
    log.addHandler(handler)
    try:
        yield
    except qboard.PortalError as error:
        show_message(str(error))
        code = BAD_INPUT if isinstance(error, qboard.Invalid) else FAILED
        raise click.exceptions.Exit(code) from None
    except KeyboardInterrupt:
        raise click.exceptions.Exit(INTERRUPTED) from None
    except BrokenPipeError:  # click ends quietly
        raise
    except OSError as error:
        show_message(cannot_write(error))
        raise click.exceptions.Exit(FAILED) from None
    finally:
        log.removeHandler(handler)


@contextmanager
def connected() -> Iterator[qboard.Client]:
    with reporting(), qboard.Client() as client:
        try:
            yield client
        except qboard.Unavailable as error:
            from qboard.cli import background

            advice = " Start it with `qboard serve --detach`." if background.is_needed() else ""
            raise qboard.Unavailable(f"{error}{advice}") from None


def cannot_write(error: OSError) -> str:
    return f"Cannot write {error.filename or 'the output'}: {error.strerror or error}."


def chosen_run(client: qboard.Client, pk: int, *, of_experiment: bool) -> dict[str, Any]:
    if not of_experiment:
        return client.run(pk)
    experiment = client.experiment(pk)
    if experiment["best_run"]:
        return dict(experiment["best_run"])
    runs = client.runs(pk, limit=2)
    if len(runs) != 1:
        raise qboard.Invalid(f"Experiment {pk} has no best run. Choose one from `qboard ls {pk}`.")
    return runs[0]
