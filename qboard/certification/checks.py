"""The checks. Each is an experiment that needs only bash, and a test of how its runs ended.

A run comes as the REST API gives it, with the `lines` of its logs and its `metrics`.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from qboard.certification.results import FAILED, PASSED, Result, failure
from qboard.certification.settings import Settings
from qboard.json_type import Json

STARTED = "certify: started"
_WHERE = 'echo "certify: rank $QBOARD_RANK on $(uname -n)"'
_OVERRUN = 600  # seconds past its walltime that a site may let a job go on

_MPI_REMEDY = (
    "mpirun must be able to start processes on the job's other nodes. Use an MPI that was built "
    "for this scheduler, or let users ssh between their job's nodes. Flags that the site's MPI "
    "needs go into the environment's launcher_args."
)
LAUNCHERS = {
    "mpirun": _MPI_REMEDY,
    "srun": "Try `srun hostname` in a job of your own. Flags that the site needs, such as "
    "--mpi=pmix, go into the environment's launcher_args.",
    "horovodrun": "Except under PBS, horovodrun needs ssh without a password between a job's "
    "nodes. Where the site forbids that, start Horovod programs with the mpirun launcher.",
    "torchrun": "torchrun's agents are started with the scheduler's remote shell, and meet at a "
    "port from 20000 to 31999 of the job's first node. Check that both are allowed.",
    "aprun": "Try `aprun hostname` in a job of your own. Flags that the site needs go into the "
    "environment's launcher_args.",
}


@dataclass(frozen=True)
class Check:
    name: str
    experiment: Callable[[Settings], tuple[str, Json]]  # its command, and other keys
    judge: Callable[[Settings, list[Json]], Result]
    is_cancelled: bool = False  # once it has printed STARTED


def _job(settings: Settings) -> tuple[str, Json]:
    command = f"""\
for name in {" ".join(LAUNCHERS)}; do
  if command -v $name >/dev/null; then echo "certify: found $name"; fi
done
if command -v mpiexec >/dev/null; then echo "certify: found mpirun"; fi
echo '{{"step": 1, "loss": 0.25}}' >>"$QBOARD_METRICS"
{_WHERE}
exit 3"""
    return command, {}


def _judge_job(settings: Settings, runs: list[Json]) -> Result:
    [run] = runs
    remedy = "Run `qboard accounts test CLUSTER`, which says what the login or the job lacks."
    if (run["reason"], run["exit_code"]) != ("exit_code", 3):
        return failure(run, remedy)
    if not (places := _places(run)) or run["metrics"].get("loss") != [0.25]:
        remedy = "Choose a work directory that the login node and the compute nodes share."
        return Result(FAILED, "It ran, but its log or its metric did not come back.", remedy)
    return Result(PASSED, f"It ran on {places[0][1]}. Its log, metric and exit code came back.")


def installed_launchers(run: Json) -> list[str]:
    return [name for name in LAUNCHERS if f"certify: found {name}" in run["lines"]]


def _launch(launcher: str, settings: Settings) -> tuple[str, Json]:
    shape = {"nodes": settings.nodes, "ranks_per_node": 2 if settings.nodes == 1 else 1}
    return _WHERE, {"launcher": launcher, "resources": shape}


def _judge_launch(launcher: str, settings: Settings, runs: list[Json]) -> Result:
    [run] = runs
    if run["state"] != "succeeded":
        return failure(run, LAUNCHERS[launcher])
    places = _places(run)
    detail = "It started " + (", ".join(f"rank {it} on {host}" for it, host in places) or "nothing")
    if [rank for rank, _ in places] != list(range(max(settings.nodes, 2))):
        remedy = "Each rank should start once. Check that the environment has only one MPI."
        return Result(FAILED, f"{detail}.", remedy)
    if len({host for _, host in places}) != settings.nodes:
        return Result(FAILED, f"{detail}, and not on {settings.nodes} nodes.", _spread(settings))
    return Result(PASSED, f"{detail}.")


def _packing(settings: Settings) -> tuple[str, Json]:
    plan = [{"code": 3 * (number == 1)} for number in range(2 * settings.nodes)]
    pack = {"nodes": settings.nodes, "runs_per_node": 1, "walltime": f"{settings.usual}s"}
    keys = {"plan": plan, "pack": pack, "resources": {"walltime": f"{settings.usual // 3}s"}}
    return f"{_WHERE}; sleep 3; exit {{{{code}}}}", keys


def _judge_packing(settings: Settings, runs: list[Json]) -> Result:
    remedy = (
        "A packed job starts runs on its other nodes with the scheduler's own command: srun, "
        "pbs_tmrsh, pbsdsh or qrsh -inherit. Check that jobs find it and may use it."
    )
    for run in runs:
        expected = ("failed", 3) if run["params"]["code"] else ("succeeded", 0)
        if (run["state"], run["exit_code"]) != expected:
            return failure(run, remedy)
    jobs = {attempt["job"] for run in runs for attempt in run["attempts"]}
    hosts = sorted({host for run in runs for _, host in _places(run)})
    where = " and ".join(hosts)
    if len(jobs) != 1:
        return Result(FAILED, f"{len(runs)} runs took {len(jobs)} jobs, and not one.", remedy)
    if len(hosts) != settings.nodes:
        detail = f"A job of {settings.nodes} nodes had its runs only on {where}."
        return Result(FAILED, detail, _spread(settings))
    return Result(PASSED, f"One job ran {len(runs)} runs on {where}, and a crash stopped no other.")


def _cancel(settings: Settings) -> tuple[str, Json]:
    return f"echo {STARTED}; sleep {settings.usual + _OVERRUN}", {}


def _judge_cancel(settings: Settings, runs: list[Json]) -> Result:
    [run] = runs
    remedy = "Check that scancel or qdel ends a job of yours when you run it on the login node."
    if run["state"] != "cancelled":
        return failure(run, remedy)
    if not run["seconds"] or run["seconds"] >= settings.usual:
        return Result(FAILED, "The job went on until its walltime had passed.", remedy)
    return Result(PASSED, f"A running job was ended {run['seconds']:.0f} s after its start.")


def _walltime(settings: Settings) -> tuple[str, Json]:
    return f"sleep {settings.short + _OVERRUN}", {"resources": {"walltime": f"{settings.short}s"}}


def _judge_walltime(settings: Settings, runs: list[Json]) -> Result:
    [run] = runs
    if run["state"] == "succeeded":
        detail = f"A job ran {_OVERRUN} s past its walltime, and nothing ended it."
        return Result(FAILED, detail, "Ask the site to enforce walltimes.")
    if run["reason"] != "walltime":
        remedy = (
            "The scheduler did not say that the walltime ended the job. Ask the site to keep ended "
            "jobs: accounting in Slurm and Grid Engine, job_history_enable in PBS Pro, "
            "keep_completed in Torque."
        )
        return failure(run, remedy)
    return Result(PASSED, f"A job was ended at its walltime of {settings.short} s, and says so.")


def _continuation(settings: Settings) -> tuple[str, Json]:
    command = """\
if [ -e checkpoint ]; then echo "certify: resumed"; exit 0; fi
trap 'touch checkpoint; exit 0' USR1
while sleep 1; do :; done"""
    continuation = {"max_attempts": 2, "warning": settings.short // 2}
    return command, {"continuation": continuation, "resources": {"walltime": f"{settings.short}s"}}


def _judge_continuation(settings: Settings, runs: list[Json]) -> Result:
    [run] = runs
    if run["state"] != "succeeded" or "certify: resumed" not in run["lines"]:
        remedy = (
            "The run must get its warning before the walltime ends, and then a second job. Check "
            "that the queue allows another job, and that a job's start-up takes under "
            f"{settings.short // 2} s."
        )
        return failure(run, remedy)
    return Result(PASSED, "A run was warned, saved a checkpoint, and resumed in a second job.")


def _places(run: Json) -> list[tuple[int, str]]:
    found = (re.fullmatch(r"certify: rank (\d+) on (\S+)", line) for line in run["lines"])
    return sorted((int(it[1]), it[2]) for it in found if it)


def _spread(settings: Settings) -> str:
    return {
        "gridengine": "Set the cluster's option mpi_pe to a parallel environment that spreads its "
        "slots over hosts, such as one with the allocation rule $round_robin.",
        "pbspro": "Set the cluster's option place to scatter.",
        "torque": "Ask the site for JOBNODEMATCHPOLICY EXACTNODE in Maui or Moab.",
    }.get(settings.scheduler, "Look for directives or launcher flags that change the placement.")


JOB = Check("job", _job, _judge_job)
CHECKS = {
    check.name: check
    for check in (
        JOB,
        *(Check(it, partial(_launch, it), partial(_judge_launch, it)) for it in LAUNCHERS),
        Check("packing", _packing, _judge_packing),
        Check("cancel", _cancel, _judge_cancel, is_cancelled=True),
        Check("walltime", _walltime, _judge_walltime),
        Check("continuation", _continuation, _judge_continuation),
    )
}
