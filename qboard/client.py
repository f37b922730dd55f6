"""A client of the portal's REST API."""

import ipaddress
import json
import os
from collections.abc import Iterator
from types import TracebackType
from typing import IO, Any, Self

import httpx

from portal import home

__all__ = ["Client", "PortalError", "Refused", "Unavailable"]

Json = dict[str, Any]

_TIMEOUT = httpx.Timeout(300, connect=10)  # a big upload is checked before the portal answers


class PortalError(Exception):
    """A request failed. The message is fit to show to a person."""


class Unavailable(PortalError):
    """The portal gave no answer, so a request that changes something may or may not have."""


class Refused(PortalError):
    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


class Client:
    def __init__(self, url: str, token: str) -> None:
        address = _address(url)
        if not (token.isascii() and token.isalnum()):
            raise PortalError("That is not an API token: a token has only letters and digits.")
        self.url = str(address.copy_with(userinfo=b"")).rstrip("/")
        try:
            self._http = httpx.Client(
                base_url=f"{self.url}/api/v1/",
                headers={"Authorization": f"Bearer {token}"},
                timeout=_TIMEOUT,
                trust_env=not _is_loopback(address.host),  # a site's proxy would get the token
            )
        except (ValueError, ImportError, OSError, httpx.InvalidURL) as error:
            raise PortalError(f"The proxy or certificate variables are unusable: {error}") from None

    @classmethod
    def from_environment(cls) -> Self:
        """QBOARD_URL and QBOARD_TOKEN, or else the portal that runs from QBOARD_HOME."""
        own_url = _from_home("url")
        url = os.environ.get("QBOARD_URL", "").strip() or own_url
        if not url:
            raise PortalError(
                f"No portal has run from {home.location()}. "
                "Start one with `qboard serve`, or set QBOARD_URL and QBOARD_TOKEN."
            )
        is_own = bool(own_url) and _address(url) == _address(own_url)
        token = os.environ.get("QBOARD_TOKEN", "").strip() or (is_own and _from_home("token"))
        if not token:
            raise PortalError(f"Set QBOARD_TOKEN to an API token of the portal at {url}.")
        return cls(url, token)

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self._http.close()

    def upload(self, archive: IO[bytes]) -> str:
        """Send a tar or zip of code, and return the id for `code.upload`."""
        archive.seek(0)
        return str(self._json("POST", "uploads/", files={"file": ("code", archive)})["id"])

    def submit(self, document: Json) -> Json:
        headers = {"Content-Type": "application/json"}
        return self._json("POST", "experiments/", content=json.dumps(document), headers=headers)

    def experiment(self, experiment: int) -> Json:
        return self.get(f"experiments/{experiment}/")

    def cancel(self, experiment: int) -> Json:
        return self._json("POST", f"experiments/{experiment}/cancel/")

    def runs(self, experiment: int, **filters: Any) -> Iterator[Json]:
        page, more = 0, True
        while more:
            page += 1
            found = self.get("runs/", experiment=experiment, page=page, page_size=1000, **filters)
            yield from found["results"]
            more = found["next"] is not None  # not followed: a proxy may have spoilt its host

    def run(self, run: int) -> Json:
        return self.get(f"runs/{run}/")

    def metrics(self, run: int, **query: Any) -> list[Json]:
        """Curves, with "nan", "inf" and "-inf" turned into floats."""
        found: list[Json] = self.get(f"runs/{run}/metrics/", **query)["series"]
        return [series | {"values": list(map(float, series["values"]))} for series in found]

    def records(self, run: int, file: int, offset: int, limit: int) -> bytes:
        query = {"offset": offset, "limit": limit}
        return self._request("GET", f"runs/{run}/records/{file}/", params=query).content

    def get(self, route: str, **query: Any) -> Json:
        """Any route below /api/v1/."""
        return self._json("GET", route, params=query)

    def _json(self, method: str, route: str, **options: Any) -> Json:
        if (answer := _object(self._request(method, route, **options))) is None:
            raise PortalError(f"{self.url} does not answer as a qboard portal. Check QBOARD_URL.")
        return answer

    def _request(self, method: str, route: str, **options: Any) -> httpx.Response:
        try:
            response = self._http.request(method, route, **options)
        except httpx.HTTPError as error:
            cause = str(error).rstrip(".") or type(error).__name__
            raise Unavailable(f"The portal at {self.url} does not answer: {cause}.") from None
        if response.is_success:
            return response
        status = response.status_code
        if status == 401:
            message = f"The portal at {self.url} refused the token. Set QBOARD_TOKEN to a new one."
            raise Refused(message, status)
        if status >= 500:
            raise Unavailable(f"The portal at {self.url} failed with HTTP status {status}.")
        if detail := (_object(response) or {}).get("detail"):
            raise Refused(str(detail), status)
        moved = f", and points to {response.headers['Location']}" if response.next_request else ""
        raise PortalError(f"{self.url} answers with HTTP status {status}{moved}. Check QBOARD_URL.")


def _object(response: httpx.Response) -> Json | None:
    try:
        answer = response.json()
    except ValueError:
        return None
    return answer if isinstance(answer, dict) else None


def _address(url: str) -> httpx.URL:
    try:
        address = httpx.URL(url.rstrip("/"))
        if address.scheme in ("http", "https") and address.host and (address.port or 0) < 2**16:
            return address
    except (httpx.InvalidURL, UnicodeError):
        pass
    raise PortalError(f"{url!r} is not a portal's address, such as http://127.0.0.1:8000.")


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _from_home(name: str) -> str:
    try:
        return (home.location() / name).read_text(errors="replace").strip()
    except OSError:
        return ""
