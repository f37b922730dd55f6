"""Plotly's script, served from the installed Python package."""

import gzip
import json
import re
from functools import cache
from importlib import resources

from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.views.decorators.http import require_safe

from portal.templatetags.charts import plotly_address, plotly_version

# Plotly adds <style> elements, which the CSP forbids, unless elements with their ids exist. The
# rules that its SVG charts need are in our stylesheet.
_STYLE_ID = re.compile(rb'getElementById\("([0-9a-f]{64})"\)')
_RESERVE_IDS = """for (const id of %s) document.head.append(
  Object.assign(document.createElement("template"), { id, className: "no-inline-styles" }));
"""


@require_safe
def script(request: HttpRequest, version: str) -> HttpResponse:
    if version != plotly_version():  # a page from before an upgrade
        return HttpResponseRedirect(plotly_address())
    response = HttpResponse(content_type="text/javascript; charset=utf-8")
    if "gzip" in request.headers.get("Accept-Encoding", ""):
        response.content, response["Content-Encoding"] = _compressed(), "gzip"
    else:
        response.content = gzip.decompress(_compressed())
    response["Cache-Control"] = "private, max-age=31536000, immutable"
    response["Vary"] = "Accept-Encoding"
    request.session.accessed = False  # prevents `Vary: Cookie`, which would defeat caching
    return response


@cache
def _compressed() -> bytes:
    library = (resources.files("plotly") / "package_data" / "plotly.min.js").read_bytes()
    ids = ["plotly.js-style-global", *(found.decode() for found in _STYLE_ID.findall(library))]
    return gzip.compress((_RESERVE_IDS % json.dumps(ids)).encode() + library, 6)
