"""Freeze each new experiment's code on the cluster, even while its runs wait their turn."""

import json
import re
from collections.abc import Iterator

from clusters.shell import Result, join, quote, readable
from experiments import jobscript, progress, remote
from experiments.engine.lease import Cycle
from experiments.models import Event, Experiment, Upload
from experiments.spec.bundle import MAX_CODE_BYTES
from experiments.states import Reason, RunState

SLOWEST_UPLOAD = 200_000  # bytes a second that a deadline allows for
ANY_PATH = re.compile("/[^\ufffd]+")
PLAIN_PATH = re.compile(r"/[A-Za-z0-9._+@/-]+")


def freeze(cycle: Cycle) -> None:
    for experiment in cycle.experiments().filter(directory="", reason=""):
        upload = experiment.upload
        if upload and not upload.archive.storage.exists(upload.archive.name):
            _fail(cycle, experiment, Reason.CODE, "The upload is missing from the portal's files.")
            continue
        result = cycle.run(
            _script(cycle, experiment),
            stdin=_archive(upload),
            login=True,
            timeout=120 + (upload.archive.size / SLOWEST_UPLOAD if upload else 0),
            cap=2**20,
        )
        _apply(cycle, experiment, result)


def _script(cycle: Cycle, experiment: Experiment) -> str:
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
    else:
        last = f"freeze_now {MAX_CODE_BYTES} {'upload' if code else 'none'}"
    enter = "enter " + quote(f"{cycle.account.work_path.rstrip('/')}/{experiment.key}")
    return "\n".join([remote.source("freeze.sh"), enter, *(f"put {join(f)}" for f in files), last])


def _archive(upload: Upload | None) -> Iterator[bytes]:
    if upload:
        with upload.archive.open("rb") as archive:
            yield from archive.chunks(2**18)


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
