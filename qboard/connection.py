"""Requests to the REST API: what is tried again, and how each failure is worded."""

import ipaddress
import json
import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import IO, Any

import httpx

from qboard import polling
from qboard.errors import Invalid, PortalError, Refused, Unavailable
from qboard.json_type import Json

PAGE_SIZE = 1000
_TIMEOUT = httpx.Timeout(60, connect=10)
_POST_TIMEOUT = httpx.Timeout(300, connect=10)  # a big upload is checked before the portal answers
_POST_PAUSES = (0.5, 1, 2, 4, 8)
_GATEWAY = (502, 503, 504)
_NEVER_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError)
_LONGEST_WAIT, _WAITS = 120, 30  # for status 429


class _ResponseLost(Unavailable):
    """The request may have arrived."""


class Connection:
    def __init__(self, url: str, token: str) -> None:
        if not (token.isascii() and token.isalnum()):
            raise PortalError("That is not an API token: a token has only letters and digits.")
        self.url = url
        try:
            self._http = httpx.Client(
                base_url=f"{url}/api/v1/",
                headers={"Authorization": f"Bearer {token}"},
                timeout=_TIMEOUT,
                trust_env=not is_loopback(url),  # a site's proxy would get the token
            )
        except (ValueError, ImportError, OSError, httpx.InvalidURL) as error:
            raise PortalError(f"The proxy or certificate variables are unusable: {error}") from None

    def close(self) -> None:
        self._http.close()

    def get(self, route: str, /, **query: Any) -> Json:
        return self.call("GET", route, None, query)

    def post(self, route: str, body: Json | None = None) -> Json:
        return self.call("POST", route, body, {})

    def call(self, method: str, route: str, body: Json | None, query: Json) -> Json:
        content = None if body is None else json.dumps(body)
        headers = {} if body is None else {"Content-Type": "application/json"}
        return self._object(self._send(method, route, query, headers, content=content))

    def upload(self, archive: IO[bytes]) -> str:
        chosen = {"as_is": "true"}  # git has chosen the files, which the portal cannot ask
        return str(self.post_file("uploads/", ("code", archive), query=chosen)["id"])

    def post_file(
        self,
        route: str,
        file: tuple[str, IO[bytes]],
        fields: Json | None = None,
        query: Json | None = None,
    ) -> Json:
        file[1].flush()  # httpx asks the disk for its size
        reply = self._send("POST", route, query or {}, {}, files={"file": file}, data=fields)
        return self._object(reply)

    def rows(self, route: str, /, limit: int | None = None, **query: Any) -> Iterator[Json]:
        """All pages of a list. A row that moves to the next page meanwhile comes once."""
        page, more, seen = 0, True, set[int]()
        while more:
            page += 1
            found = self.get(
                route, page=page, page_size=min(limit or PAGE_SIZE, PAGE_SIZE), **query
            )
            for row in found["results"]:
                if row["id"] not in seen:
                    seen.add(row["id"])
                    yield row
                if len(seen) == limit:
                    return
            more = found["next"] is not None  # not followed: a proxy may have changed its host

    def pieces(self, route: str, /, **query: Any) -> Iterator[bytes]:
        """A body that need not fit in memory."""
        with (
            closing(self._send("GET", route, query, {}, stream=True)) as reply,
            self._network_errors(),
        ):
            yield from reply.iter_bytes()

    def _send(
        self, method: str, route: str, query: Json, headers: Json, stream: bool = False, **body: Any
    ) -> httpx.Response:
        if not _is_route(route):  # a whole address would take the token elsewhere
            raise Invalid(f"{route!r} is not a route below /api/v1/, such as 'runs/'.")
        query = {key: value for key, value in query.items() if value not in (None, "")}
        if method == "POST":  # an idempotency key makes a retry safe
            headers = headers | {"Idempotency-Key": str(uuid.uuid4())}
            body["timeout"] = _POST_TIMEOUT
        url = httpx.URL(route).copy_merge_params(query)
        # A GET has a second try, as the portal may just have closed a kept connection.
        pauses = list({"POST": _POST_PAUSES, "GET": (0,)}.get(method, ()))
        may_have_arrived = False
        while True:
            try:
                request = self._http.build_request(method, url, headers=headers, **body)
                return self._checked(self._retry_when_throttled(request, stream))
            except Unavailable as error:
                may_have_arrived |= isinstance(error, _ResponseLost)
                if not (may_have_arrived and pauses):
                    unsure = may_have_arrived and method != "GET"
                    note = " The request may have taken effect." if unsure else ""
                    raise Unavailable(f"{error}{note}") from None
            if seconds := pauses.pop(0):
                polling.pause(seconds)

    def _retry_when_throttled(self, request: httpx.Request, stream: bool) -> httpx.Response:
        for waits in range(_WAITS + 1):
            with self._network_errors():
                reply = self._http.send(request, stream=stream)
                if not reply.is_success:
                    reply.read()
            if reply.status_code != 429 or _refuses_token(reply) or waits == _WAITS:
                break
            asked = reply.headers.get("Retry-After", "")
            seconds = min(max(int(asked[:9]), 1), _LONGEST_WAIT) if asked.isdecimal() else 5
            polling.log.warning("The portal has had too many requests. Waiting %d s.", seconds)
            polling.pause(seconds)
        return reply

    @contextmanager
    def _network_errors(self) -> Iterator[None]:
        try:
            yield
        except httpx.HTTPError as error:
            cause = str(error).rstrip(".") or type(error).__name__
            kind = Unavailable if isinstance(error, _NEVER_SENT) else _ResponseLost
            raise kind(f"The portal at {self.url} does not answer: {cause}.") from None

    def _checked(self, reply: httpx.Response) -> httpx.Response:
        status = reply.status_code
        if reply.is_success:
            return reply
        if _refuses_token(reply):
            advice = "Run `qboard login` with a new one, or set QBOARD_TOKEN."
            raise Refused(f"The portal at {self.url} refused the token. {advice}", 401)
        if status >= 500:
            kind = _ResponseLost if status in _GATEWAY else Unavailable
            raise kind(f"The portal at {self.url} failed with HTTP status {status}.")
        if detail := (_parsed(reply) or {}).get("detail"):
            raise Invalid(str(detail)) if status in (400, 413) else Refused(str(detail), status)
        if status == 413:
            raise Invalid(f"The request is too large for the proxy in front of {self.url}.")
        moved = f", and points to {reply.headers['Location']}" if reply.next_request else ""
        raise PortalError(f"{self.url} answers with HTTP status {status}{moved}. Check QBOARD_URL.")

    def _object(self, reply: httpx.Response) -> Json:
        answer = {} if reply.status_code == 204 else _parsed(reply)
        if answer is None:
            raise PortalError(f"{self.url} does not answer as a qboard portal. Check QBOARD_URL.")
        return answer


def is_loopback(url: str) -> bool:
    host = httpx.URL(url).host
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _is_route(route: str) -> bool:
    try:
        url = httpx.URL(route)
    except httpx.InvalidURL:
        return False
    return not (url.scheme or url.host or ".." in url.path.split("/"))


def _refuses_token(reply: httpx.Response) -> bool:
    """After many wrong tokens the status is 429, and waiting would not help."""
    is_challenge = reply.status_code == 429 and "WWW-Authenticate" in reply.headers
    return reply.status_code == 401 or is_challenge


def _parsed(reply: httpx.Response) -> Json | None:
    try:
        answer = reply.json()
    except ValueError:
        return None
    return answer if isinstance(answer, dict) else None
