"""From what was typed and chosen to an experiment file, and its problems back to the inputs."""

import json
from collections.abc import Iterable
from functools import partial
from typing import Any

from django import forms
from django.contrib.auth.models import User
from django.core.files.uploadedfile import UploadedFile

from experiments import uploads
from experiments.models import Project, Upload
from experiments.spec import Problem, SpecError, attach, bundle, loads
from experiments.spec.limits import MAX_FILE_BYTES
from experiments.views.form import notation
from experiments.views.form.fields import CHOICES, KEYS, Inputs, place_widgets

ATTACHED = ("plan", "space")
_READERS = {"params": notation.read_params, "env": notation.read_variables}
_NEEDED = (
    ("source", "git", "git"),
    ("source", "path", "path"),
    ("program", "candle", "candle_script"),
    ("kind", "plan", "plan"),
    ("kind", "search", "space"),
)
_PREDICATES = ("is ", "must ", "has ", "needs ", "holds ", "asks ")


class SubmissionForm(Inputs):
    def __init__(self, user: User, data: Any = None, files: Any = None, **kwargs: Any) -> None:
        super().__init__(None if data is None else data.copy(), files, **kwargs)
        self.user = user
        self._extra: dict[str, Any] = {}
        accounts = user.accounts.select_related("cluster").prefetch_related(
            "cluster__queues", "cluster__environments"
        )
        self.clusters = {it.cluster.name: it.cluster for it in accounts if not it.forbidden}
        cluster = self.clusters.get(
            self["cluster"].value(), next(iter(self.clusters.values()), None)
        )
        projects = Project.objects.restrict(user, "edit").exclude(private_to=user)
        widgets = place_widgets(cluster) | {
            "cluster": forms.Select(choices=[(it, it) for it in self.clusters]),
            "project": forms.Select(
                choices=[("", "private"), *((it.name,) * 2 for it in projects)]
            ),
        }
        for name, widget in widgets.items():
            # A choice that no longer exists stays in sight, to be refused by name.
            value = self[name].value()
            if value and isinstance(widget, forms.Select) and value not in dict(widget.choices):
                widget.choices = [*widget.choices, (value, value)]
            self.fields[name].widget = widget

    def places(self) -> list[tuple[str, list[str]]]:
        """For each cluster, the inputs that the page puts in when it is chosen."""
        widgets = {name: place_widgets(cluster) for name, cluster in self.clusters.items()}
        return [
            (name, [it.render(key, "", {"id": f"id_{key}"}) for key, it in own.items()])
            for name, own in widgets.items()
        ]

    def kept_code(self) -> Upload | None:
        return uploads.find(self.user, self["upload"].value() or "")

    def kept_names(self) -> dict[str, str]:
        return {it: kept["filename"] for it in ATTACHED if (kept := self._kept(it))}

    def keep_files(self) -> None:
        """No page can refill a file input, so a ticked box carries what was chosen."""
        data: Any = self.data
        for name in ATTACHED:
            if file := self.files.get(f"{name}_file"):
                if (file.size or 0) > MAX_FILE_BYTES:
                    self.add_error(name, f"{file.name} is larger than {MAX_FILE_BYTES >> 20} MB.")
                else:
                    data[f"{name}_kept"] = json.dumps(attach(file.name or name, file.read()))
        if (files := self.files.getlist("files")) and "files" not in self._unused():
            try:
                data["upload"] = str(_store(self.user, files).pk)
            except SpecError as error:
                self.refuse(error.problems)

    def document(self) -> dict[str, Any]:
        """Raises `SpecError`."""
        document: dict[str, Any] = {}
        problems, unused = [], self._unused()
        for name, key in KEYS.items():
            try:
                value = None if name in unused else self._value(name)
            except ValueError as error:
                problems.append(Problem(key, str(error)))
                continue
            if value is not None:
                section, _, last = key.rpartition(".")
                (document.setdefault(section, {}) if section else document)[last] = value
        try:
            text = self["extra"].value() or ""
            self._extra = loads(text) if text.strip() else {}
            _merge(document, self._extra)
        except SpecError as error:
            problems += [Problem("extra", str(it)) for it in error.problems]
        if problems := problems or self._missing(document):
            raise SpecError(problems)
        return document

    def refuse(self, problems: Iterable[Problem]) -> None:
        for problem in problems:
            name, key = self._input_for(problem.field)
            within, message = problem.field.removeprefix(key).lstrip("."), problem.message
            if within:
                message = f"{within}: {message}"
            elif message.startswith(_PREDICATES):
                message = f"This {message}"
            self.add_error(name, message)

    def _unused(self) -> set[str]:
        return {
            name
            for group, choices in CHOICES.items()
            for choice, names in choices.items()
            for name in names
            if self[group].value() in choices and self[group].value() != choice
        }

    def _missing(self, document: dict[str, Any]) -> list[Problem]:
        """A choice whose input is empty would quietly give another experiment than was meant."""
        return [
            Problem(KEYS[name], "is required")
            for group, choice, name in _NEEDED
            if self[group].value() == choice and KEYS[name].partition(".")[0] not in document
        ]

    def _value(self, name: str) -> Any:
        if name == "files":
            return self["upload"].value() or None
        if name in ATTACHED and (kept := self._kept(name)):
            return kept
        text = self[name].value() or ""
        if not text.strip() or text == self.fields[name].initial:
            return None
        if name in ATTACHED:
            return {"filename": name, "text": text}
        return _READERS[name](text) if name in _READERS else text.strip()

    def _kept(self, name: str) -> dict[str, Any] | None:
        try:
            kept = json.loads(self[f"{name}_kept"].value() or "null")
        except (ValueError, RecursionError):
            return None
        return kept if isinstance(kept, dict) and "filename" in kept else None

    def _input_for(self, field: str) -> tuple[str | None, str]:
        """The input that a problem belongs to, and the key that this input stands for."""
        if field == "extra":
            return field, field
        section, _, rest = field.partition(".")
        given = self._extra.get(section)
        if section in self._extra and (
            not (rest and isinstance(given, dict)) or rest.partition(".")[0] in given
        ):
            return "extra", ""
        unused = self._unused()
        shown = {name: key for name, key in KEYS.items() if name not in unused}
        for name, key in shown.items():
            if f"{field}.".startswith(f"{key}."):
                return name, key
        return next((name for name, key in shown.items() if key.startswith(f"{field}.")), None), ""


def _store(user: User, files: list[UploadedFile]) -> Upload:
    named: list[tuple[str, Any]] = [(it.name or "", it.file) for it in files]
    name, file = named[0]
    if len(named) == 1 and bundle.is_archive(name):
        return uploads.store(user, partial(bundle.repack_archive, file, name, drop_top=True))
    return uploads.store(user, partial(bundle.pack_files, named))


def _merge(document: dict[str, Any], extra: dict[str, Any], within: str = "") -> None:
    for key, value in extra.items():
        present = document.setdefault(key, value)
        if present is not value and isinstance(present, dict) and isinstance(value, dict):
            _merge(present, value, f"{within}{key}.")
        elif str(present) != str(value):
            raise SpecError.at(within + key, "is also given above. Remove one of the two")
