import pytest
from django.urls import reverse
from playwright.sync_api import expect

from clusters.models import Request
from clusters.worker import requests
from experiments.services import annotations
from tests.factories.jobs import change
from tests.services.browser import sign_in

pytestmark = [pytest.mark.service, pytest.mark.slow, pytest.mark.django_db(transaction=True)]

expect.set_options(timeout=60_000)  # only ends a test that hangs


@pytest.fixture
def go(live_server, owner, page):
    sign_in(page, live_server.url, owner)
    yield lambda path: page.goto(live_server.url + path)
    page.goto("about:blank")
    assert (page.errors, page.outside_requests) == ([], [])


def test_typing_survives_updates_and_does_not_overwrite_what_they_brought(
    go, page, experiment, teammate
):
    go(change(experiment, state="running").get_absolute_url())
    annotations.write_notes(experiment, teammate, "first", "")
    page.get_by_text("Edit notes").click()
    editor = page.locator("#notes textarea")
    expect(editor).to_have_value("first")
    editor.fill("first, and mine")
    annotations.write_notes(experiment, teammate, "first, and theirs", "first")
    expect(page.locator("#note-text")).to_have_text("first, and theirs")
    expect(editor).to_be_focused()
    editor.press("Control+Enter")
    expect(page.get_by_label("Your text")).to_have_value("first, and mine")
    assert change(experiment).notes == "first, and theirs"
    page.get_by_role("button", name="Save notes").click()
    expect(page.locator("#note-text")).to_have_text("first, and mine")


def test_the_open_page_of_a_removed_member_says_so(live_server, page, experiment, teammate):
    sign_in(page, live_server.url, teammate)
    page.goto(live_server.url + change(experiment, state="running").get_absolute_url())
    expect(page.locator("#no-access")).to_be_hidden()
    teammate.memberships.all().delete()
    expect(page.locator("#no-access")).to_contain_text("no longer a member")
    page.goto("about:blank")


def test_sharing_and_deleting(go, page, experiment, outsider, owner):
    page.on("dialog", lambda dialog: dialog.accept())
    zone = {"timezoneId": "America/Costa_Rica"}
    page.context.new_cdp_session(page).send("Emulation.setTimezoneOverride", zone)
    go(reverse("profile"))
    page.get_by_text("Use this browser's zone, America/Costa Rica").click()
    expect(page.get_by_text("Your profile is saved")).to_be_visible()
    assert owner.profile.time_zone == zone["timezoneId"]

    go(experiment.project.get_absolute_url())
    page.get_by_label("User name").fill("outsider")
    page.keyboard.press("Enter")
    page.get_by_label("outsider: editor").click()
    page.get_by_role("button", name="Remove").click()
    expect(page.get_by_text("outsider is no longer a member")).to_be_visible()

    go(reverse("experiment-delete", args=[experiment.pk]))
    page.get_by_label("Delete the files too").check()
    page.get_by_role("button", name="Delete the experiment").click()
    expect(page.locator("#deleting")).to_be_visible()
    requests.serve(Request.objects.get().pk)
    expect(page.locator("#deleted")).to_contain_text("with its files on local")
