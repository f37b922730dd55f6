"""The steps that take one command each."""

import re

from django.template.defaultfilters import filesizeformat

from clusters import schedulers, shell
from clusters.connections import pool, scheduler_calls
from clusters.models import Account
from clusters.selftest.steps import StepResult, StepStatus

# The step fails below the first figure, and warns below the second.
BYTES_NEEDED, BYTES_ADVISED = 10 * 2**20, 2**30
INODES_NEEDED, INODES_ADVISED = 100, 10_000

_CAP = 2**20
_MAKE_ROOM = "Delete files there, ask the site for more quota, or set another work directory."


def startup_output(account: Account) -> StepResult:
    noise = shell.decode_output(run(account, "true", login=True).noise).strip()
    if not noise:
        return StepResult(StepStatus.PASSED, "Your start-up files print nothing.")
    return StepResult(
        StepStatus.WARNING,
        f"Your start-up files print this at each login:\n{noise[:500]}",
        "qboard ignores it, but it will appear in job logs and can break scp and MPI. To silence "
        "it, put the lines that print inside: if [[ $- == *i* ]]; then ...; fi",
    )


def scheduler_version(account: Account) -> StepResult:
    if account.cluster.is_draft:
        return StepResult(StepStatus.FAILED, account.cluster.unfilled, "Send them this message.")
    adapter = schedulers.get(account.cluster.scheduler)
    result = scheduler_calls.ask_scheduler(account, adapter.version_command)
    if result.exit_code:
        return StepResult(
            StepStatus.FAILED,
            f"`{adapter.version_command}` failed: {result.error_text}",
            f"{adapter.title}'s commands must be on the PATH of a login shell. Load their module "
            "in ~/.bash_profile, or ask the administrator whether this is the right scheduler.",
        )
    version = " ".join(shell.decode_output(result.stdout[:200]).split())
    return StepResult(StepStatus.PASSED, f"{adapter.title}: {version}")


def work_directory(account: Account) -> StepResult:
    result = run(
        account,
        f"{enter_workdir(account)} && probe=$(mktemp ./self-test.XXXXXX) || exit\n"
        'head -c 65536 /dev/zero >"$probe"; code=$?; rm -f "$probe"; pwd; exit $code',
    )
    if result.exit_code:
        is_full = re.search("quota|no space", result.error_text, re.I)
        return StepResult(
            StepStatus.FAILED,
            f"Cannot write in {account.work_path}: {result.error_text}",
            _MAKE_ROOM
            if is_full
            else "Set a work directory that you can write to and the compute nodes share.",
        )
    path = shell.decode_output(result.stdout[:1000]).removesuffix("\n")
    if not is_plain(path):
        return StepResult(
            StepStatus.FAILED,
            f"The work directory is {path!r}, and schedulers mishandle some of its characters.",
            "Set a work directory whose path has only letters, digits and . _ + @ - /",
        )
    return StepResult(StepStatus.PASSED, f"{path} is writable.")


def free_space(account: Account) -> StepResult:
    result = run(account, f"{enter_workdir(account)} && stat -f -c '%a %S %c %d' .")
    figures = re.fullmatch(rb"(\d{1,20}) (\d{1,20}) (\d{1,20}) (-?\d{1,20})\n", result.stdout)
    if not figures:
        detail = f"The free space could not be read: {result.error_text}"
        return StepResult(StepStatus.WARNING, detail, "Check it yourself with `df` and `df -i`.")
    blocks, block_size, all_inodes, free_inodes = map(int, figures.groups())
    return rate_free_space(blocks * block_size, free_inodes if all_inodes else None)


def rate_free_space(free: int, inodes: int | None) -> StepResult:
    """`inodes` is None on a file system that does not count them."""
    detail = f"{filesizeformat(free)}{'' if inodes is None else f' and {inodes:,} inodes'} free."
    files = INODES_ADVISED if inodes is None else inodes
    if free < BYTES_NEEDED or files < INODES_NEEDED:
        return StepResult(StepStatus.FAILED, f"Only {detail}", _MAKE_ROOM)
    if free < BYTES_ADVISED or files < INODES_ADVISED:
        return StepResult(StepStatus.WARNING, f"Only {detail}", _MAKE_ROOM)
    return StepResult(StepStatus.PASSED, f"{detail} Your own quota may be smaller.")


def is_plain(path: str) -> bool:
    return bool(re.fullmatch(r"/[A-Za-z0-9._+@/-]*", path))


def enter_workdir(account: Account) -> str:
    word = shell.path(account.work_path)
    return f"mkdir -p {word} && cd {word}"


def run(account: Account, script: str, *, login: bool = False) -> shell.Result:
    login = login or account.work_path.startswith("$")
    return shell.run(pool.connect(account), script, login=login, cap=_CAP)
