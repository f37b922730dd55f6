"""The experiment file's messages name its keys. On a page they name the form's labels."""

import re

from portal.web.form.inputs import INPUTS

_LABELS = {it.key: it.label for it in INPUTS.values() if re.search("[._]", it.key)}
_LABELS |= {key.rpartition(".")[2]: it for key, it in _LABELS.items() if "_" in key.split(".")[-1]}
_LABELS |= {
    "under params": "under Parameters",
    "under env": "under Variables",
    "Set args to": "Set Style of {{args}} to",
    "but hosts names": "but Hosts names",
    "goes in `dir`": "goes in Its folder",
    "use `upload`": "choose Upload",
    "Give min or max": "Choose minimise or maximise",
}
# Text in quotes or braces is the user's own, and so is a message's first word.
_KEY = re.compile(
    rf"""("[^"]*"|\{{\{{.*?\}}\}})|(?<=\s)`?({"|".join(map(re.escape, _LABELS))})`?(?![\w=]|\.\w)"""
)


def for_keys(message: str) -> str:
    return _KEY.sub(lambda found: found[1] or _LABELS[found[2]], message)
