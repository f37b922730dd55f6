"""What the submission form's templates need."""

from typing import Any

from django import template
from django.utils.html import format_html

register = template.Library()


@register.simple_tag
def shown_if(form: Any, name: str, choices: str) -> str:
    """The attributes of a part that belongs to some of an input's choices."""
    hidden = "" if form.values.get(name) in choices.split() else " hidden"
    return format_html('data-if="{}" data-is="{}"{}', name, choices, hidden)


@register.simple_tag
def open_if_used(form: Any, names: str) -> str:
    return "open" if form.has_any(names.split()) else ""
