"""Read uploaded files into the form's values, since a page cannot refill a file input."""

from functools import partial
from typing import Any

from django.contrib.auth.models import User
from django.core.files.uploadedfile import UploadedFile
from django.utils.datastructures import MultiValueDict

from clusters.text import decode
from experiments.files import uploads
from experiments.models import Upload
from experiments.spec import SpecError, attach, bundle
from experiments.spec.limits import MAX_FILE_BYTES
from portal.web.form import from_document
from portal.web.form.inputs import is_active
from portal.web.form.rows import InputError, Values
from portal.web.form.to_document import ATTACHED


def read_into(
    user: User, values: Values, files: MultiValueDict[str, UploadedFile]
) -> list[InputError]:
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
    if (code := files.getlist("files")) and is_active("code.upload", values):
        try:
            values["upload"] = str(_store(user, code).pk)
        except SpecError as error:
            input_errors += [InputError("files", problem.message) for problem in error.problems]
    return input_errors


def _store(user: User, files: list[UploadedFile]) -> Upload:
    named: list[tuple[str, Any]] = [(it.name or "", it.file) for it in files]
    name, file = named[0]
    if len(named) == 1 and bundle.is_archive(name):
        return uploads.store(user, partial(bundle.repack_archive, file, name, drop_top=True))
    return uploads.store(user, partial(bundle.pack_files, named))
