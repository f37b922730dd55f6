import math

import numpy as np
import pytest
from django.http import HttpResponse
from playwright.sync_api import expect

from experiments.models import Run
from tests.factories.experiments import add_experiment, add_points, add_run
from tests.services.browser import sign_in

pytestmark = [pytest.mark.service, pytest.mark.slow, pytest.mark.django_db(transaction=True)]

MARKUP = '<a href="/x">a</a><b>&amp;%{x}'
PATIENTLY = {"timeout": 90_000}
SET_HIDDEN = """hidden => {
  Object.defineProperty(document, "hidden", {value: hidden, configurable: true});
  document.dispatchEvent(new Event("visibilitychange"));
}"""


@pytest.fixture
def visit(page, live_server, viewer, monkeypatch):
    sign_in(page, live_server.url, viewer)
    # TensorBoard is costly to load, and a route in the browser would switch its cache off.
    monkeypatch.setattr("portal.tensorboard.views._call", lambda *_, **__: HttpResponse())
    page.asked = []
    page.on("request", lambda request: page.asked.append(request.url))
    yield lambda path: page.goto(live_server.url + path)
    page.goto("about:blank")
    assert page.errors == page.outside_requests == []


def chart(page, title):
    figure = page.locator("figure.chart").filter(has=page.get_by_title(title, exact=True))
    figure.scroll_into_view_if_needed()
    return figure.locator(".chart-canvas")


def until(canvas, condition):
    """Wait for something to hold of a chart's `data` and `layout`."""
    check = f"({{data, layout}}) => data && ({condition})"
    canvas.page.wait_for_function(check, arg=canvas.element_handle())


def point_at(canvas, selector):
    box = canvas.locator(selector).first.bounding_box()
    spot = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    canvas.page.mouse.move(*spot)
    return spot


def test_a_live_run_keeps_zoom_and_choices_and_is_polled_only_while_needed(page, visit, experiment):
    run = add_run(experiment)
    for rank in (0, 1):
        add_points(run, np.linspace(2, 1, 3000), f"rank {rank}", rank=rank)
    add_points(run, [1, math.nan, math.inf], "rank 0", rank=0, attempt=2)
    page.clock.install()
    visit(run.get_absolute_url())
    loss = chart(page, "loss")
    until(loss, "data[0].x.length <= 1000 && data.some(it => it.marker?.symbol == 'x')")
    expect(loss).to_contain_text("attempt 2")
    expect(page.locator("#curves")).to_contain_text("NaN, first at step 3,001")

    x, y = point_at(loss, ".nsewdrag")
    page.mouse.down()
    page.mouse.move(x + 100, y, steps=3)
    page.mouse.up()
    until(loss, "data[0].x[0] > 1000 && data[0].x.every((x, at, all) => x == all[0] + at)")
    zoom = loss.evaluate("it => it.layout.xaxis.range")
    page.get_by_label("rank 1", exact=True).first.uncheck()
    page.get_by_label("Log scale").check()
    page.get_by_label("Smoothing").fill("0.5")

    def polls():
        page.clock.fast_forward(600_000)
        page.evaluate("fetch('/static/favicon.svg').then(() => null)")  # queues behind a poll
        return sum(url.endswith("/charts/") for url in page.asked)

    add_points(run, [5] * 10, "rank 0", rank=0, attempt=2)
    add_points(run, [1], "rank 0", "later", rank=0)
    until(chart(page, "later"), "data.length")
    until(loss, "layout.yaxis.type == 'log' && data.every(it => it.name == 'rank 0')")
    until(loss, "data.length == 2 && data[1].y.at(-1) > data[0].y.at(-1)")  # the average lags
    assert loss.evaluate("it => it.layout.xaxis.range") == zoom
    page.get_by_label("Reset zoom: loss").press("Enter")
    until(loss, "data[0].x.at(-1) == 3012")
    page.get_by_label("Zoom in: loss").press("Enter")
    until(loss, "data[0].x[0] > 500")
    page.mouse.dblclick(*point_at(loss, ".nsewdrag"))
    until(loss, "data[0].x[0] == 0")

    page.evaluate(SET_HIDDEN, True)
    assert polls() == polls() == polls()
    add_points(run, [7], "rank 0", rank=0, attempt=2)
    Run.objects.update(state="succeeded")
    page.evaluate(SET_HIDDEN, False)
    until(loss, "data[0].y.at(-1) == 7")
    assert polls() == polls() == polls()


def test_many_tags_and_ranks_are_drawn_on_demand_and_stay_text(page, visit, experiment):
    run = add_run(experiment, state="succeeded")
    for rank in range(14):
        add_points(run, [1, 2, 3], f"rank {rank}", rank=rank)
    for number in range(20):
        add_points(run, [math.nan, -math.inf], "rank 0", f"odd/{number}", rank=0)
    add_points(run, [1, 2, 3], MARKUP, f"z{MARKUP}")
    page.set_viewport_size({"width": 390, "height": 700})
    visit(run.get_absolute_url())
    until(chart(page, "loss"), "data.length == 8")
    expect(page.locator("#curves .chart")).to_have_count(6)
    assert sum("/points/" in url for url in page.asked) < 6
    until(chart(page, "odd/0"), "data.length == 3")

    page.get_by_label("Filter sources").fill("href")
    page.get_by_role("button", name="Show these").click()
    page.get_by_label("Filter metrics").fill("HREF")
    marked = chart(page, f"z{MARKUP}")
    until(marked, "data.length == 1")
    point_at(marked, ".nsewdrag")
    expect(marked.locator(".hoverlayer")).to_contain_text(f"{MARKUP}: 2", **PATIENTLY)
    assert page.locator("#curves :is(a, b):not(.chart-files a)").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") == 390

    marked.evaluate("it => window.before = it.data[0].line.color")
    page.emulate_media(color_scheme="dark")
    until(marked, "data[0].line.color != window.before")


def test_a_sweep_is_explored_and_its_runs_compared(page, visit, sweep, account, project):
    rows = [{"lr": 10 ** (-at / 4), "kind": ("a", MARKUP[:15])[at % 2]} for at in range(20)]
    experiment = sweep([(row, None if at < 2 else 1 / at) for at, row in enumerate(rows)])
    experiment.runs.filter(number=20).update(label=MARKUP)
    for run in experiment.runs.all():
        add_points(run, [2, run.number])
    single = add_run(add_experiment(account, project, name="cifar"), "alone", {"lr": 1})
    add_points(single, [3, 4])

    visit(experiment.get_absolute_url())
    loss, ticked = chart(page, "loss"), experiment.runs.get(number=5)
    until(loss, "data.length == 5")
    page.locator(f"input[name=run][value='{ticked.pk}']").check()
    until(chart(page, "loss"), "data.length == 6 && data[5].name == 'run-5'")
    expect(page.locator(".chart-effects tr").first).to_contain_text("lr", **PATIENTLY)
    until(chart(page, "Best so far"), "data[0].y.at(-1) == 1 / 19")
    expect(chart(page, "kind")).to_contain_text(MARKUP[:15], **PATIENTLY)
    rate = chart(page, "lr")
    until(rate, "layout.xaxis.type == 'log' && data[2].name == 'failed' && data[2].x.length == 2")
    spot = point_at(rate, ".xy .trace:last-child .point")
    expect(rate.locator(".hoverlayer")).to_contain_text(MARKUP, **PATIENTLY)
    page.mouse.click(*spot)
    page.wait_for_url(f"**/runs/{experiment.runs.get(number=20).pk}/")

    visit(f"/compare/?run={ticked.pk}")
    page.get_by_label("Search runs").fill("cif")
    expect(page.locator(".candidates li")).to_have_count(1, **PATIENTLY)
    page.locator(".candidates a").click()
    page.wait_for_url(f"**run={single.pk}*")
    until(chart(page, "loss"), "data.map(it => it.name) == 'mnist / run-5,cifar / alone'")
    page.get_by_label("Remove mnist / run-5").click()
    page.wait_for_url(f"**/compare/?run={single.pk}")

    with page.expect_response("**/analysis/"):
        visit(single.experiment.get_absolute_url())
    until(chart(page, "loss"), "data.length == 1")
    expect(page.locator("#analysis")).to_be_hidden()
    expect(page.locator("[data-part=best]")).to_be_hidden()
