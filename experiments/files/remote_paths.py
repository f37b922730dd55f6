"""Where a run's files are, and how to get at them."""

from django.db.models import QuerySet

from clusters import shell
from clusters.models import Cluster, Request
from clusters.worker import requests
from clusters.worker.requests import RequestError
from experiments import remote
from experiments.errors import ActionError
from experiments.models import Run

MAX_PATH = 4000


def check_path(path: str) -> str:
    """Raises `ValueError` for a path that would leave the run's directory."""
    if not path or len(path) > MAX_PATH or "\0" in path or not is_text(path):
        raise ValueError(f"Give a path of 1 to {MAX_PATH:,} characters, without NUL.")
    if any(part in ("", ".", "..") for part in path.split("/")):
        raise ValueError("Give a path as it is listed, such as 1/model.pt.")
    return path


def is_text(name: str) -> bool:
    """False for the surrogates that stand for bytes which are not UTF-8."""
    return not any("\ud800" <= character <= "\udfff" for character in name)


def create_request(run: Run, kind: str, **arguments: str) -> Request:
    """The caller checks that the submitter is asking."""
    if run.experiment.account.cluster.is_uploads:
        raise ActionError("Its folder was uploaded, so the portal has only its curves and logs.")
    if not (run.started_at and run.experiment.directory):
        raise ActionError("The run has not started, so it has no files.")
    if not _place(run)[0]:
        raise ActionError("The scheduler did not say in which directory the job ran.")
    return requests.create(run.experiment.account, kind, {"run": run.pk, **arguments})


def requests_for(run: Run, kind: str) -> QuerySet[Request]:
    own = Request.objects.filter(account=run.experiment.account_id, kind=kind)
    return own.filter(arguments__run=run.pk)


def run_of(request: Request) -> Run:
    run = Run.objects.restrict(request.user, "operate").filter(pk=request.arguments["run"]).first()
    if run is None:
        raise RequestError("The run no longer exists.")
    return run


def call(request: Request, run: Run, folder: str, words: list[str], cap: int) -> shell.Result:
    """Call a function of `remote/outputs.sh` in a folder of the run."""
    top, own = _place(run)
    enter = shell.join(["enter", top, "/".join(filter(None, [own, folder]))])
    script = "\n".join([remote.source("outputs.sh"), enter, shell.join(words)])
    return shell.run(requests.transport(request), script, timeout=120, cap=cap + 2**20)


def full_path(run: Run, path: str = "") -> str:
    return "/".join([*filter(None, _place(run)), path])


def _place(run: Run) -> tuple[str, str]:
    """A directory below which no link is followed, and the run's folder in it."""
    if run.experiment.is_submitted:
        return run.experiment.directory, str(run.number)
    return run.attempts.values_list("job__work_directory", flat=True).last() or "", ""


def rsync_line(run: Run, path: str = "") -> str:
    """Copies one file, or with no path the run's whole directory."""
    account, source = run.experiment.account, full_path(run, path)
    cluster, flags, target = (
        account.cluster,
        "P" if path else "aP",
        "." if path else f"run-{run.pk}",
    )
    if cluster.transport == Cluster.Transport.LOCAL:
        return shell.join(["rsync", f"-{flags}", source, target])
    ssh = ["-p", str(cluster.port)] if cluster.port != 22 else []
    if cluster.jump_host:
        ssh += ["-J", f"{account.username}@{_bracketed(cluster.jump_host)}:{cluster.jump_port}"]
    options = ["-e", " ".join(["ssh", *ssh])] if ssh else []
    source = f"{account.username}@{_bracketed(cluster.host)}:{source}"
    return shell.join(["rsync", f"-z{flags}s", *options, source, target])


def _bracketed(host: str) -> str:
    return f"[{host}]" if ":" in host else host
