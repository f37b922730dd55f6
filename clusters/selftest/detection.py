"""Finds a new cluster's scheduler, queues and work directory, as part of its first self-test."""

import re
from contextlib import suppress
from dataclasses import asdict

from django.core.exceptions import ValidationError
from django.db import transaction

from clusters import schedulers, shell
from clusters.connections import scheduler_calls
from clusters.errors import ClusterError
from clusters.models import Account, Cluster
from clusters.models.site import lines
from clusters.schedulers import QueueInfo, Scheduler, SchedulerUnavailable
from clusters.selftest import probes
from clusters.selftest.steps import StepResult, StepStatus
from clusters.worker import discovery

# Seconds. A single machine has no scheduler to overload, and no NFS to wait for.
_DIRECT_PACE = {"poll_interval": 5, "grace_period": 10}
_QUEUES_SHOWN = 10

# Prints a work directory with more room than a home has, if the site has one. A directory on the
# login node's own disk will not do, since compute nodes do not see it.
_FIND_SCRATCH = """\
is_shared() {
  [[ $1 == /* && -d $1 && -w $1 ]] || return
  [[ $(stat -c %d "$1") == "$(stat -c %d "$HOME")" ]] ||
    [[ ! $(stat -f -c %T "$1") =~ ^(ext|xfs|btrfs|zfs|tmpfs|overlay) ]]
}
for name in SCRATCH WORK; do
  if [[ ${!name} =~ ^[A-Za-z0-9._+@/-]+$ && ${!name} != /tmp/* ]] && is_shared "${!name}"; then
    echo "\\$$name/qboard"
    exit
  fi
done
if is_shared "/scratch/$USER"; then echo '/scratch/{user}/qboard'; fi"""

# Prints what shows that the host belongs to a cluster, although no scheduler's command works.
_FIND_SIGNS = """\
ls -d /etc/slurm{,-llnl}/slurm.conf /etc/pbs.conf /var/spool/torque/server_name \\
  /{opt,cm/shared/apps}/{slurm,pbs,pbspro,sge} "$SGE_ROOT"/*/common/act_qmaster 2>/dev/null
module -t avail 2>&1 | grep -iE '^(slurm|sge|uge|gridengine|openpbs|pbs|pbspro|torque|cobalt)\\b' |
  sed 's/^/the module /'"""


def describe_cluster(account: Account, wanted: str) -> StepResult:
    """Store what the login node has. `wanted` names the scheduler, if somebody has chosen one."""
    cluster = account.cluster
    try:
        adapter, queues = _find_scheduler(account, wanted or cluster.scheduler)
    except SchedulerUnavailable as error:
        remedy = (
            "If it is down, try again later. If it needs a module, load that in ~/.bash_profile."
        )
        if cluster.own_ssh:
            remedy += " For a machine that has none, connect with --scheduler direct."
        return StepResult(StepStatus.FAILED, str(error), remedy)
    if adapter.name == cluster.scheduler:
        _adopt(cluster, queues)
        return _summary(account, adapter)
    fields: dict[str, object] = {"scheduler": adapter.name}
    if adapter.name == "direct":
        fields |= {"slots": _count_cpus(account), **_DIRECT_PACE}
    else:
        fields |= {it: getattr(Cluster(), it) for it in ("slots", *_DIRECT_PACE)}
    if not cluster.scheduler:
        fields["workdir"] = _find_scratch(account) or cluster.workdir
    with transaction.atomic():
        Cluster.objects.filter(pk=cluster.pk).update(**fields)
        cluster.refresh_from_db()
        cluster.queues.all().delete()
        _adopt(cluster, queues)
    return _summary(account, adapter, is_guess=not wanted)


def _find_scheduler(account: Account, wanted: str) -> tuple[Scheduler, list[QueueInfo]]:
    """The first that is installed and answers. Slurm comes first, as it may imitate PBS."""
    problems = []
    for adapter in map(schedulers.get, [wanted] if wanted else schedulers.NAMES):
        if not (wanted or _is_installed(account, adapter)):
            continue
        try:
            command = adapter.routed(lines(account.cluster.directives)).queues_command
            answer = scheduler_calls.scheduler_output(account, command)
            return adapter, adapter.parse_queues(*answer)
        except (SchedulerUnavailable, ClusterError) as error:
            problems.append(f"{adapter.title} does not list its queues: {error}")
    signs = b"" if problems else probes.run(account, _FIND_SIGNS, login=True).stdout[:300]
    if found := ", ".join(shell.decode_output(signs).splitlines()):
        problems.append(f"No scheduler's commands work in a login shell, but there is {found}.")
    if problems:  # jobs must not land on a login node because its scheduler is out of reach
        raise SchedulerUnavailable("\n".join(problems))
    return schedulers.get("direct"), []


def _is_installed(account: Account, adapter: Scheduler) -> bool:
    if not adapter.version_pattern:
        return False
    result = scheduler_calls.ask_scheduler(account, adapter.version_command)
    printed = shell.decode_output(result.stdout)
    return not result.exit_code and bool(re.search(adapter.version_pattern, printed, re.M))


def _adopt(cluster: Cluster, queues: list[QueueInfo]) -> None:
    for queue in queues[: discovery.MAX_QUEUES]:
        with suppress(ValidationError):  # no job could name such a queue
            discovery.adopt_queues(cluster, [asdict(queue)])


def _count_cpus(account: Account) -> int:
    count = probes.run(account, "getconf _NPROCESSORS_ONLN").stdout.strip()
    return int(count) if re.fullmatch(rb"[1-9]\d{0,5}", count) else 1


def _find_scratch(account: Account) -> str:
    found = shell.decode_output(probes.run(account, _FIND_SCRATCH, login=True).stdout).strip()
    return found if re.fullmatch(r"(\$[A-Z]+|/scratch/\{user\})/qboard", found) else ""


def _summary(account: Account, adapter: Scheduler, *, is_guess: bool = False) -> StepResult:
    cluster = account.cluster
    if adapter.name == "direct":
        detail = f"No scheduler: jobs run on {cluster.host} itself, on up to {cluster.slots} CPUs."
        how = (
            "connect again with --scheduler" if cluster.own_ssh else "choose it in the admin panel"
        )
        remedy = f"If it has a scheduler, load that one's module in ~/.bash_profile, and {how}."
        if is_guess:
            return StepResult(StepStatus.WARNING, detail, remedy)
        return StepResult(StepStatus.PASSED, detail)
    names = [f"{it}{' (default)' * it.is_default}" for it in cluster.queues.all()]
    more = f" and {len(names) - _QUEUES_SHOWN} more" if len(names) > _QUEUES_SHOWN else ""
    queues = ", ".join(names[:_QUEUES_SHOWN]) or "none"
    return StepResult(StepStatus.PASSED, f"{adapter.title}. Queues: {queues}{more}.")
