"""Between the inputs and the YAML view."""

from experiments.views.form import reading, writing, yaml_text
from experiments.views.form.reading import Document
from experiments.views.form.rows import Values

MAX_REMEMBERED = 100_000  # characters
_OF_THE_PAGE = ("token", "template", "withheld", "template_name", "template_description")


def to_yaml(values: Values, document: Document) -> Values:
    """YAML that the inputs came from returns with its comments, unless they were changed."""
    text = values.get("yaml") or ""
    earlier = writing.write(reading.typed_yaml(values, "yaml", []))
    if repr(reading.read(earlier)[0]) != repr(document):
        text = yaml_text.dumps(document)
    return _carried(values, Values({"view": ["yaml"], "yaml": [text]}))


def to_inputs(values: Values, document: Document) -> Values:
    written = writing.write(document)
    if len(text := values.get("yaml") or "") <= MAX_REMEMBERED:
        written["yaml"] = text
    return _carried(values, written)


def _carried(old: Values, new: Values) -> Values:
    for name in (*_OF_THE_PAGE, "template_shared"):
        new[name] = old.get(name) or ""
    return new
