"""TensorBoard's WSGI application: one for the process, serving every board."""

import argparse
import io
from contextlib import suppress
from functools import cache
from typing import Any

import orjson
from django.http import HttpRequest, HttpResponse
from tensorboard import assets, plugin_util
from tensorboard.backend import application, json_util
from tensorboard.plugins.core.core_plugin import CorePluginLoader
from tensorboard.plugins.distribution.distributions_plugin import DistributionsPlugin
from tensorboard.plugins.histogram.histograms_plugin import HistogramsPlugin
from tensorboard.plugins.image.images_plugin import ImagesPlugin
from tensorboard.plugins.metrics.metrics_plugin import MetricsPlugin
from tensorboard.plugins.scalar.scalars_plugin import ScalarsPlugin
from tensorboard.plugins.text.text_plugin import TextPlugin
from werkzeug.test import run_wsgi_app

from portal.tensorboard import hparams
from portal.tensorboard.provider import StoreProvider

# An image in a text summary would be fetched from wherever the summary says, and TensorBoard's
# cleaner lets some `javascript:` links through.
plugin_util._ALLOWED_TAGS.remove("img")
plugin_util._ALLOWED_ATTRIBUTES.clear()

# No cookie or token, and no Tensorboard-Experiment-Id, with which Time Series' routes are 404.
_FORWARDED_KEYS = ("REQUEST_METHOD", "QUERY_STRING", "CONTENT_TYPE", "SERVER_NAME", "SERVER_PORT")

_cleanse = json_util.Cleanse


def _cleanse_if_needed(answer: Any, encoding: str = "utf-8") -> Any:
    """TensorBoard walks every point in Python for NaN and bytes, which orjson finds much faster."""
    with suppress(orjson.JSONEncodeError):
        if b"null" not in orjson.dumps(answer):  # orjson writes NaN and infinity as null
            return answer
    return _cleanse(answer, encoding)


json_util.Cleanse = _cleanse_if_needed


@cache
def _application() -> Any:
    core, parser = CorePluginLoader(), argparse.ArgumentParser()
    core.define_flags(parser)
    # Listed by hand: the default list loads third-party plugins, and some that open files.
    plugins = [
        *(core, MetricsPlugin, ScalarsPlugin, ImagesPlugin, DistributionsPlugin),
        *(HistogramsPlugin, TextPlugin, hparams.HParamsLoader),
    ]
    return application.TensorBoardWSGIApp(
        parser.parse_args([]), plugins, StoreProvider(), assets.get_default_assets_zip_provider()
    )


def call(request: HttpRequest, path: str, *, compressed: bool = True) -> HttpResponse:
    """TensorBoard's whole answer for `path`, as if it were mounted at the root."""
    environ = {name: request.META.get(name, "") for name in _FORWARDED_KEYS} | {
        "SCRIPT_NAME": "",
        "PATH_INFO": f"/{path}",
        "CONTENT_LENGTH": str(len(request.body)),
        "HTTP_ACCEPT_ENCODING": request.headers.get("Accept-Encoding", "") if compressed else "",
        "wsgi.input": io.BytesIO(request.body),
        "wsgi.url_scheme": request.scheme,
    }
    body, status, headers = run_wsgi_app(_application(), environ, buffered=True)
    response = HttpResponse(b"".join(body), status=int(status[:3]), headers=dict(headers))
    del response["Content-Length"], response["Expires"]
    return response
