"""Copy each new experiment's code to the cluster, even if its runs must still wait.

Before a rerun, the same step checks that code, and restores it if a purge has damaged it.
"""

import json
import re
from dataclasses import replace

from django.db.models import Q

from clusters import shell
from clusters.errors import CommandInterrupted
from clusters.shell import Result, decode_output, join
from experiments import remote
from experiments.engine.lease import Cycle
from experiments.files import code_copies, uploads
from experiments.jobscript import rendering
from experiments.models import Event, EventKind, Experiment, variables
from experiments.models.states import Reason, RunState
from experiments.services import cloning, transitions
from experiments.spec import SpecError
from experiments.spec.bundle import MAX_CODE_BYTES

UPLOAD_PART_BYTES = 8 * 2**20  # sent in one cycle, so that a big upload delays no other work
TIMEOUT = 300
STEP_SECONDS = 15  # after which the other experiments wait for the next cycle
MAX_COPIES_TRIED = 5  # other experiments with the same code, from which it can be restored
ANY_PATH = re.compile("/[^\ufffd]+")
DISK_FULL = re.compile("No space left|quota exceeded")
HASH = re.compile("[0-9a-f]{64}")
PLAIN_PATH = re.compile(r"/[A-Za-z0-9._+@/-]+")


def freeze(cycle: Cycle) -> None:
    due = Q(directory="") | Q(needs_code_check=True)
    new = cycle.experiments().filter(due, reason="").select_related("upload")
    began, interruption = cycle.elapsed, None
    for experiment in sorted(new, key=lambda one: _upload_size(one) > UPLOAD_PART_BYTES):
        try:
            with cycle.isolate_errors(experiment):
                _freeze(cycle, experiment)
        except CommandInterrupted as error:
            if interruption:  # a second one: the cluster is at fault, not one experiment
                raise
            began, interruption = cycle.elapsed, error
        if cycle.elapsed - began > STEP_SECONDS:
            cycle.schedule_next()
            break
    if interruption:
        raise interruption


def _freeze(cycle: Cycle, experiment: Experiment) -> None:
    if variables.are_unreadable(experiment.spec.env):
        with cycle.write():
            transitions.set_wait_reason(experiment, Reason.SETUP, variables.KEY_CHANGED)
        return
    if experiment.directory and not _is_damaged(cycle, experiment):
        return
    size = _upload_size(experiment)
    if experiment.upload and not size:
        _fail(cycle, experiment, Reason.CODE, "The upload is missing from the portal's files.")
        return
    if size > UPLOAD_PART_BYTES and not _send_next_part(cycle, experiment, size):
        return
    small_upload = _upload_part(experiment, 0) if size <= UPLOAD_PART_BYTES else b""
    try:
        script = f"{_install_commands(experiment)}\n{_snapshot_command(experiment)}"
    except SpecError as error:
        _fail(cycle, experiment, Reason.CODE, str(error))
        return
    script += f"\n{code_copies.send_command(experiment)}"
    result = _run(cycle, experiment, script, small_upload, login=True)
    report, _, copy = result.stdout.partition(b"\0")
    _apply_result(cycle, experiment, replace(result, stdout=report))
    if copy and experiment.code_hash:
        code_copies.keep_sent(experiment, copy)


def _send_next_part(cycle: Cycle, experiment: Experiment, size: int) -> bool:
    """Send one part of a big upload. Returns whether the cluster now has all of it."""
    result = _run(cycle, experiment, f"received {experiment.freeze_tries} {size}")
    if result.stdout.strip().isdigit() and (start := int(result.stdout)) < size:
        result = _run(cycle, experiment, f"receive {start}", _upload_part(experiment, start))
        cycle.schedule_next()
        if (sent := start + UPLOAD_PART_BYTES) < size and not result.exit_code:
            message = f"Its code is being sent: {sent >> 20} of {size >> 20} MB."
            with cycle.write():
                transitions.set_wait_reason(experiment, Reason.FREEZING, message)
            return False
    if result.exit_code:
        _fail_to_write(cycle, experiment, result)
        return False
    return True


def _is_damaged(cycle: Cycle, experiment: Experiment) -> bool:
    """Whether the frozen code must be restored. Also replaces qboard's own missing files."""
    result = _run(
        cycle, experiment, f"{_install_commands(experiment)}\ncheck {experiment.freeze_tries}"
    )
    match decode_output(result.stdout).splitlines():
        case ["damaged", *recorded]:
            known = uploads.content_hash(experiment.upload) if experiment.upload else ""
            experiment.code_hash = experiment.code_hash or known or "".join(recorded)
            if HASH.fullmatch(experiment.code_hash):
                return True
            _fail(cycle, experiment, Reason.CODE, "The frozen code is gone. Clone the experiment.")
        case _:
            _apply_result(cycle, experiment, result, is_check=True)
    return False


def _run(
    cycle: Cycle, experiment: Experiment, script: str, data: bytes = b"", *, login: bool = False
) -> Result:
    directory = experiment.expected_directory
    script = "\n".join([remote.source("freeze.sh"), f"enter {shell.path(directory)}", script])
    login = login or directory.startswith("$")
    cap = code_copies.MAX_SENT_BYTES
    return cycle.run(script, stdin=[data], login=login, timeout=TIMEOUT, cap=cap)


def _install_commands(experiment: Experiment) -> str:
    spec = experiment.spec
    public = {key: value for key, value in experiment.document.items() if key != "env"}
    files = [(f"bin/{name}", "444", remote.source(name)) for name in remote.INSTALLED]
    files += [
        ("layout", "444", f"{experiment.layout_version}\n"),
        ("env.sh", "400", rendering.private_variables(spec)),
        ("experiment.json", "444", json.dumps(public, indent=2) + "\n"),
    ]
    if spec.plan_parameters:
        rows = (json.dumps({"id": run.label, **run.params}) for run in experiment.runs.all())
        files.append(("plan.txt", "444", "\n".join(rows) + "\n"))
    # Once it is frozen, jobs may be reading these files, so only snapshot.sh may be replaced.
    only_if_missing = {
        name for name, *_ in files if experiment.directory and name != "bin/snapshot.sh"
    }
    return "\n".join(
        f"{'put_missing' if it[0] in only_if_missing else 'put'} {join(it)}" for it in files
    )


def _snapshot_command(experiment: Experiment) -> str:
    """The command that makes code/. Raises `SpecError`."""
    code, wanted = experiment.spec.code, experiment.code_hash
    start = f"freeze_in_background {experiment.freeze_tries}"
    if code and code.git:
        source = ["git", code.git, experiment.commit or code.ref or ""]
    elif code and code.path:
        wanted, source = _path_source(experiment, code.path)
    elif _upload_size(experiment) > UPLOAD_PART_BYTES:
        source = ["parts"]
    else:
        start, source = "freeze_now", ["upload" if code else "none"]
    return f"{start} {MAX_CODE_BYTES} {join([wanted, *source])}"


def _path_source(experiment: Experiment, path: str) -> tuple[str, list[str]]:
    """The hash that the code must have, if any, and where to look for it."""
    if experiment.directory:
        same = experiment.account.experiments.filter(code_hash=experiment.code_hash)
        copies = same.order_by("-pk").values_list("directory", flat=True)[:MAX_COPIES_TRIED]
        return experiment.code_hash, ["path", *(f"{it}/code" for it in copies), path]
    original = cloning.check_original(experiment.account.user, experiment.spec)
    if original is None:
        return "", ["path", path]
    if not original.code_hash:
        return "", ["snapshot", original.directory]
    return original.code_hash, ["path", f"{original.directory}/code", path]


def _upload_size(experiment: Experiment) -> int:
    try:
        return int(experiment.upload.archive.size) if experiment.upload else 0
    except FileNotFoundError:
        return 0


def _upload_part(experiment: Experiment, start: int) -> bytes:
    if experiment.upload is None:
        return b""
    with experiment.upload.archive.open("rb") as archive:
        archive.seek(start)
        return bytes(archive.read(UPLOAD_PART_BYTES))


def _apply_result(
    cycle: Cycle, experiment: Experiment, result: Result, *, is_check: bool = False
) -> None:
    usable = ANY_PATH if cycle.cluster.scheduler == "direct" else PLAIN_PATH
    match decode_output(result.stdout).splitlines():
        case ["frozen", *_] if experiment.directory:
            experiment.needs_code_check = False
            with cycle.write():
                experiment.save(update_fields=["needs_code_check", "code_hash"])
                if not is_check:
                    message = "The frozen code was damaged, and has been restored."
                    Event.record(experiment, EventKind.FROZEN, message)
        case ["frozen", directory, code_hash, *commit] if usable.fullmatch(directory):
            experiment.directory, experiment.commit = directory, "".join(commit)[:64]
            experiment.code_hash = code_hash if HASH.fullmatch(code_hash) else ""
            with cycle.write():
                experiment.save(update_fields=["directory", "commit", "code_hash"])
                message = f"{directory} {experiment.commit}".strip()
                Event.record(experiment, EventKind.FROZEN, message)
        case ["frozen", directory, *_]:
            advice = "Choose a work directory of letters, digits and ._+@/- alone."
            _fail(cycle, experiment, Reason.WORKDIR, f"Schedulers mishandle {directory}. {advice}")
        case ["pending"]:
            with cycle.write():
                transitions.set_wait_reason(
                    experiment, Reason.FREEZING, "The cluster is fetching the code."
                )
            cycle.schedule_next(cycle.elapsed + cycle.cluster.file_interval)
        case ["code"]:
            _fail(
                cycle,
                experiment,
                Reason.CODE,
                f"{_failure_message(experiment)} {result.error_text}",
            )
        # With no room even for qboard's own scripts, the size of the code is not at fault.
        case ["workdir"] if DISK_FULL.search(result.error_text):
            message = f"Waiting for room in {cycle.account.work_path}. {result.error_text}"
            with cycle.write():
                transitions.set_wait_reason(experiment, Reason.WORKDIR, message)
            cycle.schedule_next(cycle.cluster.poll_interval)
        case _:
            _fail_to_write(cycle, experiment, result)


def _failure_message(experiment: Experiment) -> str:
    if experiment.directory:
        return "The frozen code is damaged, and could not be restored."
    if (code := experiment.spec.code) and code.frozen_by:
        return f"The code of experiment {code.frozen_by} could not be copied."
    return "The code could not be copied to the cluster."


def _fail_to_write(cycle: Cycle, experiment: Experiment, result: Result) -> None:
    message = f"Cannot write in {cycle.account.work_path}. {result.error_text}"
    _fail(cycle, experiment, Reason.WORKDIR, message)


def _fail(cycle: Cycle, experiment: Experiment, reason: Reason, message: str) -> None:
    with cycle.write():
        experiment.refresh_from_db()
        transitions.halt(experiment, reason, message, RunState.FAILED)
