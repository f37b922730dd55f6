from functools import cache
from importlib import metadata

from django import template
from django.urls import reverse

register = template.Library()


@register.simple_tag
def plotly_address() -> str:
    return reverse("plotly", args=[plotly_version()])


@cache
def plotly_version() -> str:
    return metadata.version("plotly")
