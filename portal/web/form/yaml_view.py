"""Switch between the inputs and the YAML view."""

from experiments.spec import yaml_writer
from portal.web.form import from_document, to_document
from portal.web.form.rows import Values
from portal.web.form.to_document import Document

MAX_REMEMBERED = 100_000  # characters
_SHARED_BY_VIEWS = ("token", "template", "withheld", "template_name", "template_description")


def to_yaml(values: Values, document: Document) -> Values:
    """If the inputs came from YAML and are unchanged, return that text with its comments."""
    text = values.get("yaml") or ""
    earlier = from_document.write(to_document.typed_yaml(values, "yaml", []))
    if repr(to_document.read(earlier)[0]) != repr(document):
        text = yaml_writer.dumps(document)
    return _with_shared_values(values, Values({"view": ["yaml"], "yaml": [text]}))


def to_inputs(values: Values, document: Document) -> Values:
    written = from_document.write(document)
    if len(text := values.get("yaml") or "") <= MAX_REMEMBERED:
        written["yaml"] = text
    return _with_shared_values(values, written)


def _with_shared_values(old: Values, new: Values) -> Values:
    for name in (*_SHARED_BY_VIEWS, "template_shared"):
        new[name] = old.get(name) or ""
    return new
