"""Download responses that the pages, the admin and the API share."""

import csv
from typing import Any

from django.contrib.auth.models import User
from django.http import HttpResponse, StreamingHttpResponse
from django.shortcuts import get_object_or_404
from django.utils.http import content_disposition_header

from experiments.files import logs
from experiments.models import Run, Stream
from experiments.queries.node_hours import table, used_table


def log(run: Run, pk: int) -> StreamingHttpResponse:
    stream = get_object_or_404(logs.of_run(run), pk=pk)
    part = f"rank-{stream.rank}" if stream.kind == Stream.Kind.LOG else stream.kind.split("_")[0]
    attempt = f"attempt-{stream.attempt.number}-" if stream.attempt else ""
    response = StreamingHttpResponse(logs.whole(stream), content_type="text/plain; charset=utf-8")
    name = f"run-{run.pk}-{attempt}{part}.log"
    response["Content-Disposition"] = content_disposition_header(True, name) or "attachment"
    return response


def node_hours(user: User, period: dict[str, Any]) -> HttpResponse:
    response = HttpResponse(
        content_type="text/csv; charset=utf-8",
        headers={"Content-Disposition": 'attachment; filename="node-hours.csv"'},
    )
    csv.writer(response).writerows((used_table if period.get("usage") else table)(user, period))
    return response
