"""The public URL, and the host, cookie and HTTPS settings derived from it."""

import ipaddress
import re
from urllib.parse import SplitResult, urlsplit

from portal import environment

_URL = re.compile(
    r"https?://(?:[a-z0-9][a-z0-9.-]*|\[[0-9a-f:]+\])(?::[0-9]+)?(?:/[\w~-][\w.~-]*)*",
    re.ASCII | re.IGNORECASE,
)


def _public_url() -> SplitResult:
    given = environment.text("QBOARD_PUBLIC_URL").rstrip("/")
    try:
        url = urlsplit(given)
        if not given or (_URL.fullmatch(given) and url.port != 0):
            # As a browser writes it in Origin.
            usual_port = ":443" if url.scheme == "https" else ":80"
            return url._replace(netloc=url.netloc.lower().removesuffix(usual_port))
    except ValueError:
        pass
    raise environment.Misconfigured(
        "QBOARD_PUBLIC_URL must be like https://ml.example.org or https://example.org:8443/qboard."
    )


def _proxies() -> list[ipaddress.IPv4Network | ipaddress.IPv6Network]:
    try:
        return [ipaddress.ip_network(it) for it in environment.words("QBOARD_TRUSTED_PROXIES")]
    except ValueError as error:
        raise environment.Misconfigured(f"QBOARD_TRUSTED_PROXIES: {error}.") from None


_url = _public_url()
_host = re.sub(r":[0-9]+\Z", "", _url.netloc)

PUBLIC_URL = _url.geturl()  # with the path prefix and no last slash; empty if not known
LOOPBACK_HOSTS = ["127.0.0.1", "localhost", "[::1]"]
OWN_HOSTS = [*LOOPBACK_HOSTS, _host] if _host else LOOPBACK_HOSTS
ALLOWED_HOSTS = OWN_HOSTS + environment.words("QBOARD_ALLOWED_HOSTS")
CSRF_TRUSTED_ORIGINS = [f"{_url.scheme}://{_url.netloc}"] if _host else []
TRUSTED_PROXIES = _proxies()

FORCE_SCRIPT_NAME = _url.path or None
STATIC_URL = f"{_url.path}/static/"
SESSION_COOKIE_PATH = CSRF_COOKIE_PATH = f"{_url.path}/"
# Browsers share cookies between the ports of one host.
SESSION_COOKIE_NAME = "qboard_session"
CSRF_COOKIE_NAME = "qboard_csrf"

SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = SECURE_SSL_REDIRECT = _url.scheme == "https"
SECURE_HSTS_SECONDS = environment.number("QBOARD_HSTS_SECONDS", 365 * 86400, minimum=0)
# HSTS for subdomains and its preloading affect other sites, so they are the domain owner's choice.
SILENCED_SYSTEM_CHECKS = ["security.W005", "security.W021"]
