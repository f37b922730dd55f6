"""A row of the table of runs. A template would spend most of the page's time on these."""

from collections.abc import Mapping
from html import escape
from typing import Any

from django.utils.safestring import SafeString

from experiments.models import Run
from portal.templatetags.pages import brief, duration, literal, number

MAX_CELL, MAX_REMARK, MAX_TITLE = 40, 90, 500  # characters


def row(run: Run, place: int | None, own: Mapping[str, Any], shown: Mapping[str, bool]) -> str:
    """`own` has the run's values by column, and `shown` whether each column is of numbers."""
    state = "paused" if run.is_paused and run.state == "waiting" else escape(run.state)
    seconds, remark = run.seconds, run.message or run.notes
    label = f'<a href="{escape(run.get_absolute_url())}">{escape(_cut(run.label, MAX_CELL))}</a>'
    cells = [
        f'<td><input type="checkbox" name="run" value="{run.pk}" '
        f'aria-label="Tick {escape(run.label)}"></td>',
        _cell("number muted", str(place or "")),
        f'<td class="short">{label}</td><td><span class="badge {state}">{state}</span></td>',
        _cell("number objective", number(run.objective), run.objective_text),
        *(_value(own, key, is_number) for key, is_number in shown.items()),
        _cell("number muted", "" if seconds is None else duration(seconds)),
        _cell("short muted small", _cut(remark, MAX_REMARK), remark),
    ]
    return SafeString(f'<tr id="run-{run.pk}">{"".join(cells)}</tr>')


def _value(own: Mapping[str, Any], key: str, is_number: bool) -> str:
    classes = "number" if is_number else "short"
    if key not in own:
        return _cell(f"{classes} muted", "\N{EN DASH}")
    return _cell(classes, _cut(brief(own[key]), MAX_CELL), literal(own[key]))


def _cell(classes: str, text: str, full: str = "") -> str:
    title = f' title="{escape(_cut(full, MAX_TITLE))}"' if full and full != text else ""
    return f'<td class="{classes}"{title}>{escape(text)}</td>'


def _cut(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[: most - 1]}…"
