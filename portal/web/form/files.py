"""Read uploaded files into the form's values, since a page cannot refill a file input."""

from functools import partial
from typing import IO, Any

from django.contrib.auth.models import User
from django.core.files.uploadedfile import UploadedFile
from django.utils.datastructures import MultiValueDict

from clusters.text import decode
from experiments.files import uploads
from experiments.models import Upload
from experiments.spec import attach, bundle
from experiments.spec.limits import MAX_FILE_BYTES
from portal.web.form import from_document
from portal.web.form.rows import InputError, Values
from portal.web.form.to_document import ATTACHED

_NAMES_SHOWN = 5


def read_into(values: Values, files: MultiValueDict[str, UploadedFile]) -> list[InputError]:
    input_errors = []
    for name in ATTACHED:
        for file in files.getlist(f"{name}_file")[:1]:
            if (file.size or 0) > MAX_FILE_BYTES:
                cause = f"{file.name} is larger than {MAX_FILE_BYTES >> 20} MB"
                input_errors.append(InputError(name, cause))
            else:
                from_document.fill(values, name, attach(file.name or name, file.read()))
    for file in files.getlist("script_file")[:1]:
        try:
            values["script"], values["script_name"] = (
                decode(file.read(MAX_FILE_BYTES + 1)),
                file.name or "",
            )
        except ValueError as error:
            input_errors.append(InputError("script", f"{file.name}: {error}"))
    return input_errors


def store_code(user: User, values: Values, files: list[UploadedFile]) -> str:
    """Returns what it did. Loose files join the code that is already there. Raises `SpecError`."""
    named: list[tuple[str, Any]] = [(it.name or "", it.file) for it in files]
    name, file = named[0]
    changes: list[str] = []
    if len(named) == 1 and bundle.is_archive(name):
        upload = uploads.store(user, partial(bundle.repack_archive, file, name, drop_top=True))
    elif earlier := uploads.find(user, values.get("upload") or ""):
        upload = uploads.store(user, partial(_replace, earlier, named, changes))
    else:
        upload = uploads.store(user, partial(bundle.pack_files, named))
    values["upload"] = str(upload.pk)
    return " ".join(changes) or f"Uploaded {_listed([name for name, _ in named])}."


def _replace(
    earlier: Upload, named: list[tuple[str, Any]], changes: list[str], out: IO[bytes]
) -> bundle.BundleInfo:
    with earlier.archive.open("rb") as archive:
        info, replaced, added = bundle.replace_files(archive, named, out)
    done = {"Replaced": replaced, "Added": added}
    changes += [f"{verb} {_listed(names)}." for verb, names in done.items() if names]
    changes.append("The other files stay.")
    return info


def _listed(names: list[str]) -> str:
    more = len(names) - _NAMES_SHOWN
    return ", ".join(names[:_NAMES_SHOWN]) + f" and {more:,} more" * (more > 0)
