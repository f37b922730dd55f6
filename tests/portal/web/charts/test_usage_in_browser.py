import numpy as np
import pytest
from playwright.sync_api import expect

from experiments.metrics import store
from experiments.readers.points import POINT
from tests.factories import usage
from tests.factories.experiments import add_experiment, add_points
from tests.portal.web.charts.test_in_browser import until, visit  # noqa: F401

pytestmark = [pytest.mark.service, pytest.mark.slow, pytest.mark.django_db(transaction=True)]


def test_nodes_are_drawn_against_the_request_on_the_losss_time_axis(page, visit, account, project):  # noqa: F811
    asked = {"nodes": 2, "cpus_per_rank": 4, "gpus_per_node": 2, "memory": "8G", "walltime": "9h"}
    first = {"cores": 2, "megabytes": lambda second: 900 + second, "gpus": [92, 0]}
    experiment = add_experiment(account, project, resources=asked)
    run = usage.add_run(experiment, 3600, n1=first, n2={"cores": 1.8, "gpus": [88, 0]})
    loss = add_points(run, [], source="n1/rank-0")
    points = [(step, usage.START + 60 * step, 1 / step) for step in range(1, 61)]
    store.append(loss, np.array(points, POINT), attempt=1, host="")
    visit(run.get_absolute_url())
    expect(page.locator("#diagnosis")).to_contain_text("Only 2 of 4 GPUs are in use")
    expect(page.locator("#usage .facts")).to_contain_text("4.39 GB of 8 GB a node")

    def chart(title):
        figure = page.locator("#usage figure").filter(has=page.get_by_title(title, exact=True))
        figure.scroll_into_view_if_needed()
        return figure.locator(".chart-canvas")

    memory = chart("Memory (GB)")
    until(memory, "data.length == 2 && layout.shapes[0].y0 == 8 && layout.yaxis.range[1] > 8")
    until(chart("loss"), "data[0].x.at(-1) == 60 && layout.xaxis.range[1] == 60")
    memory.evaluate("it => Plotly.relayout(it, {'xaxis.range[0]': 10, 'xaxis.range[1]': 20})")
    until(chart("loss"), "`${layout.xaxis.range}` == '10,20'")
    page.locator("#usage").get_by_label("n1").uncheck()
    until(chart("CPUs busy"), "data.length == 1 && data[0].name == 'n2'")
