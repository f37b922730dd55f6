"""Import the folders that a pattern matches on a cluster. A worker lists them."""

import base64
import re
from collections.abc import Collection
from datetime import timedelta
from functools import partial
from typing import Any

from django.contrib.auth.models import User

from clusters import shell
from clusters.models import Request
from clusters.worker import requests
from clusters.worker.requests import RequestError
from experiments import remote
from experiments.errors import ActionError
from experiments.readers.results import configs, files
from experiments.readers.results.files import ResultFile
from experiments.services import outside, submission
from experiments.services.importing import databases, folders
from experiments.spec import SpecError

KIND = "import"
SEARCH_SECONDS = 240
MAX_PATTERN = 1000
MAX_ANSWER = 128 * 2**20

_FILE = re.compile(r"file (\d{1,15}) (\d{1,10}\.\d+) (/.*)", re.ASCII)


def start(user: User, cluster: str, glob: str, name: str = "", project: str = "") -> Request:
    """Raises `SpecError`. The request's result is that of `Imported.to_json`."""
    account = submission.find_account(user, cluster)
    if not glob or len(glob) > MAX_PATTERN or not glob.isprintable():
        why = f"Give a folder or a pattern, such as runs/*, of at most {MAX_PATTERN:,} characters."
        raise SpecError.at("glob", why)
    outside.check_keys(user, name, project)
    return requests.create(account, KIND, {"glob": glob, "name": name, "project": project})


def serve(request: Request) -> dict[str, Any]:
    assert request.account
    given = request.arguments
    try:
        source = _list(request)
        return folders.record(request.account, source, given["name"], given["project"]).to_json()
    except (ActionError, SpecError) as error:
        raise RequestError(str(error)) from None


def _list(request: Request) -> folders.ImportSource:
    assert request.account
    glob = request.arguments["glob"]
    title = f"{request.cluster}:{glob}"
    places = [_from_home(request.account.work_path), _from_home(glob)]
    script = [
        remote.source("outside.sh"),
        remote.source("import.sh"),
        f"qboard_skipped=({shell.join(files.SKIPPED_FOLDERS)})",
        shell.join(["list_results", str(SEARCH_SECONDS), *places, *files.GLOBS]),
    ]
    lines = shell.decode_output(_run(request, script)).split("\n")
    if "done" not in lines:
        raise ActionError(f"Searching {title} took over {SEARCH_SECONDS} s. Name fewer folders.")
    tops = [line[4:] for line in lines if line.startswith("top /")]
    if not tops:
        raise ActionError(f"No folder matches {title}. A relative path starts in your home there.")
    rows = filter(None, map(_FILE.fullmatch, lines))
    found = {row[3]: ResultFile(int(row[1]), float(row[2])) for row in rows}
    wanted = {path: found[path] for path in files.wanted(sorted(found))}
    listing, exported = databases.expand(wanted, partial(_export, request))
    return folders.ImportSource(
        title,
        tops,
        each="literal" not in lines,
        files=listing,
        exported=exported,
        read=partial(_read_configs, request),
        work_path=lines[0].removeprefix("work "),
    )


def _from_home(path: str) -> str:
    return "." + path[1:] if path.partition("/")[0] == "~" else path


def _read_configs(request: Request, paths: Collection[str]) -> dict[str, bytes]:
    if not paths:
        return {}
    script = [remote.source("import.sh"), f"print_configs {configs.MAX_BYTES + 1}"]
    lines = _run(request, script, "".join(f"{path}\n" for path in paths)).splitlines()
    answers = zip(paths, lines, strict=True)
    return {path: base64.b64decode(line) for path, line in answers if line != b"-"}


def _export(request: Request, path: str) -> bytes | None:
    python = '"$(command -v python3 || echo /usr/libexec/platform-python)"'
    words = shell.join(["-I", "-c", remote.source(databases.EXPORTER), "--runs", path])
    text = _run(request, [f"timeout {databases.EXPORT_SECONDS} {python} {words} && echo done"])
    return text if text.endswith(b"done\n") else None


def _run(request: Request, script: list[str], stdin: str = "") -> bytes:
    return shell.run(
        requests.transport(request),
        "\n".join(script),
        stdin=[stdin.encode()],
        timeout=SEARCH_SECONDS + 30,
        cap=MAX_ANSWER,
    ).stdout


requests.register(KIND, serve, timedelta(minutes=15))
