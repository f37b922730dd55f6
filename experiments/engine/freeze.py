"""Freeze each new experiment's code on the cluster, even while its runs wait their turn."""

import json
import re

from clusters.errors import CommandInterrupted
from clusters.shell import Result, join, quote, readable
from experiments import jobscript, progress, remote
from experiments.engine.lease import Cycle
from experiments.models import Event, Experiment
from experiments.spec.bundle import MAX_CODE_BYTES
from experiments.states import Reason, RunState

PART = 8 * 2**20  # of an upload in one cycle, so that a big one holds up no other work
TIMEOUT = 300
SECONDS = 15  # after which the other experiments wait for the next cycle
ANY_PATH = re.compile("/[^\ufffd]+")
DISK_FULL = re.compile("No space left|quota exceeded")
PLAIN_PATH = re.compile(r"/[A-Za-z0-9._+@/-]+")


def freeze(cycle: Cycle) -> None:
    new = cycle.experiments().filter(directory="", reason="").select_related("upload")
    began, interruption = cycle.elapsed, None
    for experiment in sorted(new, key=lambda one: _size(one) > PART):
        try:
            with cycle.apart(experiment):
                _freeze(cycle, experiment)
        except CommandInterrupted as error:
            if interruption:  # the cluster is at fault, then, and not one experiment
                raise
            began, interruption = cycle.elapsed, error
        if cycle.elapsed - began > SECONDS:
            cycle.again()
            break
    if interruption:
        raise interruption


def _freeze(cycle: Cycle, experiment: Experiment) -> None:
    size = _size(experiment)
    if experiment.upload and not size:
        _fail(cycle, experiment, Reason.CODE, "The upload is missing from the portal's files.")
        return
    if size > PART:
        result = _run(cycle, experiment, f"received {experiment.freeze_tries} {size}")
        if result.stdout.strip().isdigit() and (start := int(result.stdout)) < size:
            result = _run(cycle, experiment, f"receive {start}", _part(experiment, start))
            cycle.again()
            if start + PART < size and not result.exit_code:
                message = f"Its code is being sent: {(start + PART) >> 20} of {size >> 20} MB."
                with cycle.write():
                    progress.hold_back(experiment, Reason.FREEZING, message)
                return
        if result.exit_code:
            _apply(cycle, experiment, result)
            return
    whole = _part(experiment, 0) if size <= PART else b""
    result = _run(cycle, experiment, _script(experiment), whole, login=True)
    # With no room even for qboard's own scripts, the disk is at fault and not the size of the code.
    if result.stdout.strip() == b"workdir" and DISK_FULL.search(result.complaint):
        message = f"Waiting for room in {cycle.account.work_path}. {result.complaint}"
        with cycle.write():
            progress.hold_back(experiment, Reason.WORKDIR, message)
        cycle.again(cycle.cluster.poll_interval)
    else:
        _apply(cycle, experiment, result)


def _run(
    cycle: Cycle, experiment: Experiment, script: str, data: bytes = b"", *, login: bool = False
) -> Result:
    enter = "enter " + quote(f"{cycle.account.work_path.rstrip('/')}/{experiment.key}")
    script = "\n".join([remote.source("freeze.sh"), enter, script])
    return cycle.run(script, stdin=[data], login=login, timeout=TIMEOUT, cap=2**20)


def _script(experiment: Experiment) -> str:
    spec, code = experiment.spec, experiment.spec.code
    public = {key: value for key, value in experiment.document.items() if key != "env"}
    files = [(f"bin/{name}", "444", remote.source(name)) for name in remote.INSTALLED]
    files += [
        ("layout", "444", f"{experiment.layout_version}\n"),
        ("env.sh", "400", jobscript.private_variables(spec)),
        ("experiment.json", "444", json.dumps(public, indent=2) + "\n"),
    ]
    if spec.plan_parameters:
        rows = (json.dumps({"id": run.label, **run.params}) for run in experiment.runs.all())
        files.append(("plan.txt", "444", "\n".join(rows) + "\n"))
    apart = f"freeze_apart {experiment.freeze_tries} {MAX_CODE_BYTES}"
    if code and code.git:
        last = f"{apart} git {join([code.git, code.ref or ''])}"
    elif code and code.path:
        last = f"{apart} path {quote(code.path)}"
    elif _size(experiment) > PART:
        last = f"{apart} parts"
    else:
        last = f"freeze_now {MAX_CODE_BYTES} {'upload' if code else 'none'}"
    return "\n".join([*(f"put {join(file)}" for file in files), last])


def _size(experiment: Experiment) -> int:
    try:
        return int(experiment.upload.archive.size) if experiment.upload else 0
    except FileNotFoundError:
        return 0


def _part(experiment: Experiment, start: int) -> bytes:
    if experiment.upload is None:
        return b""
    with experiment.upload.archive.open("rb") as archive:
        archive.seek(start)
        return bytes(archive.read(PART))


def _apply(cycle: Cycle, experiment: Experiment, result: Result) -> None:
    usable = ANY_PATH if cycle.cluster.scheduler == "direct" else PLAIN_PATH
    match readable(result.stdout).splitlines():
        case ["frozen", directory, *commit] if usable.fullmatch(directory):
            experiment.directory, experiment.commit = directory, "".join(commit)[:64]
            with cycle.write():
                experiment.save(update_fields=["directory", "commit"])
                message = f"{directory} {experiment.commit}".strip()
                Event.objects.create(experiment=experiment, kind="frozen", message=message)
        case ["frozen", directory, *_]:
            advice = "Choose a work directory of letters, digits and ._+@/- alone."
            _fail(cycle, experiment, Reason.WORKDIR, f"Schedulers mishandle {directory}. {advice}")
        case ["pending"]:
            with cycle.write():
                progress.hold_back(experiment, Reason.FREEZING, "The cluster is fetching the code.")
            cycle.again(cycle.elapsed + cycle.cluster.file_interval)
        case ["code"]:
            message = f"The code could not be frozen. {result.complaint}"
            _fail(cycle, experiment, Reason.CODE, message)
        case _:
            message = f"Cannot write in {cycle.account.work_path}. {result.complaint}"
            _fail(cycle, experiment, Reason.WORKDIR, message)


def _fail(cycle: Cycle, experiment: Experiment, reason: Reason, message: str) -> None:
    with cycle.write():
        experiment.refresh_from_db()
        progress.halt(experiment, reason, message, RunState.FAILED)
