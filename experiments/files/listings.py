"""The list of a run's files."""

import re
from datetime import UTC, datetime
from typing import Any

from clusters import shell
from clusters.models import Request
from clusters.worker import requests
from clusters.worker.requests import RequestError
from experiments.files import remote_paths
from experiments.models import Run

KIND = "files"
MAX_FILES = 1000
MAX_BYTES = 4 * 2**20
MAX_MATCH = 200

_ENTRY = re.compile(rb"(\d{1,18}) (-?\d{1,10})\S* \./(.+)", re.DOTALL)


def start(run: Run, match: str = "") -> Request:
    return remote_paths.create_request(run, KIND, match=match)


def latest(run: Run) -> Request | None:
    return remote_paths.requests_for(run, KIND).last()


def list_files(request: Request) -> dict[str, Any]:
    run = remote_paths.run_of(request)
    literal = re.sub(r"[][*?\\]", r"\\\g<0>", request.arguments["match"])
    result = remote_paths.call(request, run, "", ["list_files", literal, str(MAX_BYTES)], MAX_BYTES)
    if result.exit_code:
        raise RequestError(f"{remote_paths.full_path(run)} cannot be listed: {result.error_text}.")
    *entries, unfinished = result.stdout.split(b"\0")
    pairs = zip(entries[::2], entries[1::2], strict=False)
    files = [_file(found, link) for entry, link in pairs if (found := _ENTRY.fullmatch(entry))]
    files.sort(key=lambda file: (file["path"].count("/"), file["path"]))
    cut = bool(unfinished) or len(result.stdout) == MAX_BYTES or len(files) > MAX_FILES
    return {"files": sorted(files[:MAX_FILES], key=lambda file: file["path"]), "complete": not cut}


def _file(found: re.Match[bytes], link: bytes) -> dict[str, Any]:
    is_text = remote_paths.is_text(found[3].decode(errors="surrogateescape"))
    return {
        "path": shell.decode_output(found[3]),
        "size": int(found[1]),
        "modified": datetime.fromtimestamp(int(found[2]), UTC).isoformat(),
        "link": shell.decode_output(link) or None,
        "fetchable": is_text and not link,
    }


requests.register(KIND, list_files)
