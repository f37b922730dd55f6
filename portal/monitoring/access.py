"""A log line for each request, without its query."""

import logging
import time

from django.http import HttpRequest, HttpResponse

from portal.proxy import PROBES, View

log = logging.getLogger("portal.access")


def access_log_middleware(get_response: View) -> View:
    def middleware(request: HttpRequest) -> HttpResponse:
        started = time.monotonic()
        response = get_response(request)
        is_routine = request.path_info in PROBES and response.status_code == 200
        level = logging.DEBUG if is_routine else logging.INFO
        if log.isEnabledFor(level):
            # `request.user` would ask the database, which may be what has failed.
            user = vars(request).get("user")
            user = getattr(user, "_wrapped", user)
            facts = {
                "method": request.method,
                "path": request.path,
                "status": response.status_code,
                "milliseconds": round((time.monotonic() - started) * 1000),
                "client": request.META.get("REMOTE_ADDR"),
                "user": getattr(user, "username", "") or None,
            }
            log.log(level, "%s %r %s", request.method, request.path, facts["status"], extra=facts)
        return response

    return middleware
