"""What every page's forms share: drafts, confirmations, and opening at the first error."""

import pytest
from django.urls import reverse
from playwright.sync_api import expect

from clusters.connections.accounts import create_account
from clusters.models import Account, Cluster
from clusters.transports.keys import generate_key
from experiments.models import Template
from tests.factories.jobs import change
from tests.services import wait_for
from tests.services.browser import drafts, sign_in

pytestmark = [pytest.mark.service, pytest.mark.slow, pytest.mark.django_db(transaction=True)]

expect.set_options(timeout=60_000)  # only ends a test that hangs


@pytest.fixture
def go(live_server, owner, page):
    sign_in(page, live_server.url, owner)
    yield lambda path: page.goto(live_server.url + path)
    page.goto("about:blank")
    assert (page.errors, page.outside_requests) == ([], [])


@pytest.fixture
def remote(owner):
    keys = generate_key()[1]
    site = Cluster.objects.create(name="hpc", scheduler="slurm", host="a.invalid", host_keys=keys)
    return create_account(owner, site, "owner")


def test_typed_text_outlasts_a_reload_and_an_ended_session_but_not_signing_out(
    go, page, live_server, owner, submit, remote
):
    Template.objects.create(user=owner, name="t", document={})
    experiment = change(submit("true"), state="succeeded")
    places = {
        reverse("connect"): "[name=host-address]",
        f"{reverse('attach')}?cluster=hpc": "#job-directory",
        reverse("import"): "[name=glob]",
        reverse("templates"): "[name=description]",
        experiment.get_absolute_url(): "[name=notes]",
    }
    for count, (path, selector) in enumerate(places.items(), 1):
        go(path)
        page.locator(selector).evaluate("it => it.closest('details')?.setAttribute('open', '')")
        page.fill(selector, "typed")
        wait_for(lambda count=count: len(drafts(page)) == count, "the draft")
        page.reload()
        expect(page.locator(selector)).to_have_value("typed")
    page.context.clear_cookies(name="qboard_session")
    page.get_by_role("button", name="Save notes").click()
    expect(page.locator("#signed-out")).to_be_in_viewport()
    sign_in(page, live_server.url, owner)
    page.get_by_role("button", name="Save notes").click()
    expect(page.locator("#note-text")).to_have_text("typed")
    assert len(drafts(page)) == len(places) - 1
    page.locator("#user-menu summary").click()
    page.get_by_role("button", name="Sign out").click()
    page.wait_for_url("**/login/")
    assert drafts(page) == []
    page.errors[:] = [it for it in page.errors if "401" not in it]  # the charts were refused too


def test_an_accounts_page_asks_first_and_opens_at_its_error(go, page, remote):
    page.set_viewport_size({"width": 1000, "height": 400})
    go(remote.get_absolute_url())
    asked = []
    page.on("dialog", lambda dialog: (asked.append(dialog.message), dialog.dismiss()))
    page.get_by_text("End the portal's access").click()
    for name in ("Make a new key", "Remove account"):
        page.get_by_role("button", name=name).click()
    page.get_by_text("Use your own key").click()
    page.get_by_label("Private key").fill("not a key")
    page.get_by_role("button", name="Use this key").click()
    expect(page.locator("#id_private_key_error p")).to_be_in_viewport()
    assert [it.split()[0] for it in asked] == ["Destroy", "Remove"]
    assert Account.objects.get(pk=remote.pk).public_key == remote.public_key
    assert drafts(page) == []
