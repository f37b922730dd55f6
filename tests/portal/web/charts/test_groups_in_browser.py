import pytest
from playwright.sync_api import expect

from tests.factories import jobs
from tests.factories.experiments import add_experiment, add_points, add_run
from tests.factories.seeds import add_groups
from tests.portal.web.charts.test_in_browser import PATIENTLY, chart, until, visit  # noqa: F401

pytestmark = [pytest.mark.service, pytest.mark.slow, pytest.mark.django_db(transaction=True)]


def test_groups_have_a_band_and_charts_are_saved(page, visit, account, project):  # noqa: F811
    results = {0.1: [0.1, 0.9, 0.8], 0.2: [0.3, 0.5, None], 0.4: [0.7, 0.8, 0.9]}
    visit(add_groups(account, project, results).get_absolute_url())
    loss = chart(page, "loss")
    until(loss, "data.filter(it => it.fill).length == 3")
    expect(page.locator("#curves .chart-legend")).to_contain_text("lr=0.2 (3 runs)")
    expect(page.locator("#curves .chart-key")).to_contain_text("mean ± 1 standard deviation")
    page.get_by_label("Horizontal axis").select_option("time")
    until(loss, "layout.xaxis.ticksuffix == ' s' && data.some(it => it.fill)")
    page.get_by_label("lr=0.4 (3 runs)").uncheck()
    until(loss, "data.filter(it => it.fill).length == 2")
    with page.expect_download() as saved:
        page.get_by_label("Save as SVG: loss").click()
    svg = saved.value.path().read_text()
    assert ("running time" in svg, "lr=0.2" in svg, "lr=0.4" in svg) == (True, True, False)
    page.get_by_label("Group seeds").uncheck()
    until(loss, "data.length == 5 && !data.some(it => it.fill)")

    parallel = chart(page, "Parallel coordinates")
    until(parallel, "data.at(-1).x.length == 6")
    box = parallel.locator(".nsewdrag").bounding_box()
    page.mouse.move(box["x"] + 5, box["y"] + 2)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] / 3, box["y"] + box["height"] / 4, steps=4)
    page.mouse.up()
    until(parallel, "data.at(-1).x.length == 2")
    page.get_by_role("button", name="Show all").click()
    until(parallel, "data.at(-1).x.length == 6")


def test_a_single_runs_page_explains_dashes_and_opens_a_hit(page, visit, account, project, viewer):  # noqa: F811
    project.memberships.filter(user=viewer).update(role="editor")
    run = add_run(experiment := add_experiment(account, project), state="succeeded")
    jobs.change(experiment, state="succeeded")
    for source in ("train", "validation"):
        add_points(run, [2, len(source)], source, kind="events")
    lines = b"".join(b"line %d \xc3\xa9\n" % number for number in range(40_000))
    jobs.log(run.attempts.get(), lines + b"the end")
    visit(run.get_absolute_url())
    page.get_by_label("Add tags").fill("paper")
    page.get_by_label("Add tags").press("Enter")
    expect(page.locator(".label-chip")).to_contain_text("paper", **PATIENTLY)
    page.get_by_role("button", name="Archive").click()
    expect(page.locator("#archived")).to_be_visible(**PATIENTLY)
    assert page.url.endswith(run.get_absolute_url())

    for text, line in (("THE END", "the end"), ("line 20000 ", "line 20000 é")):
        page.get_by_label("Search the logs of all ranks").fill(text)
        page.locator("#log-hits a").click()
        mark = page.locator("[data-log] mark")
        expect(mark).to_have_text(line, **PATIENTLY)
        expect(mark).to_be_in_viewport(**PATIENTLY)
    log = page.locator("[data-log]")
    expect(log).to_contain_text("line 19999 é line 20000 é line 20001")
    for expected in ("line 38000", "the end"):
        page.get_by_role("button", name="Show later lines").click()
        expect(log).to_contain_text(expected, **PATIENTLY)

    visit(f"/compare/?run={run.pk}")
    until(chart(page, "loss"), "data[0].line.dash != data[1].line.dash")
    expect(page.locator(".chart-key span")).to_have_text(["train/loss", "validation/loss"])
