"""Advice names the keys of the experiment file. On a page it names the form's labels."""

import re

from django import template

from portal.web.form.inputs import INPUTS

register = template.Library()

_LABELS = {it.key: f"“{it.label}”" for it in INPUTS.values()}
# A key that is an ordinary word counts only in backticks, and a model's name is a usual parameter.
_REPLACEMENTS = {
    spelling: label
    for key, label in _LABELS.items()
    for last in [key.rpartition(".")[2]]
    for spelling in (f"`{key}`", key, last)
    if re.search("[`._]", spelling) and spelling != "model_name"
} | {
    "under params": "under Parameters",
    "under env": f"under {_LABELS['env']}",
    "Set args to": f"Set {_LABELS['args']} to",
    "but hosts names": f"but {_LABELS['resources.hosts']} names",
    "goes in `dir`": f"goes in {_LABELS['candle.dir']}",
    "use `upload`": "choose Upload",
    "as `script`": "as a “Batch script”",
    "use env": f"use {_LABELS['env']}",
    "under resources": "under “Resources for each run”",
    "Give min or max": "Choose minimise or maximise",
}
_KEYS = "|".join(map(re.escape, _REPLACEMENTS))
# Text in quotes or braces is the user's own, and so is a message's first word.
_KEY = re.compile(rf"""("[^"]*"|\{{\{{.*?\}}\}})|(?<=\s)({_KEYS})(?![\w=]|\.\w)""")
_SCRIPT_KEY = re.compile(r"write `script: [^`]*` in place of command")


@register.filter("with_labels")
def for_keys(message: str) -> str:
    message = _SCRIPT_KEY.sub("choose “Batch script” in the form", message)
    return _KEY.sub(lambda found: found[1] or _REPLACEMENTS[found[2]], message)
