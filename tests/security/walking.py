"""The whole URL configuration as addresses of real rows, and requests that leave no trace."""

import json
import re
from contextlib import contextmanager
from dataclasses import dataclass
from urllib.parse import urlencode

from django.apps import apps
from django.db import connection, transaction
from django.urls import get_resolver, reverse

from tests.security import rules
from tests.security.world import PRIVATE

# The row that a route's `pk` names, where it is not the one that its name starts with
_ROWS = {
    "api:analysis": "experiment",
    "api:analysis-figure": "experiment",
    "api:experiment-deletion": "ended",
    "api:request-pin": "scan",
    "api:request-adopt": "discovery",
    "experiment-archive": "ended",
    "experiment-delete": "ended",
    "run-rerun": "failed",
}
_FIXED = {rules.FONT: "font-roboto/none.woff2", rules.NO_ROUTE: "api/v1/none/"}


@dataclass(frozen=True)
class Route:
    name: str
    pattern: str
    arguments: tuple

    @property
    def is_admin(self):
        return self.name.startswith("admin:") and self.name not in rules.RULES


def routes(patterns=None, prefix="", namespace=""):
    for it in get_resolver().url_patterns if patterns is None else patterns:
        pattern = prefix + str(it.pattern)
        if hasattr(it, "url_patterns"):
            inner = f"{namespace}{it.namespace}:" if it.namespace else namespace
            yield from routes(it.url_patterns, pattern, inner)
        else:
            name = namespace + (it.name or pattern)
            yield Route(name, pattern, tuple(it.pattern.regex.groupindex))


def addresses(route, world):
    rows, name = world.rows, route.name
    if route.is_admin:
        return [_admin_address(route, rows)]
    if name == route.pattern:
        return ["/" + _FIXED.get(name, name)]
    run, kind = rows["run"].pk, name.removeprefix("api:").partition("-")[0]
    values = {
        "pk": getattr(rows.get(_ROWS.get(name, kind)), "pk", None),
        "file": rows["records" if "records" in name else "log"].pk,
        "log": rows["log"].pk,
        "fetch": rows["fetch"].pk,
        "ids": f"{run},{rows['failed'].pk}",
        "user": "guest",
        "name": "icon_bundle.svg",
        "secret": "wrong",
        "version": "0",
    }
    path = reverse(name, kwargs={it: values[it] for it in route.arguments if it != "rest"})
    return [path + ending for ending in _endings(name, rows)]


def _endings(name, rows):
    """What asks a route for another's rows, where its path does not."""
    run, experiment, search = rows["run"].pk, rows["experiment"].pk, PRIVATE[:-1]
    if name.endswith("-board"):
        return [
            *("", "data/runs", f"experiment/{experiment}/data/plugin/scalars/tags"),
            f"data/plugin/images/individualImage?blob_key={rows['image']}",
            f"data/plugin/timeseries/imageData?imageId={rows['image']}",
        ]
    if name in ("api:overlay", "api:overlay-figure", "api:comparison"):
        return [f"?run={run}"]
    if name in ("api:overlay-points", "api:run-points"):
        line = run if "overlay" in name else rows["run"].series.earliest("pk").pk
        return [f"?line={line}&tag={PRIVATE}/loss"]
    if name in ("api:run-list", "api:job-list", "api:event-list"):
        return ["", f"?experiment={experiment}"]
    return {
        "home": ["", f"?q={search}&archived=all"],
        "compare": [f"?run={run}&q={search}"],
        "run-log-search": [f"?q={search}"],
        "api:experiment-code-file": ["?path=train.py"],
        "api:run-search": [f"?q={search}"],
        "api:experiment-list": ["", f"?search={search}"],
    }.get(name, [""])


def _admin_address(route, rows):
    parts = route.pattern.split("/")
    try:
        first = apps.get_model(*parts[1:3])._default_manager.order_by("pk").last()
    except (LookupError, ValueError):
        first = None
    pk = getattr(first, "pk", 1)
    if model := next((it for it in ("account", "user", "token", "project") if it in parts), None):
        pk = rows[model].pk
    elif "requests" in parts:
        pk = rows["scan"].pk
    path = re.sub(r"\^?\(\?P<.*", "auth/", route.pattern)
    return "/" + re.sub(r"<[\w:]+>", str(pk), path)


def body(route, world):
    """Enough for an action to take effect, were it let through."""
    ticked = [world.rows[it].pk for it in ("failed", "paused")]
    if not route.name.startswith("api:"):
        form = {"run": ticked, "runs": 1, "user": "guest", "role": "editor", "files": "keep"}
        form |= {"project": "~submitter", "name": "new", "notes": "new", "add": "new"}
        return urlencode(form, doseq=True), "application/x-www-form-urlencoded"
    given = {"runs": ticked} if "-runs-" in route.name else {}
    given = {
        "api:experiment-extend": {"runs": 1},
        "api:experiment-detail": {"name": "new"},
        "api:run-detail": {"notes": "new"},
        "api:run-downloads": {"path": "1/other.pt"},
    }.get(route.name, given)
    return json.dumps(given), "application/json"


@contextmanager
def undone():
    with transaction.atomic():
        yield
        transaction.set_rollback(True)


@contextmanager
def writes():
    """The statements that were no reads. Only after one is it worth comparing the tables."""
    seen = []

    def note(execute, sql, *rest):
        if not sql.lstrip("( \n").startswith(("SELECT", "SAVEPOINT", "RELEASE", "ROLLBACK")):
            seen.append(sql)
        return execute(sql, *rest)

    with connection.execute_wrapper(note):
        yield seen


def tables():
    models = apps.get_models(include_auto_created=True)
    return {it: list(it._base_manager.order_by("pk").values_list()) for it in models}


def said(response):
    """All that a reply holds, its headers and cookies too."""
    content = b"".join(response.streaming_content) if response.streaming else response.content
    return f"{response.headers}{response.cookies}{content.decode('latin-1')}"
