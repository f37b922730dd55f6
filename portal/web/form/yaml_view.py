"""Switch between the inputs and the YAML view."""

import json

from experiments.spec import yaml_writer
from portal.web.form import from_document, to_document
from portal.web.form.inputs import INPUTS, is_active
from portal.web.form.rows import Values
from portal.web.form.to_document import ATTACHED, Document

MAX_REMEMBERED = 100_000  # characters
_SHARED_BY_VIEWS = ("token", "template", "withheld", "template_name", "template_description")


def to_yaml(values: Values, document: Document) -> Values:
    """If the inputs came from YAML and are unchanged, return that text with its comments."""
    text = values.get("yaml") or ""
    earlier = from_document.write(to_document.typed_yaml(values, "yaml", []))
    if repr(to_document.read(earlier)[0]) != repr(document):
        text = yaml_writer.dumps(document)
    inputs = json.dumps({name: it for name, it in values.lists() if _key_of(name)})
    shown = Values({"view": ["yaml"], "yaml": [text], "inputs": [inputs]})
    shown["source"] = values.get("source") or ""
    return _with_shared_values(values, shown)


def to_inputs(values: Values, document: Document) -> Values:
    """Inputs that a choice hides are not in the file, and get back what they held."""
    written = from_document.write(document)
    if values.get("source") == "upload" and written["source"] == "none":
        written["source"] = "upload"  # its files are still to be chosen
    for name, texts in _remembered(values).items():
        if not is_active(_key_of(name), written):
            written.setlist(name, texts)
    if len(text := values.get("yaml") or "") <= MAX_REMEMBERED:
        written["yaml"] = text
    return _with_shared_values(values, written)


def _key_of(name: str) -> str:
    """The key of the experiment file that an input fills, or helps to fill."""
    tables = (key for table, key in ATTACHED.items() if name.startswith(f"{table}_"))
    return INPUTS[name].key if name in INPUTS else next(tables, "")


def _remembered(values: Values) -> dict[str, list[str]]:
    try:
        stored = json.loads(values.get("inputs") or "{}")
        return {name: [*map(str, texts)] for name, texts in stored.items()}
    except (ValueError, TypeError, AttributeError, RecursionError):
        return {}


def _with_shared_values(old: Values, new: Values) -> Values:
    for name in (*_SHARED_BY_VIEWS, "template_shared"):
        new[name] = old.get(name) or ""
    return new
