"""E-mail and webhooks."""

from urllib.parse import unquote, urlsplit

from portal import environment

_PORTS = {"smtp": 25, "smtp+tls": 587, "smtp+ssl": 465}

try:
    _mail = urlsplit(environment.secret("QBOARD_EMAIL_URL"))
    EMAIL_PORT = _mail.port or _PORTS[_mail.scheme if any(_mail) else "smtp"]
    if any(_mail) and not (_mail.hostname and _mail.scheme in _PORTS):
        raise ValueError
except (KeyError, ValueError):
    raise environment.Misconfigured(
        "QBOARD_EMAIL_URL must be like smtp+tls://user:password@host:587, or smtp or smtp+ssl."
    ) from None

EMAIL_HOST = _mail.hostname or ""  # none: no e-mail is sent
EMAIL_HOST_USER = unquote(_mail.username or "")
EMAIL_HOST_PASSWORD = unquote(_mail.password or "")
EMAIL_USE_TLS = _mail.scheme == "smtp+tls"
EMAIL_USE_SSL = _mail.scheme == "smtp+ssl"
EMAIL_TIMEOUT = 10
DEFAULT_FROM_EMAIL = environment.text("QBOARD_EMAIL_FROM", "qboard@localhost")

WEBHOOK_HOSTS = environment.words("QBOARD_WEBHOOK_HOSTS")
