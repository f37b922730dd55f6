import pytest
from playwright.sync_api import expect

from tests.factories import jobs
from tests.services.browser import sign_in

pytestmark = [pytest.mark.service, pytest.mark.slow, pytest.mark.django_db(transaction=True)]

expect.set_options(timeout=60_000)  # only ends a test that hangs

# What becomes of the next poll while the page is hidden, or shown.
POLL = """hidden => new Promise(resolve => {
    Object.defineProperty(document, "hidden", {value: hidden, configurable: true});
    const note = event => resolve(event.defaultPrevented ? "skipped" : "sent");
    addEventListener("htmx:beforeRequest", note, {once: true});
})"""


@pytest.fixture
def go(live_server, account, page):
    sign_in(page, live_server.url, account.user)
    yield lambda path: page.goto(live_server.url + path)
    page.goto("about:blank")
    assert (page.errors, page.outside_requests) == ([], [])


def test_a_run_updates_in_place_and_keeps_frame_scroll_and_selection(go, page, submit):
    run = submit("true").runs.get()
    go(run.get_absolute_url())
    page.evaluate("document.querySelector('iframe').contentWindow.untouched = true")
    attempt = jobs.started(run)
    stream = jobs.log(attempt, b"line\n" * 200)
    jobs.log(attempt, jobs.MARKUP.encode(), rank=1)
    log = page.locator("[data-log]")
    expect(log.locator("span")).to_contain_text("line")
    assert log.evaluate("box => box.scrollTop") > 0
    log.evaluate(
        "box => { box.scrollTop = 7; getSelection().selectAllChildren(box.querySelector('span')) }"
    )
    jobs.append(stream, b"10%\r99%")
    jobs.change(run, warnings=["Something new."])
    expect(log).to_contain_text("99%")
    expect(page.locator("#notices")).to_contain_text("Something new.")
    assert log.evaluate("box => [box.scrollTop, String(getSelection()).slice(0, 4)]") == [7, "line"]
    jobs.change(run, state="succeeded")
    expect(page.locator("iframe")).to_have_attribute("data-live", "false")
    expect(page.locator("#poll")).to_have_count(0)
    assert page.evaluate("document.querySelector('iframe').contentWindow.untouched")
    page.get_by_label("Which log").select_option(label="Rank 1 on node")
    expect(log).to_contain_text(jobs.MARKUP)


def test_ticks_follow_their_runs_and_signing_out_leaves_the_page_alone(go, page, submit):
    experiment = submit("echo {{a}}", plan=[{"id": "one", "a": 1}, {"id": "two", "a": 2}])
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    go(experiment.get_absolute_url())
    page.get_by_label("Tick one").check()
    jobs.change(experiment.runs.last(), score=1, objective_text="1")
    expect(page.locator("#run-rows tbody a")).to_have_text(["two", "one"])
    expect(page.get_by_label("Tick one")).to_be_checked()
    assert not [url for url in asked if "/tensorboard/" in url]
    assert [page.evaluate(POLL, hidden) for hidden in (True, False)] == ["skipped", "sent"]
    page.context.clear_cookies()
    expect(page.locator("#signed-out")).to_be_visible()
    expect(page.locator("h1")).to_have_text("test")
    page.goto("about:blank")
    page.errors[:] = [it for it in page.errors if "401" not in it]  # the charts were refused too
