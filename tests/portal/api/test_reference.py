import pytest
from django.urls import reverse

from experiments.models.api import Token
from tests.services.browser import sign_in


@pytest.mark.service
def test_the_reference_draws_under_the_csp_and_can_be_tried(live_server, page, owner):
    sign_in(page, live_server.url, owner)
    response = page.goto(live_server.url + reverse("api-reference"))
    assert "unsafe" not in response.headers["content-security-policy"]
    page.get_by_placeholder("Filter by tag").fill("tokens")
    operation = page.locator("#operations-tokens-tokens_create")
    operation.locator(".opblock-summary-control").click()
    operation.get_by_text("Try it out").click()
    operation.locator("textarea").fill('{"name": "tried"}')
    operation.get_by_text("Execute").click()
    assert "secret" in operation.locator(".live-responses-table").inner_text()
    assert Token.objects.get().name == "tried"
    assert (page.errors, page.outside_requests) == ([], [])
