import math
import re

import pytest
from playwright.sync_api import expect

from tests.factories.experiments import add_events, add_experiment, add_points, add_run, everything
from tests.services.browser import sign_in

pytestmark = [pytest.mark.service, pytest.mark.slow, pytest.mark.django_db(transaction=True)]

PATIENTLY = {"timeout": 90_000}
# TensorBoard's chart library complains of an infinite point, and draws the rest of the curve.
HARMLESS = re.compile(r"favicon\.ico|Computed radius is NaN")
LEGEND = "scalar-card scalar-card-data-table"


@pytest.fixture
def experiment(account, project):
    return add_experiment(account, project)


@pytest.fixture
def show(page, live_server, viewer):
    """Open a page that holds only the board's frame, and the script that refreshes it."""
    sign_in(page, live_server.url, viewer)

    def show(path, live=False):
        page.goto(f"{live_server.url}/static/js/tensorboard.js")
        page.set_content(
            f'<iframe data-board data-live="{str(live).lower()}" src="{path}" '
            'width="1380" height="960"></iframe><script src="/static/js/tensorboard.js"></script>'
        )
        return page.frame_locator("iframe")

    yield show
    page.goto("about:blank")
    assert page.outside_requests == []
    assert [error for error in page.errors if not HARMLESS.search(error)] == []


def open_tab(board, name):
    board.get_by_role("tab", name=name, exact=True).click()


def test_every_tab_shows_what_a_script_wrote(page, show, experiment):
    def write(writer):
        everything(writer)
        writer.add_text("notes", "![x](http://tracker.invalid/x.png) <script>alert(1)</script>", 5)

    for lr in (0.1, 0.01):
        run = add_run(experiment, f"lr-{lr}", {"lr": lr, "optimizer": "adam"}, objective=lr * 7)
        add_events(run, write)
        add_points(run, [3, 2, math.inf, lr, math.nan], f"host{lr}", "accuracy", origin="0")
    board = show(f"/experiments/{experiment.pk}/tensorboard/")

    expect(board.locator(LEGEND)).to_contain_text("lr-0.01/train", **PATIENTLY)
    expect(board.locator(LEGEND)).to_contain_text("NaN")
    open_tab(board, "scalars")
    expect(board.locator("tf-scalar-card .symbol").first).to_be_attached(**PATIENTLY)  # the NaN
    open_tab(board, "images")
    image = board.locator("tf-image-loader img").first
    expect(image).to_have_js_property("naturalWidth", 16, **PATIENTLY)
    open_tab(board, "distributions")
    expect(board.locator("vz-distribution-chart path.area").first).to_be_visible(**PATIENTLY)
    open_tab(board, "histograms")
    expect(board.locator("vz-histogram-timeseries g.histogram")).to_have_count(10, **PATIENTLY)
    open_tab(board, "text")
    text = board.locator("tf-text-loader").first
    expect(text.locator("strong")).to_have_text(["epoch"] * 5, **PATIENTLY)
    expect(text).to_contain_text("<script>alert(1)</script>")
    expect(text.locator("img")).to_have_count(0)
    open_tab(board, "hparams")
    table = board.locator("tf-hparams-table-view")
    for cell in ("lr-0.01", "adam", "0.70000"):
        expect(table.get_by_text(cell, exact=True).first).to_be_visible(**PATIENTLY)
    table.locator("paper-checkbox:visible").first.click()
    expect(table.locator("tf-scalar-card .symbol").first).to_be_attached(**PATIENTLY)


def test_a_board_opened_before_the_first_point_follows_the_run_to_its_end(page, show, experiment):
    run = add_run(experiment)
    board = show(f"/runs/{run.pk}/tensorboard/", live=True)
    expect(board.locator("metrics-main-view")).to_be_visible(**PATIENTLY)

    add_points(run, [4, 3], "node1")
    expect(board.locator(LEGEND)).to_contain_text("node1", **PATIENTLY)
    add_points(run, [5, 2], "node2")
    expect(board.locator(LEGEND)).to_contain_text("node2", **PATIENTLY)

    open_tab(board, "scalars")
    add_points(run, [6, 1], "node3")
    expect(board.locator('tf-multi-checkbox [aria-checked="true"]')).to_have_count(3, **PATIENTLY)

    open_tab(board, "Time Series")
    add_points(run, [0.125], "node2")
    page.locator("iframe").evaluate("frame => frame.dataset.live = 'false'")
    expect(board.locator(LEGEND)).to_contain_text("0.125", **PATIENTLY)
