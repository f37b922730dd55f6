"""Importing folders of results, from a cluster or from this machine."""

import os
import re
import socket
import tempfile
from collections.abc import Sequence

from qboard import accounts
from qboard.connection import Connection
from qboard.errors import Invalid
from qboard.json_type import Json

Folders = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]

_ON_CLUSTER = re.compile(r"([\w-]+):(.*)", re.DOTALL)


def start(api: Connection, source: Folders, name: str | None, project: str | None) -> Json:
    """The `experiment`'s id, and how many runs were `added` and `updated`. They are then read."""
    texts = [
        os.fspath(it) for it in ([source] if isinstance(source, str | os.PathLike) else source)
    ]
    options = {"name": name or "", "project": project or ""}
    if not (texts and all(texts)):
        raise Invalid("Give CLUSTER:GLOB, or folders on this machine.")
    remote = [
        found
        for text in texts
        if (found := _ON_CLUSTER.fullmatch(text))
        and not (os.path.splitdrive(text)[0] or os.path.exists(text))
    ]
    if not remote:
        return _upload(api, texts, options)
    if len(texts) > 1:
        raise Invalid("Give one CLUSTER:GLOB at a time, in quotes.")
    request = api.post("imports/", {"cluster": remote[0][1], "glob": remote[0][2], **options})
    return dict(accounts.follow(api, request, accounts.ask_user)["result"])


def _upload(api: Connection, texts: list[str], options: Json) -> Json:
    from qboard import local_folders

    tops, each = local_folders.expand(texts)
    with tempfile.TemporaryFile() as archive:
        names = local_folders.pack(tops, archive)
        fields = {"machine": socket.gethostname(), "folders": "\n".join(names), "each": each}
        return api.post_file("imports/archive/", ("results.tar.gz", archive), options | fields)
