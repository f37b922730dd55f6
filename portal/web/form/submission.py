"""The submission form: its values, its choices for one user, and its errors."""

import re
from collections.abc import Collection, Iterable, Iterator
from typing import Any

from django import forms
from django.contrib.auth.models import User

from clusters.text import CURLY_QUOTES
from experiments.files import uploads
from experiments.models import Project, Upload
from experiments.spec import Problem
from portal.web.form import cells, cluster_inputs, error_mapping, fields, rows, to_document
from portal.web.form.inputs import DEFAULTS, INPUTS
from portal.web.form.rows import InputError, Values

_TABLES = ("params", "plan", "space")
_TYPOGRAPHIC_CHARACTERS = {
    f"[{CURLY_QUOTES}]": "curly quotes, which bash does not take for quotes",
    r"(?<!\S)[\u2013\u2014]\w": "a long dash where an option's -- may be meant",
    "\u00a0": "a no-break space, which bash does not take for a space",
}


class SubmissionForm(forms.Form):
    def __init__(self, user: User, values: Values, input_errors: Iterable[InputError] = ()) -> None:
        for name, choice in DEFAULTS.items():
            values.setdefault(name, choice)
        super().__init__(values)
        self.user, self.values, self.fields = user, values, fields.build()
        self.input_errors: list[InputError] = []
        self.code_note = ""  # what became of the files that this request brought
        accounts = user.accounts.select_related("cluster").prefetch_related(
            "environments", "cluster__queues", "cluster__environments"
        )
        self.accounts = {it.cluster.name: it for it in accounts if not it.forbidden}
        self._offer_choices()
        self.add_input_errors(input_errors)

    def _offer_choices(self) -> None:
        typed = self.values.get("cluster") or next(iter(self.accounts), "")
        spellings = {name.lower(): name for name in self.accounts}
        cluster = typed if typed in self.accounts else spellings.get(typed.lower(), typed)
        self.values["cluster"] = cluster
        projects = Project.objects.restrict(self.user, "edit").exclude(private_to=self.user)
        names = [("", "private"), *((it.name, it.name) for it in projects)]
        widgets = cluster_inputs.widgets(self.accounts.get(cluster)) | {
            "cluster": forms.Select(choices=[(it, it) for it in self.accounts]),
            "project": forms.Select(choices=names),
        }
        for name in INPUTS:
            widget = self.fields[name].widget = widgets.get(name, self.fields[name].widget)
            # A choice that does not exist stays selected, so that the error can name it.
            value = self.values.get(name)
            if value and isinstance(widget, forms.Select) and value not in dict(widget.choices):
                widget.choices = [*widget.choices, (value, value)]

    def document(
        self, *, complete: bool = True, optional: Collection[InputError] = ()
    ) -> to_document.Document:
        """The experiment file, without the inputs that cannot be parsed. Those get errors."""
        document, input_errors = to_document.read(self.values)
        self.add_input_errors(input_errors)
        if complete:
            taken = {_field(it) for it in self.input_errors}
            missing = to_document.missing(self.values, document)
            self.add_input_errors(
                it for it in missing if it.input not in taken and it not in optional
            )
        return document

    def add_input_errors(self, input_errors: Iterable[InputError]) -> None:
        for it in input_errors:
            name = "files" if it.input == "upload" else it.input
            input_error = InputError(name, error_mapping.sentence(it.message), it.index)
            self.input_errors.append(input_error)
            self.add_error(_field(input_error) or None, input_error.message)

    def add_spec_problems(self, problems: Iterable[Problem]) -> None:
        """Skip problems that only follow from an unparsed input being absent from the file."""
        failed_fields = {_field(it) for it in self.input_errors}
        lacks_names = failed_fields & {*_TABLES, "extra", "candle_script", "script"}
        relevant = (it for it in problems if not (lacks_names and it.field == "command"))
        found = (error_mapping.map_to_input(problem, self.values) for problem in relevant)
        self.add_input_errors(it for it in found if _field(it) not in failed_fields)

    def error_summary(self) -> list[dict[str, Any]]:
        labels = {name: it.label for name, it in self.fields.items()} | {"files": "Code"}
        return [
            vars(it) | {"field": _field(it), "label": labels.get(_field(it))}
            for it in self.input_errors
        ]

    def advice(self, document: to_document.Document) -> Iterator[str]:
        for pattern, what in _TYPOGRAPHIC_CHARACTERS.items():
            if re.search(pattern, str(document.get("setup", ""))):
                yield f"The set-up has {what}."
        withheld = (self.values.get("withheld") or "").split()
        if unset := [it for it in withheld if to_document.get(document, f"env.{it}") is None]:
            yield f"The original also set {', '.join(unset)}. Give your own values under Variables."

    def inputs_by_cluster(self) -> list[tuple[str, list[str]]]:
        """For each cluster, the inputs that the page puts in when it is chosen."""
        widgets = {name: cluster_inputs.widgets(account) for name, account in self.accounts.items()}
        return [
            (name, [it.render(key, "", {"id": f"id_{key}"}) for key, it in own.items()])
            for name, own in widgets.items()
        ]

    def stored_upload(self) -> Upload | None:
        return uploads.find(self.user, self.values.get("upload") or "")

    def kept(self) -> dict[str, dict[str, str]]:
        found = {name: to_document.kept(self.values, name) for name in to_document.ATTACHED}
        return {
            name: {"json": self.values.get(f"{name}_kept") or "", "about": _about(value)}
            for name, value in found.items()
            if value is not None
        }

    def params_rows(self) -> list[dict[str, str]]:
        return rows.table(self.values, "params", rows.PARAMS) or [{}]

    def space_rows(self) -> list[dict[str, str]]:
        return rows.table(self.values, "space", rows.SPACE) or [{}]

    def plan_table(self) -> dict[str, Any]:
        names, runs = rows.plan_table(self.values)
        if not runs:
            names = names or ["", ""]
            runs = [("", [""] * len(names))] * 2
        return {"names": names, "runs": runs}

    def has_any(self, names: list[str]) -> bool:
        """Whether one of the inputs has a value or an error."""
        return any(
            name in self.errors
            or self.values.get(f"{name}_kept")
            or cells.trimmed(self.values.get(name) or "")
            not in ("", INPUTS[name].default if name in INPUTS else DEFAULTS.get(name))
            for name in names
        )


def _field(input_error: InputError) -> str:
    table = input_error.input.partition("_")[0]
    return table if table in _TABLES else input_error.input


def _about(kept: object) -> str:
    if isinstance(kept, dict) and isinstance(kept.get("filename"), str):
        return str(kept["filename"])
    if isinstance(kept, dict | list):
        return f"the {len(kept):,} entries that the YAML view shows"
    return str(kept)
