"""A scheduler call that a person asked for, outside the sync cycle."""

from clusters import shell
from clusters.connections import pool
from clusters.models import Account, Usage

Answer = tuple[int, bytes, bytes]


def ask_scheduler(account: Account, command: str) -> shell.Result:
    transport = pool.connect(account)
    Usage.add(account.cluster, scheduler_calls=1)
    return shell.run(transport, command, login=True)


def scheduler_output(account: Account, command: str) -> Answer:
    """The exit code, stdout and stderr, in the form that the adapters parse."""
    result = ask_scheduler(account, command)
    return result.exit_code, result.stdout, result.stderr
