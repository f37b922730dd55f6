"""Posting to Slack's incoming webhooks, and to whatever takes the same JSON."""

import html
import logging
import re

import httpx
from django.conf import settings

from experiments.models.notice import Notice

TIMEOUT = 10
MAX_URL = 2000

logging.getLogger("httpx").setLevel(logging.WARNING)  # below that it logs each URL


class WebhookError(Exception):
    """Its message never includes the URL, which is a secret."""


def host_of(url: str) -> str:
    return httpx.URL(url).host


def refusal_reason(url: str) -> str:
    """Why the portal will not post there, if so. It parses the URL with httpx, as `post` does."""
    try:
        parsed = httpx.URL(url)
        is_plain = parsed.host and not parsed.userinfo and len(url) <= MAX_URL
    except (httpx.InvalidURL, ValueError):
        is_plain = False
    if not is_plain:
        return "Give the webhook's whole URL, starting with https:// and without a password."
    if any(_allows(entry, parsed) for entry in settings.WEBHOOK_HOSTS):
        return ""
    allowed = ", ".join(settings.WEBHOOK_HOSTS) or "no host yet"
    return f"An admin must allow this host in QBOARD_WEBHOOK_HOSTS. The portal posts to {allowed}."


def post(url: str, notice: Notice, link: str) -> None:
    if problem := refusal_reason(url):
        raise WebhookError(problem)
    text = "\n".join(filter(None, [notice.subject, notice.text, link]))
    about = {"occasion": notice.occasion, "experiment": notice.experiment_id, "url": link}
    body = {"text": _escape(text), "mrkdwn": False, "unfurl_links": False, "qboard": about}
    try:  # no redirect is followed, and the answer's body is never read
        with httpx.stream("POST", url, json=body, timeout=TIMEOUT) as answer:
            if not answer.is_success:
                raise WebhookError(f"{host_of(url)} answered with status {answer.status_code}.")
    except httpx.HTTPError as error:
        raise WebhookError(f"{host_of(url)} gave no answer ({type(error).__name__}).") from None


def _allows(entry: str, url: httpx.URL) -> bool:
    try:
        allowed = httpx.URL(entry if "://" in entry else f"https://{entry}")
    except httpx.InvalidURL:
        return False
    return (allowed.scheme, allowed.raw_host, allowed.port) == (url.scheme, url.raw_host, url.port)


def _escape(text: str) -> str:
    """Keep a name or a log line from becoming a disguised link or an @channel mention."""
    text = re.sub(r"@(?=(all|channel|everyone|here)\b)", "@\u200b", text, flags=re.IGNORECASE)
    return html.escape(text, quote=False)
