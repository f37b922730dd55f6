import pytest
from playwright.sync_api import expect

from tests.factories.results import finish
from tests.services.browser import sign_in

pytestmark = [pytest.mark.service, pytest.mark.slow, pytest.mark.django_db(transaction=True)]

expect.set_options(timeout=60_000)  # only ends a test that hangs

THEME_AT_FIRST_PAINT = """new MutationObserver((_, watch) => {
    if (!document.body) return;
    window.firstTheme = document.documentElement.dataset.theme;
    watch.disconnect();
}).observe(document, {childList: true, subtree: true})"""


@pytest.fixture
def go(live_server, account, page):
    sign_in(page, live_server.url, account.user)
    yield lambda path: page.goto(live_server.url + path)
    page.goto("about:blank")
    assert (page.errors, page.outside_requests) == ([], [])


def test_home_is_filtered_in_place_and_a_theme_lasts(go, page, submit):
    submit("true", name="mnist", tags=["paper"])
    submit("true", name="cifar")
    page.add_init_script(THEME_AT_FIRST_PAINT)
    page.emulate_media(color_scheme="dark")
    go("/")
    titles, search = page.locator(".listing .title"), page.get_by_label("Search the experiments")
    page.get_by_label("Tag", exact=True).select_option("paper")
    expect(titles).to_have_text(["mnist"])
    search.fill("cifar")
    search.press("Enter")
    expect(page.locator("#nothing")).to_be_visible()
    assert page.url.endswith("/?q=cifar&tag=paper")
    page.get_by_role("link", name="Clear the filters").click()
    expect(search).to_have_value("")
    expect(page.get_by_label("Tag", exact=True)).to_have_value("")
    page.go_back()
    expect(search).to_have_value("cifar")

    assert page.evaluate("firstTheme") == "dark"
    page.locator("#user-menu summary").press("Enter")
    page.get_by_label("Light").check()
    expect(page.locator("html")).to_have_css("color-scheme", "light")
    page.set_viewport_size({"width": 360, "height": 700})
    go("/")
    assert page.evaluate("[firstTheme, document.documentElement.scrollWidth]") == ["light", 360]


def test_ticks_outlast_updates_and_paging_and_reach_every_match(go, page, submit):
    experiment = submit("echo {{n}}", plan=[{"n": n} for n in range(1, 61)], tensorboard=False)
    runs, labels = experiment.runs.all(), page.locator("#run-rows tbody a")
    status, actions = page.locator("#tick-status span"), page.locator("#tick-actions")
    go(experiment.get_absolute_url())
    expect(actions.get_by_role("button", name="Pause")).to_be_disabled()
    page.get_by_label("Tick run-50").check()
    finish(runs.get(label="run-60"), 1.0)
    expect(status).to_have_text("1 ticked, 1 not on this page.")
    page.locator("#run-rows thead").get_by_role("link", name="n", exact=True).click()
    expect(page.get_by_label("Tick run-50")).to_be_checked()
    page.get_by_role("link", name="Next").click()
    expect(labels.first).to_have_text("run-51")
    page.get_by_label("Tick all on this page").check()
    actions.get_by_role("button", name="Pause").click()
    expect(page.locator(".banners")).to_contain_text("are paused")
    assert [run.number for run in runs.filter(is_paused=True)] == list(range(50, 60))

    page.get_by_label("Filter the runs").fill("n > 3")
    page.keyboard.press("Enter")
    page.get_by_role("button", name="Tick all 57 that match").click()
    expect(status).to_have_text("All 57 ticked.")
    page.once("dialog", lambda dialog: dialog.accept())
    actions.get_by_role("button", name="Cancel").click()
    expect(page.locator(".banners")).to_contain_text("being cancelled")
    assert [run.number for run in runs.filter(state="cancelled")] == list(range(4, 60))

    page.locator("#export summary").click()
    with page.expect_download() as download:
        page.get_by_role("link", name="Matching runs").click()
    assert len(download.value.path().read_text().splitlines()) == 1 + 57


def test_groups_are_ticked_and_opened_and_actions_keep_the_table(go, page, seeded):
    results = {"sgd": [0.2, 0.35, 0.4, 0.6], "adam": [0.29, 0.3, 0.31, "failed"]}
    experiment = seeded(results | {"lion": [0.1, "waiting", "waiting", "waiting"]})
    labels, status = page.locator("#run-rows tbody a"), page.locator("#tick-status span")
    go(experiment.get_absolute_url())
    expect(labels).to_have_text(["adam", "sgd", "lion"])
    page.get_by_label("Tick the runs of adam").check()
    expect(status).to_have_text("4 runs ticked.")
    labels.first.click()
    expect(labels).to_have_count(4)
    page.get_by_label("Tick adam-seed-4").uncheck()
    page.locator("#tab-groups").click()
    expect(page.get_by_label("Tick the runs of adam")).to_have_js_property("indeterminate", True)

    page.get_by_label("Filter the runs").fill("lr=1 or waiting")
    page.keyboard.press("Enter")
    page.get_by_role("button", name="Tick all 7 that match").click()
    address = page.url
    page.get_by_label("Add tags").fill("paper")
    page.keyboard.press("Enter")
    expect(page.locator(".label-chip")).to_contain_text("paper")
    expect(labels).to_have_text(["sgd", "lion"])
    expect(status).to_have_text("All 7 runs ticked.")
    assert page.url == address
