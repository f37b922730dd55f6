import os
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.factories.objectives import end, plan, report
from tests.services.browser import sign_in

pytestmark = [pytest.mark.service, pytest.mark.slow, pytest.mark.django_db(transaction=True)]

expect.set_options(timeout=60_000)  # only ends a test that hangs


def test_the_objective_is_changed_on_a_live_page(live_server, account, page, submit):
    experiment, runs = plan(submit, "abcd")
    for label, loss, accuracy in (("a", 0.2, 0.5), ("b", 0.4, 0.9), ("c", 0.1, 0.7)):
        curves = {"train/loss": loss / 2, "validation/loss": loss, "validation/accuracy": accuracy}
        keras = {tuple(name.replace("/", "/epoch_").split("/")): it for name, it in curves.items()}
        (report if label == "c" else end)(runs[label], keras)
    end(runs["d"], {"loss": 0.01})
    sign_in(page, live_server.url, account.user)
    page.goto(live_server.url + experiment.get_absolute_url())
    card = page.locator("#best")
    expect(card).to_contain_text("0.2 validation/epoch_loss, minimised")
    card.get_by_text("Change the objective").click()
    card.get_by_label("Metric").fill("val_acc")
    with page.expect_response(
        f"**{experiment.get_absolute_url()}"
    ):  # a refresh keeps what is typed
        card.get_by_label("Goal").focus()
    if directory := os.environ.get("QBOARD_TEST_SCREENSHOTS"):
        page.screenshot(path=Path(directory, "objective.png"), full_page=True)
    card.get_by_role("button", name="Rank again").click()
    expect(card).to_contain_text("0.9 val_acc, maximised")
    expect(page.locator("#run-rows tbody a").first).to_have_text("b")
    page.goto("about:blank")
    assert (page.errors, page.outside_requests) == ([], [])
