"""The inputs as Django fields. They only render: `experiments.spec` validates."""

from typing import Any

from django import forms

from portal.web.form import input_types
from portal.web.form.inputs import GROUPS, INPUTS, OCCASIONS, Input

_HIDDEN = ("token", "view", "template", "withheld", "inputs")
_PLAIN = {"autocapitalize": "off", "spellcheck": "false"}


class _Files(forms.FileInput):
    allow_multiple_selected = True


def build() -> dict[str, forms.Field]:
    def field(label: str, widget: Any, hint: str = "") -> forms.Field:
        return forms.Field(label=label, widget=widget, help_text=hint, required=False)

    def area(rows: int) -> forms.Widget:
        return forms.Textarea({"rows": rows, "wrap": "off", **_PLAIN})

    return {
        **{name: field(it.label, _widget(it), it.hint) for name, it in INPUTS.items()},
        **{
            name: field(label, forms.RadioSelect(choices=list(choices.items())))
            for name, (label, choices) in GROUPS.items()
        },
        **{it: field("", forms.HiddenInput) for it in _HIDDEN},
        "notify_on": field("", forms.CheckboxSelectMultiple(choices=list(OCCASIONS.items()))),
        "files": field(
            "Files, or a zip or tar", _Files, "Without .env, and what .gitignore names."
        ),
        "params": field("Parameters", forms.HiddenInput),
        "plan": field("Plan", forms.HiddenInput),
        "space": field("Search space", forms.HiddenInput),
        "extra": field(
            "Other settings",
            area(4),
            "Keys of the experiment file that have no field above, as YAML.",
        ),
        "yaml": field("Experiment file", area(28), "The same file that qboard submit takes."),
        "template_name": field("Template name", forms.TextInput),
        "template_description": field("Description", forms.TextInput),
        "template_shared": field("For everyone", forms.CheckboxInput({"value": "on"})),
    }


def _widget(given: Input) -> forms.Widget:
    if given.choices:
        return forms.Select(choices=list(given.choices.items()))
    attrs = {"placeholder": given.example, **_PLAIN}
    if given.kind.lines > 1:
        return forms.Textarea({"rows": given.kind.lines, **attrs})
    return forms.TextInput(
        attrs | ({"inputmode": "decimal"} if given.kind is input_types.NUMBER else {})
    )
