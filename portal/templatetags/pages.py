"""Template filters and tags that format values."""

import json
import re
from collections.abc import Iterable
from datetime import datetime
from html import escape
from typing import Any

from django import forms, template
from django.urls import reverse
from django.utils import dateformat, timezone
from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString

register = template.Library()

_UNITS = ((86400, "d"), (3600, "h"), (60, "min"), (1, "s"))


@register.filter
def number(value: float | str | None) -> str:
    if value is None or value == "":
        return "\N{EN DASH}"
    return f"{float(value):.6g}".replace("nan", "NaN")


@register.filter
def literal(value: object) -> str:
    """A parameter in full."""
    if type(value) in (int, float):  # most of a table's cells
        return repr(value)
    return value if isinstance(value, str) and value else json.dumps(value, ensure_ascii=False)


@register.filter
def brief(value: object) -> str:
    """A parameter in a table's cell."""
    return number(value) if isinstance(value, float) else literal(value)


@register.filter
def duration(seconds: float | None) -> str:
    """The largest unit and the one below it, as in `2 h 5 min`."""
    if seconds is None:
        return "\N{EN DASH}"
    left = max(int(seconds), 0)
    parts: list[str] = []
    for size, unit in _UNITS:
        count, left = divmod(left, size)
        if count or parts:
            parts.append(f"{count} {unit}" if count else "")
    return " ".join(parts[:2]).strip() or "0 s"


@register.filter
def ago(moment: datetime) -> str:
    """How long ago, or after a day the date. The exact time shows on hovering."""
    local, seconds = timezone.localtime(moment), (timezone.now() - moment).total_seconds()
    if seconds < 86400:
        text = " ".join([*duration(seconds).split()[:2], "ago"])
    else:
        text = dateformat.format(local, "j M Y")
    exact = dateformat.format(local, "Y-m-d H:i:s T")
    return format_html('<time datetime="{}" title="{}">{}</time>', local.isoformat(), exact, text)


@register.filter
def with_code(text: str) -> str:
    """Wrap text between backticks in <code>."""
    parts = re.findall(r"(.*?)(?:`([^`]+)`|\Z)", text, re.DOTALL)
    pairs = ((plain, code and format_html("<code>{}</code>", code)) for plain, code in parts)
    return format_html_join("", "{}{}", pairs)


@register.filter
def table_cells(cells: Iterable[tuple[str, str, str]]) -> str:
    """(classes, text, title) as <td>. A template loop over 500 cells doubles a page's time."""
    each = (
        f'<td class="{classes}" title="{title and escape(title)}">{escape(text)}</td>'
        for classes, text, title in cells
    )
    return SafeString("".join(each))


@register.filter
def run_rows(rows: Iterable[Any]) -> str:
    """The table's rows of single runs, in a fifth of a template's time."""
    address, found = reverse("run", args=[0]).removesuffix("0/"), []
    for row in rows:
        pk, label, state = row.run.pk, escape(row.run.label), row.state
        title = f' title="{label}"' * (row.label != row.run.label)
        found.append(
            f'<tr id="run-{pk}">'
            f'<td><input type="checkbox" name="run" value="{pk}" aria-label="Tick {label}"></td>'
            f'<td class="number muted">{row.place}</td>'
            f'<td class="short"><a href="{address}{pk}/"{title}>{escape(row.label)}</a></td>'
            f'<td><span class="badge {state}">{state}{" early" * (state == "stopped")}</span></td>'
            f"{table_cells(row.cells)}</tr>\n"
        )
    return SafeString("".join(found))


@register.simple_tag(takes_context=True)
def hidden_query_fields(context: template.RequestContext, names: str) -> str:
    """Hidden fields that keep these query parameters when a form is sent."""
    address = context.request.GET
    pairs = ((name, value) for name in names.split() for value in address.getlist(name))
    return format_html_join("", '<input type="hidden" name="{}" value="{}">', pairs)


@register.inclusion_tag("includes/fields.html")
def inputs(form: forms.Form, names: str, *, wide: bool = False) -> dict[str, object]:
    return {"fields": [form[name] for name in names.split()], "wide": wide}
