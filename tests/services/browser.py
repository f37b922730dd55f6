"""Headless Chromium. `page.errors` and `page.outside_requests` list what went wrong in a page."""

import base64
import os
from urllib.parse import urlsplit

import pytest

from tests.services import program

FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    # No name but the loopback's resolves, so a page under test cannot reach another host.
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE 127.0.0.1",
    "--no-proxy-server",
]
LOOPBACK = ("localhost", "127.0.0.1")
# htmx logs these when a newer request replaces one, or the page is left. A request that fails
# also logs sendError or timeout.
DROPPED_REQUEST = ("htmx:afterRequest,", "htmx:sendAbort,")


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    chromium = program("chromium-headless-shell", "chromium-headless-shell")
    with pytest.MonkeyPatch.context() as patch, sync_playwright() as playwright:
        # Playwright keeps an event loop in this thread, which Django takes for async code.
        patch.setitem(os.environ, "DJANGO_ALLOW_ASYNC_UNSAFE", "1")
        launched = playwright.chromium.launch(executable_path=chromium, args=FLAGS)
        yield launched
        launched.close()


@pytest.fixture
def page(browser):
    size = {"width": 1400, "height": 1000}
    context = browser.new_context(viewport=size, reduced_motion="reduce")  # saves drawing
    context.set_default_timeout(90_000)  # only ends a test that hangs
    page = context.new_page()
    page.errors, page.outside_requests = [], []

    def note_message(message):
        if message.type == "error" and not message.text.startswith(DROPPED_REQUEST):
            page.errors.append(f"{message.text} ({message.location['url']})")

    def note_request(request):
        url = urlsplit(request.url)
        if url.scheme not in ("data", "blob", "about") and url.hostname not in LOOPBACK:
            page.outside_requests.append(request.url)

    page.on("console", note_message)
    page.on("pageerror", lambda error: page.errors.append(str(error)))
    context.on("request", note_request)
    yield page
    context.close()


def drafts(page):
    """What the tab's storage holds of unsent forms, as bytes."""
    stored = page.evaluate("({...sessionStorage})")
    return [base64.b64decode(it) for name, it in stored.items() if name.startswith("qboard-draft")]


def sign_in(page, url, user):
    """Give the browser a session of `user` at a portal that shares this test's database."""
    from django.conf import settings
    from django.test import Client

    client = Client()
    client.force_login(user, "django.contrib.auth.backends.ModelBackend")
    name = settings.SESSION_COOKIE_NAME
    page.context.add_cookies([{"name": name, "value": client.cookies[name].value, "url": url}])
