"""A run's files, which a worker lists and fetches while the client polls."""

import secrets
from collections.abc import Iterable
from functools import partial
from pathlib import Path, PurePath

from qboard import polling
from qboard.connection import Connection
from qboard.errors import Invalid, PortalError
from qboard.json_type import Json


def listing(api: Connection, run: int, match: str) -> list[Json]:
    result = wait_for_request(api, api.post(f"runs/{run}/files/", {"match": match}))["result"]
    if not result["complete"]:
        polling.log.warning("Only %d of the run's files are listed.", len(result["files"]))
    return list(result["files"])


def fetch(api: Connection, run: int, path: str, directory: Path) -> Path:
    target = place(directory, path)
    request = wait_for_request(api, api.post(f"runs/{run}/downloads/", {"path": path}))
    if rsync := request["result"].get("rsync"):
        raise PortalError(f"{path} is too big for the portal. Copy it with: {rsync}")
    target.parent.mkdir(parents=True, exist_ok=True)
    save(api.pieces(f"runs/{run}/downloads/{request['id']}/"), target)
    return target


def place(directory: Path, path: str) -> Path:
    """Where a name from a cluster goes. The path must stay inside the directory."""
    parts = path.split("/")
    target = directory.joinpath(*parts)
    is_plain = all(it not in ("", "..") and PurePath(it).name == it for it in parts)
    if (
        "\0" in path
        or not is_plain
        or not target.parent.resolve().is_relative_to(directory.resolve())
    ):
        raise Invalid(f"{path!r} does not lead to a file inside {directory}.")
    return target


def save(pieces: Iterable[bytes], target: Path) -> None:
    """Write the file atomically. A link of that name is replaced, and not followed."""
    draft = target.with_name(f".qboard-{secrets.token_hex(8)}")
    try:
        with draft.open("xb") as file:
            file.writelines(pieces)
        draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(target)) from None
    finally:
        draft.unlink(missing_ok=True)


def wait_for_request(api: Connection, request: Json) -> Json:
    asked = False
    for now in polling.answers(partial(api.get, f"requests/{request['id']}/")):
        if now["finished"]:
            break
        if now["question"] and not asked:
            asked = True
            polling.log.warning("%s asks you to sign in. Answer at %s", now["cluster"], api.url)
    if now["error"] or not now["result"]:
        raise PortalError(now["error"] or f"The request ended as {now['state']}.")
    return now
