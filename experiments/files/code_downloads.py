"""Downloads of frozen code. Unless `is_exact`, credentials are masked."""

import tempfile
from io import BytesIO
from typing import IO

from django.http import FileResponse, Http404

from experiments.errors import ActionError
from experiments.files import frozen_code
from experiments.models import Experiment


def file(experiment: Experiment, path: str, *, is_exact: bool) -> FileResponse:
    found = (frozen_code.listing(experiment) or {}).get(path)
    if found is None:
        raise Http404
    if found.why_unreadable:
        raise ActionError(found.why_unreadable)
    if not is_exact and frozen_code.is_compiled(path):
        raise ActionError("Only the submitter gets compiled Python, which may hold credentials.")
    data = frozen_code.read(experiment, [path])[path]
    data = data if is_exact else frozen_code.masked(experiment, data)
    name = "".join(it if it.isprintable() else "_" for it in path.rpartition("/")[2])
    return _attachment(BytesIO(data), name)


def archive(experiment: Experiment, *, is_exact: bool) -> FileResponse:
    out = tempfile.TemporaryFile()  # noqa: SIM115
    try:
        frozen_code.write_archive(experiment, out, is_exact=is_exact)
    except BaseException:
        out.close()
        raise
    out.seek(0)
    return _attachment(out, f"experiment-{experiment.pk}-code.tar.gz")


def _attachment(data: IO[bytes], name: str) -> FileResponse:
    kind = "application/octet-stream"
    return FileResponse(data, as_attachment=True, filename=name, content_type=kind)
