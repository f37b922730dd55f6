"""Making a request that came through a reverse proxy look as the browser sent it."""

import ipaddress
from collections.abc import Callable
from urllib.parse import urlsplit

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.http.request import split_domain_port

View = Callable[[HttpRequest], HttpResponse]
Address = ipaddress.IPv4Address | ipaddress.IPv6Address

PROBES = ("/healthz", "/healthz/web", "/metrics")  # probes use a container's own host name


def forwarded_request_middleware(get_response: View) -> View:
    def middleware(request: HttpRequest) -> HttpResponse:
        meta = request.META
        # Removed, so that no library trusts them later.
        hops = meta.pop("HTTP_X_FORWARDED_FOR", "")
        scheme = meta.pop("HTTP_X_FORWARDED_PROTO", "").lower()
        peer = _parse_address(meta.get("REMOTE_ADDR", ""))
        if peer:
            meta["REMOTE_ADDR"] = str(_original_client(peer, hops))
        _apply_public_url(
            request, unencrypted=bool(peer and _is_trusted(peer) and scheme == "http")
        )
        return get_response(request)

    return middleware


def client_address(request: HttpRequest) -> str | None:
    return request.META.get("REMOTE_ADDR") or None


def _apply_public_url(request: HttpRequest, *, unencrypted: bool) -> None:
    public = urlsplit(settings.PUBLIC_URL)
    if public.path and f"{request.path_info}/".startswith(f"{public.path}/"):
        request.path_info = request.path_info.removeprefix(public.path) or "/"
        request.path = public.path + request.path_info
    is_probe = request.path_info in PROBES
    if public.scheme == "https" and (is_probe or not unencrypted):
        request.META["wsgi.url_scheme"] = "https"

    # With no proxy, the port is the browser's: an SSH tunnel may have changed it.
    is_direct = not public.netloc or (
        public.scheme == "http"
        and not public.path
        and split_domain_port(public.netloc)[0] in settings.LOOPBACK_HOSTS
    )
    host = split_domain_port(request.META.get("HTTP_HOST", ""))[0]
    if (is_probe and public.netloc) or (not is_direct and host in settings.OWN_HOSTS):
        request.META["HTTP_HOST"] = public.netloc


def _original_client(peer: Address, hops: str) -> Address:
    """Each proxy appends its own peer, so only what a trusted one has added counts."""
    for hop in reversed(hops.split(",")):
        if not (_is_trusted(peer) and (before := _parse_address(hop))):
            break
        peer = before
    return peer


def _is_trusted(address: Address) -> bool:
    return any(address in network for network in settings.TRUSTED_PROXIES)


def _parse_address(text: str) -> Address | None:
    try:
        address = ipaddress.ip_address(text.strip().partition("%")[0])
    except ValueError:
        return None
    return getattr(address, "ipv4_mapped", None) or address
